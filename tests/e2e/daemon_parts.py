"""The processes and cgroups that a daemon is made of."""

import os
import re
import signal
from pathlib import Path

from harness import wait_until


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
