"""What deploy/Dockerfile would give, from this build. The guest image is mounted, not copied."""

import hashlib
import io
import json
import os
import re
import subprocess
import tarfile
import tempfile

from archives import tar
from harness import KEY, ROOT, SANDLOT, Daemon

IMAGE = "localhost/sandlot-server:test"
CARRIED_IMAGES = "/usr/share/sandlot/images"
CARRIED_NODE = "/opt/node"


def server_image():
    """As `docker save` writes it, with the last stage's ENV, ENTRYPOINT and CMD."""
    programs = [f"/usr/bin/{name}" for name in "env bash basename cp rm du".split()]
    programs.append("/usr/sbin/chroot")
    linked = subprocess.check_output(["ldd", SANDLOT, *programs], text=True)
    libraries = re.findall(r"/lib\S+", linked)
    recipe = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as writer, \
            tempfile.TemporaryDirectory() as out:
        for path in {*programs, *libraries, "/etc/passwd", "/etc/nsswitch.conf"}:
            writer.add(path)
        writer.add("/tmp", recursive=False)
        for options in re.findall(r"DESTDIR=/out cmake --install /src/build([^&]*)", recipe):
            subprocess.run(["cmake", "--install", ROOT / "build", *options.split()], check=True,
                           env=os.environ | {"DESTDIR": out}, capture_output=True)
        source, target = re.search(r"^COPY --from=build /out(/usr\S*) (\S+)", recipe, re.M).groups()
        writer.add(out + source, target)
    last = {line.split()[0]: line.split(None, 1)[1] for line in recipe.splitlines() if line}
    # A test that wants it mounts it too. The rest share the default image with the other tests.
    variables = last["ENV"].split()
    variables.remove(f"SANDLOT_IMAGE_NODE={CARRIED_NODE}")
    config = {"os": "linux", "architecture": "amd64",
              "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin", *variables],
                         "Entrypoint": json.loads(last["ENTRYPOINT"]),
                         "Cmd": json.loads(last["CMD"])},
              "rootfs": {"type": "layers",
                         "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}}
    manifest = [{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [IMAGE]}]
    return tar(("manifest.json", json.dumps(manifest).encode()),
               ("config.json", json.dumps(config).encode()), ("layer.tar", layer.getvalue()))


class Deployed(Daemon):
    """A client of a daemon that something else has started."""

    def __init__(self, host, port=7263, key=KEY):
        self.host, self.port, self.key = host, port, key
