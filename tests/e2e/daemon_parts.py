"""The processes and cgroups that a daemon is made of."""

import contextlib
import ctypes
import os
import re
import signal
import socket
from pathlib import Path

from harness import wait_until

PIDFD_GETFD = 438


def named(daemon, name):
    return [p for p in daemon.process.descendants() if p.status.get("Name") == [name]]


def fork_servers(daemon):
    return [p for p in daemon.process.descendants() if p.status.get("NSpid", [])[-1:] == ["32001"]]


def kill(processes):
    assert processes
    for process in processes:
        try:
            os.kill(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
    wait_until(lambda: not any(process.alive for process in processes), "they are dead")


def cgroups_of(daemon):
    name = re.search(r"sandlot-[0-9a-f]{12}", named(daemon, "sandlot-keeper")[0].read("cgroup"))[0]
    # Unlike glob, walk passes over those that other daemons remove meanwhile.
    return lambda: [Path(top, name) for top, names, _ in os.walk("/sys/fs/cgroup") if name in names]


@contextlib.contextmanager
def sockets_of(process):
    """Copies of its sockets, by inode."""
    with contextlib.ExitStack() as stack:
        handle, copies = os.pidfd_open(process.pid), {}
        stack.callback(os.close, handle)
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            if (copy := ctypes.CDLL(None).syscall(PIDFD_GETFD, handle, int(link.name), 0)) < 0:
                continue  # It has been closed since.
            if inode := re.fullmatch(r"socket:\[(\d+)\]", os.readlink(f"/proc/self/fd/{copy}")):
                copies[inode[1]] = stack.enter_context(socket.socket(fileno=copy))
            else:
                os.close(copy)
        yield copies
