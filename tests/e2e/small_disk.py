"""A small file system, in a mount namespace that outlives any one daemon."""

import contextlib
import errno
import os
import subprocess
from pathlib import Path

from harness import skip_unless


class SmallDisk:
    def __init__(self, place, holder):
        self.under = ["nsenter", "--mount", "--target", str(holder)]
        self.path = Path(f"/proc/{holder}/root{place}")

    def fill(self):
        with open(self.path / "filler", "ab") as filler:
            for step in 1 << 24, 1 << 20, 1 << 16, 1 << 12:
                try:
                    while True:
                        os.posix_fallocate(filler.fileno(), os.path.getsize(filler.name), step)
                except OSError as error:
                    assert error.errno == errno.ENOSPC

    def free(self):
        (self.path / "filler").unlink()


@contextlib.contextmanager
def small_disk_at(place, mib, kind="tmpfs"):
    """Workspaces need the kind ext4."""
    skip_unless(os.geteuid() == 0, "mounting a small disk needs root")
    place.mkdir()
    mount = {"tmpfs": f'mount -t tmpfs -o size={mib}m tmpfs "$0"',
             "ext4": f'mke2fs -q -t ext4 -b 4096 -m 0 "$0.ext4" {mib}m >/dev/null && '
                     'mount -o loop "$0.ext4" "$0" && rm "$0.ext4"'}[kind]
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", f"{mount} && echo && exec cat", place],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield SmallDisk(place, holder.pid)
