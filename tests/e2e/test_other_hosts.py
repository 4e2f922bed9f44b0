"""Repeats the tests marked `jail` on the other kinds of host that Sandlot supports."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, environment, sandlot, skip_unless

RIGS = ROOT / "tests/rigs"


@pytest.fixture
def shared_images():
    skip_unless(os.geteuid() == 0, "the rigs need root")
    return str(Path(sandlot("image", "build").stdout.strip()).parent)


def passes(images, *command):
    """Returns how many tests each pytest within the rig passed."""
    done = subprocess.run(
        command,
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment(image_directory=images),
        text=True,
        timeout=1200,
    )
    print(done.stdout)
    assert done.returncode == 0
    return [int(n) for n in re.findall(r"^(\d+) passed, \d+ deselected in", done.stdout, re.M)]


def test_cgroup_v2_as_root_and_as_an_ordinary_user(shared_images, tmp_path):
    skip_unless(platform.machine() == "x86_64", "the virtual machine needs x86-64")
    # The machine's view of our files allows no id-mapped mounts, which workspaces need.
    disk = tmp_path / "images.ext4"
    image = Path(sandlot("image", "build").stdout.strip())
    (staged := tmp_path / "images").mkdir()
    subprocess.run(["unshare", "--mount", "sh", "-ec", """
        mkdir "$1/${0##*/}"; mount --bind "$0" "$1/${0##*/}"
        mke2fs -q -t ext4 -O ^has_journal -d "$1" "$2" 3G""", image, staged, disk], check=True)
    try:
        as_root, as_user = passes(shared_images, RIGS / "with-cgroup2",
                                  RIGS / "jail-tests-on-cgroup2", disk)
    finally:
        disk.unlink()
    assert as_root == as_user > 20


def test_inside_docker(shared_images):
    skip_unless(Path("/sys/fs/cgroup/memory/tasks").exists(), "the Docker rig needs cgroup v1")
    (count,) = passes(shared_images, RIGS / "with-docker", RIGS / "jail-tests-in-docker")
    assert count > 20
