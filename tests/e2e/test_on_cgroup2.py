"""Repeats tests marked `jail` on a host with cgroup v2."""

import os
import platform
import subprocess

import pytest

from harness import sandlot, skip_unless
from rigs import RIGS, passes, share

pytestmark = [pytest.mark.long, pytest.mark.matrix]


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


# Emulation is slow, so each user takes those for which its cgroups, ids and disks differ most.
@pytest.mark.parametrize("user, tests", [
    ("root", "test_memory_is_limited or test_processes or a_pause or root_there or the_disk_is"
             " or (test_limits.py and test_memory and not however) or the_functions_own"
             " or (no_memory_is_left and shared)"),
    ("ordinary", "test_daemon.py or test_isolation.py or test_packages.py or share_of_cpu or mmap"
                 " or sees_nothing or a_pause or cpu_is_limited or the_disk_is"
                 " or read_only_and_each or share_a_volume or no_file_process or divide_one_share"),
], ids=["root", "ordinary"])
def test_cgroup_v2(disk, user, tests):
    modules = ("cpu_shares daemon isolation lambda limits packages reused_slots volumes"
               " workspace_isolation")
    (count,) = passes(RIGS / "with-cgroup2", RIGS / "jail-tests-on-cgroup2", disk, user,
                      "--durations=5", *share(modules, tests))
    assert count >= 7
