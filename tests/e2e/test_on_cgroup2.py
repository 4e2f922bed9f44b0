"""Repeats the tests marked `jail` on a host with cgroup v2."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from harness import sandlot, skip_unless
from rigs import RIGS, passes

pytestmark = pytest.mark.long


def test_cgroup_v2_as_root_and_as_an_ordinary_user(tmp_path):
    skip_unless(platform.machine() == "x86_64" and os.geteuid() == 0,
                "the virtual machine needs x86-64 and root")
    # The machine's view of our files allows no id-mapped mounts, which workspaces need.
    disk = tmp_path / "images.ext4"
    image = Path(sandlot("image", "build").stdout.strip())
    (staged := tmp_path / "images").mkdir()
    subprocess.run(["unshare", "--mount", "sh", "-ec", """
        mkdir "$1/${0##*/}"; mount --bind "$0" "$1/${0##*/}"
        mke2fs -q -t ext4 -O ^has_journal -d "$1" "$2" 3G""", image, staged, disk], check=True)
    try:
        as_root, as_user = passes(RIGS / "with-cgroup2", RIGS / "jail-tests-on-cgroup2", disk)
    finally:
        disk.unlink()
    assert as_root == as_user > 20
