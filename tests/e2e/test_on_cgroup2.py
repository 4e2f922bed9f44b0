"""Repeats tests marked `jail` on a host with cgroup v2."""

import os
import platform
import subprocess

import pytest

from harness import sandlot, skip_unless
from rigs import RIGS, passes

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    """The machine's view of our files allows no id-mapped mounts, which workspaces need."""
    skip_unless(platform.machine() == "x86_64" and os.geteuid() == 0,
                "the virtual machine needs x86-64 and root")
    staged, image = tmp_path_factory.mktemp("images"), sandlot("image", "build").stdout.strip()
    subprocess.run(["unshare", "--mount", "sh", "-ec", """
        mkdir "$1/${0##*/}"; mount --bind "$0" "$1/${0##*/}"
        mke2fs -q -t ext4 -O ^has_journal -d "$1" "$1.ext4" 3G""", image, staged], check=True)
    yield f"{staged}.ext4"
    os.unlink(f"{staged}.ext4")


# Emulation is slow, so root takes only those for which its cgroups and disks differ.
@pytest.mark.parametrize("user, files", [
    ("root", "limits workspace_isolation"),
    ("ordinary", "daemon isolation limits packages workspace_isolation"),
], ids=["root", "ordinary"])
def test_cgroup_v2(disk, user, files):
    (count,) = passes(RIGS / "with-cgroup2", RIGS / "jail-tests-on-cgroup2", disk, user,
                      *(f"tests/e2e/test_{name}.py" for name in files.split()))
    assert count > 15
