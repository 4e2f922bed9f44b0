"""Each part of a daemon is killed at random moments under load. All that it gets is a restart."""

import collections
import contextlib
import os
import random
import signal
import time

from daemon_parts import cgroups_of, fork_servers, named
from harness import PATIENCE, Daemon, wait_until
from kept_work import STORING, using
from mixed_runs import plain_javascript, plain_python
from soak import SEED, going_on, report, size
from workspaces import CUT_OFF, DISK, Workspace


def launchers(daemon, depths):
    """Each launcher is two processes, one the other's child. Those below them serve one request."""
    found, parents = [], {str(daemon.popen.pid)}
    everyone = {process: process.status.get("PPid") for process in named(daemon, "sandlot-launch")}
    for depth in range(1, max(depths) + 1):
        children = [process for process, ppid in everyone.items() if ppid and ppid[0] in parents]
        found += children if depth in depths else []
        parents = {str(process.pid) for process in children}
    return found


def birth(process):
    """Over a long job, process ids come round again."""
    return process.read("stat").rpartition(")")[2].split()[19:20]


class Site:
    """A daemon that is started again when it ends, with a check of all that it acknowledged."""

    def __init__(self, directory):
        self.directory, self.checks = directory, []
        self.cgroups, self.processes = [], []
        self.deaths = collections.Counter()  # Odd while one is under way.
        self.start()
        self.workspaces = [Workspace(self.daemon) for _ in range(2)]

    def start(self):
        self.daemon = Daemon(self.directory, runs_warm="python", workspaces_disk=DISK)
        self.cgroups.append(cgroups_of(self.daemon))

    @contextlib.contextmanager
    def dying(self, part):
        self.deaths[part] += 1
        yield
        self.deaths[part] += 1

    def kill(self, part, draw):
        daemon = self.daemon
        (victim,) = draw.sample(wait_until({
            "daemon": lambda: [daemon.process],
            "launcher": lambda: launchers(daemon, depths=(1, 2)),
            "helper": lambda: launchers(daemon, depths=(3, 4)),
            "fork server": lambda: fork_servers(daemon),
            "agent": lambda: daemon.find("sandlot-agent"),
        }[part], f"there is a {part}"), 1)
        self.processes += [(process, birth(process)) for process in daemon.process.descendants()]
        with self.dying(part):
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim.pid, signal.SIGKILL)
            wait_until(lambda: not victim.alive, "it is dead")
            if part in ("daemon", "launcher"):
                daemon.popen.wait(PATIENCE)
                self.start()

    def step(self, work, excused_by):
        """`work` may fail only if one of those parts died meanwhile."""
        def attempt(draw):
            before = [self.deaths[part] for part in excused_by]
            try:
                if check := work(self.daemon, draw.randrange(10 ** 12)):
                    self.checks.append(check)
            except (AssertionError, *CUT_OFF):
                if all(n % 2 == 0 and n == self.deaths[p] for p, n in zip(excused_by, before)):
                    raise
                time.sleep(0.02)

        return attempt


def test_nothing_acknowledged_is_lost_and_nothing_leaks(tmp_path):
    site, draw = Site(tmp_path), random.Random(SEED)
    parts = ["daemon", "launcher", "fork server", "agent", "helper"] * size(1, 50)
    draw.shuffle(parts)
    steps = [site.step(work, ["daemon", "launcher"])
             for work in (plain_python, plain_javascript, *STORING)]
    steps += [site.step(using(w), ["daemon", "launcher", "agent", "helper"])
              for w in site.workspaces]
    try:
        with going_on(*steps) as failed:
            for part in parts:
                acknowledged = len(site.checks)
                wait_until(lambda: len(site.checks) > acknowledged + 5 or failed.is_set(),
                           "it works again")
                if failed.wait(draw.random() / 2):
                    break
                site.kill(part, draw)
        daemon = site.daemon
        assert [check for check in site.checks if not check(daemon)] == []
        assert len(daemon.blobs("files")) == int(daemon.query("SELECT count(*) FROM files"))
        for workspace in site.workspaces:
            workspace.client = daemon
            assert workspace.sh("echo up") == "up"
            assert (len(workspace.disks()), workspace.archives()) == (1, [])
    finally:
        site.daemon.stop()
    wait_until(lambda: not any(p.alive and birth(p) == born for p, born in site.processes),
               "no process is left")
    assert not any(found() for found in site.cgroups)
    assert not any(workspace.held() for workspace in site.workspaces)
    report(kills=len(parts), acknowledged_and_found_again=len(site.checks))
