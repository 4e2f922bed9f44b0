"""`sandlot backup` and `sandlot restore`, as an operator runs them."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

from harness import SANDLOT, Daemon, environment, sandlot, wait_until

LEAN = {"runs_warm": "python"}


def back_up(daemon, file):
    return json.loads(daemon.cli("backup", file, "--json"))


def restore(file, directory, status=0):
    done = sandlot("restore", file, "--data-dir", directory / "data")
    assert done.returncode == status, done.stderr
    return done.stderr


def restored(file, directory, **settings):
    """A daemon on a new data directory."""
    restore(file, directory)
    return Daemon(directory, **LEAN | settings)


def freezer_of(workspace):
    """Gives whether its commands are frozen."""
    files = [Path(top, workspace.id, "user", name) for top, names, _ in os.walk("/sys/fs/cgroup")
             if workspace.id in names for name in ("freezer.state", "cgroup.events")]
    (state,) = [file for file in files if file.exists()]
    return lambda: any(word in state.read_text() for word in ("FROZEN", "frozen 1"))


def size_so_far(backup):
    """Its file has no name yet."""
    files = Path(f"/proc/{backup.pid}/fd").iterdir()
    return max((file.stat().st_size for file in files if "/#" in os.readlink(file)), default=0)


@contextlib.contextmanager
def stopped_when(condition, *arguments, undo=lambda: None):
    """`sandlot ARGUMENTS`, stopped by a signal at a moment when `condition` holds of it, and killed
    in the end. If it is too quick for that, it is undone and run again."""
    def catch():
        command = stack.enter_context(subprocess.Popen([SANDLOT, *arguments], env=environment()))
        stack.callback(command.kill)
        while True:
            os.kill(command.pid, signal.SIGSTOP)
            news = os.waitid(os.P_PID, command.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if news.si_code != os.CLD_STOPPED:
                assert command.wait() == 0
                return undo()
            if condition(command):
                return command
            os.kill(command.pid, signal.SIGCONT), time.sleep(0.002)

    with contextlib.ExitStack() as stack:
        yield wait_until(catch, "it is caught in the act")


def stopped_while_copying(workspace, file):
    """A backup in the middle of that disk, which must be the only large thing that it has."""
    workspace.sh("head -c 24M /dev/urandom >large")
    is_frozen = freezer_of(workspace)
    return stopped_when(lambda backup: 4 << 20 < size_so_far(backup) < 20 << 20 and is_frozen(),
                        "backup", file, "--data-dir", workspace.client.directory / "data")
