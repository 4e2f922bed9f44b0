"""What deploy/Dockerfile would give, from this build. The guest image is mounted, not copied."""

import hashlib
import io
import json
import re
import subprocess
import tarfile

from archives import tar
from harness import KEY, ROOT, SANDLOT, Daemon

IMAGE = "localhost/sandlot-server:test"
CARRIED_IMAGES = "/usr/share/sandlot/images"


def server_image():
    """As `docker save` writes it, with the last stage's ENV, ENTRYPOINT and CMD."""
    programs = [f"/usr/bin/{name}" for name in "env bash basename rm du".split()]
    linked = subprocess.check_output(["ldd", SANDLOT, *programs], text=True)
    libraries = re.findall(r"/lib\S+", linked)
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w", dereference=True) as writer:
        for path in {*programs, *libraries, "/etc/passwd", "/etc/nsswitch.conf"}:
            writer.add(path)
        writer.add("/tmp", recursive=False)
        writer.add(SANDLOT, "usr/local/bin/sandlot")
        writer.add(ROOT / "deploy/entrypoint", "usr/local/bin/sandlot-entrypoint")
    recipe = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", "")
    last = {line.split()[0]: line.split(None, 1)[1] for line in recipe.splitlines() if line}
    config = {"os": "linux", "architecture": "amd64",
              "config": {"Env": ["PATH=/usr/local/bin:/usr/bin", *last["ENV"].split()],
                         "Entrypoint": json.loads(last["ENTRYPOINT"]),
                         "Cmd": json.loads(last["CMD"])},
              "rootfs": {"type": "layers",
                         "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}}
    manifest = [{"Config": "config.json", "Layers": ["layer.tar"], "RepoTags": [IMAGE]}]
    return tar(("manifest.json", json.dumps(manifest).encode()),
               ("config.json", json.dumps(config).encode()), ("layer.tar", layer.getvalue()))


class Deployed(Daemon):
    """A client of a daemon that something else has started."""

    def __init__(self, host):
        self.host, self.port, self.key = host, 7263, KEY
