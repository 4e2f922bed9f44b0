"""Package layers. The packages are made here, and served from a directory or from loopback."""

import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from archives import oci
from harness import outputs, sandlot
from packages import make_deb, make_tarball, make_wheel, mirror

USE_ALL = """
    import subprocess, greeter
    def run():
        shell = lambda command: subprocess.check_output(command, shell=True, text=True).strip()
        return {"pip": greeter.WORD, "npm": shell("node -p 'require(`@acme/shout`)'"),
                "apt": shell("cat /usr/share/probe/word")}
"""

# As an install script, this notes what it can reach.
PROBE = """#!/bin/sh
exec >/usr/share/probe/findings 2>/dev/null
test -e {host_file} && echo sees the host
test -d /usr/share/probe && echo sees the image
cat /proc/1/environ && echo reads its parent
mount -t tmpfs none /mnt && echo mounts
echo interfaces: $(tail -n +3 /proc/net/dev | cut -d: -f1)
echo changed >>/etc/debian_version
rm -r /usr/share/vim
cp /bin/true /usr/share/probe/root && chmod 4755 /usr/share/probe/root
sleep 1000 &
"""


def make_probe(folder, word):
    make_deb(folder, word, PROBE.format(host_file=folder))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my packages").mkdir()
    return tmp_path / "my packages"


def test_local_packages_are_installed_in_a_sandbox_once(images, start_daemon, folder, tmp_path):
    make_wheel(folder, "a"), make_tarball(folder, "b"), make_probe(folder, "c")
    config = tmp_path / "sandlot.toml"
    config.write_text(f"""
        [packages]
        directory = "{folder}"
        offline = true
        pip = ["greeter >= 1"]
        npm = ["shout.tgz"]
        apt = ["probe.deb"]
    """, encoding="utf-8-sig", newline="\r\n")
    base = Path(sandlot("image", "build", **images).stdout.strip())
    daemon = start_daemon(config=config, **images)
    assert outputs(daemon.python(USE_ALL)) == {"pip": "a", "npm": "b", "apt": "c"}
    listing = daemon.ok("GET", "/v1/runtimes")
    python, node = (runtime["packages"] for runtime in listing["runtimes"])
    assert (python["greeter"], node["@acme/shout"], listing["system_packages"]["probe"]) == (
        "1.0", "2.0.0", "3") and "lodash" in node

    layered = base.parent / listing["image"]["id"]
    assert (layered / "usr/share/probe/findings").read_text() == "sees the image\ninterfaces: lo\n"
    assert (layered / "usr/share/probe/root").stat().st_mode & 0o7777 == 0o755
    for image, changed in (base, False), (layered, True):
        assert ("changed" in (image / "etc/debian_version").read_text()) == changed
        assert (image / "usr/share/vim").exists() != changed
    assert not daemon.find("sleep", "1000")
    again = sandlot("image", "build", config=config, **images)
    assert (again.stdout, again.stderr) == (f"{layered}\n", "")

    # The same list with a damaged wheel is a new layer, whose failure costs nothing.
    (folder / "greeter-1.0-py3-none-any.whl").write_bytes(b"damaged")
    daemon.stop()
    daemon = start_daemon(config=config, **images)
    assert outputs(daemon.python(USE_ALL))["pip"] == "a"
    assert daemon.events("packages_failed", serving=layered.name)
    assert "greeter" in daemon.log_path.read_text().split("packages_failed")[0]
    assert "cannot install" in daemon.ok("GET", "/v1/runtimes")["image"]["packages_error"]
    assert list((base.parent / "installing").iterdir()) == []

    def prune():
        return sandlot("image", "prune", "--data-dir", tmp_path / "other", **images).stdout

    assert prune() == "" and "serving" in sandlot("image", "list", **images).stdout
    daemon.stop()
    assert prune() == f"removed {layered.name}\n" and base.exists() and not layered.exists()


@pytest.mark.jail
def test_the_installers_jail_and_its_limits(tmp_path):
    """On an image that is little but a shell, whose `apt-get` runs the last name as a command."""
    programs = [shutil.which(name) for name in ("bash", "chown", "dd", "env", "mkdir", "sleep")]
    libraries = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", *programs], text=True))
    (tmp_path / "apt-get").write_text('#!/usr/bin/bash\n[[ $* != *install* ]] || eval "${!#}"\n')
    (tmp_path / "apt-get").chmod(0o755)
    with tarfile.open(tmp_path / "layer", "w", dereference=True) as layer:
        for path in [*programs, tmp_path / "apt-get"]:
            layer.add(path, f"usr/bin/{Path(path).name}")
        for path in set(libraries):
            layer.add(path)
    (tmp_path / "shell.tar").write_bytes(oci((tmp_path / "layer").read_bytes()))
    settings = {"image_directory": tmp_path / "images", "image_name": "shell"}
    assert sandlot("image", "import", tmp_path / "shell.tar", **settings).returncode == 0

    def install(command, **limits):
        (tmp_path / "config").write_text(f"packages.apt = [{json.dumps(command)}]")
        return sandlot("image", "build", config=tmp_path / "config", **settings, **limits)

    done = install(f"mkdir -m 700 /new && echo $UID >/new/uid && chown -R 5:5 /new && "
                   f"test ! -e {tmp_path}/config && : </dev/tcp/127.0.0.1/3128")
    assert done.returncode == 0 and Path(done.stdout.strip(), "new/uid").read_text() == "0\n"
    for failed, cause in [
        (install("sleep 999", packages_timeout_seconds=1), "packages.timeout_seconds"),
        (install("dd bs=300M count=1 if=/dev/zero of=/dev/null", packages_memory_mib=128),
         "packages.memory_mib"),
        (install(": </dev/tcp/127.0.0.1/3128", packages_offline="true"), "Connection refused"),
    ]:
        assert failed.returncode == 2 and cause in failed.stderr, failed.stderr
    assert len(sandlot("image", "list", **settings).stdout.splitlines()) == 3
    assert list((tmp_path / "images/installing").iterdir()) == []


def test_packages_come_from_the_operators_mirrors(images, folder, tmp_path):
    with mirror(folder, "127.0.0.1") as url:
        (tmp_path / "use.js").write_text("""
            const python = (code) => require("child_process").execFileSync("python3", ["-c", code]);
            const main = () => ({ both: require("@acme/shout") + python(
              "import greeter; print(greeter.WORD, end='')") });
        """)
        done = sandlot("run", tmp_path / "use.js", packages_pip="greeter>=1,<2",
                       packages_npm="@acme/shout", packages_pip_index=f"{url}/pip",
                       packages_npm_registry=f"{url}/npm", **images)
    assert done.stdout == '{"both":"ba"}\n', done.stderr
