"""The wall clock jumps, for the daemon alone: libfaketime reads its offset from a file."""

import contextlib
import datetime
import os
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from archives import zipped
from harness import Daemon, answer, failure, outputs, skip_unless, sleeper, wait_until
from kept_work import STORING, run_once, using
from mixed_runs import flow, plain_javascript, plain_python
from soak import SEED, going_on, report, size
from workspaces import DISK, Workspace, fetch

DAY = 86400
# libfaketime would also shift the monotonic timer of the event loop, which no real jump does.
TRUE_TIMERS = b"""
#include <sys/syscall.h>
#include <unistd.h>
int timerfd_settime(int fd, int flags, const void* next, void* last) {
  return syscall(SYS_timerfd_settime, fd, flags, next, last);
}"""


@pytest.fixture(scope="module")
def folder():
    """The daemon's own user can read it."""
    with tempfile.TemporaryDirectory() as path:
        os.chmod(path, 0o755)
        subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", f"{path}/timers.so"],
                       input=TRUE_TIMERS, check=True)
        yield Path(path)


@pytest.fixture
def start(tmp_path, folder):
    """Gives a daemon, and a function that puts its clock so many seconds ahead of the true one."""
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    skip_unless(libraries, "libfaketime is not installed")
    variables = {"LD_PRELOAD": f"{folder}/timers.so {libraries[0]}", "NO_FAKE_STAT": "1",
                 "FAKETIME_TIMESTAMP_FILE": f"{folder}/offset", "FAKETIME_NO_CACHE": "1",
                 "FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_DISABLE_SHM": "1"}

    def set_clock(offset):
        (folder / "next").write_text(f"{offset:+}\n"), (folder / "next").chmod(0o644)
        (folder / "next").rename(folder / "offset")

    set_clock(0)
    with contextlib.ExitStack() as stack:
        yield lambda **settings: (stack.enter_context(Daemon(
            tmp_path, variables=variables, runs_warm="python", workspaces_disk=DISK, **settings)),
            set_clock)


def days_ahead(daemon):
    stamp = daemon.ok("PUT", "/v1/secrets/CLOCK", {"value": "any value"})["updated_at"]
    return round((datetime.datetime.fromisoformat(stamp).timestamp() - time.time()) / DAY)


def test_a_jump_forward_ends_nothing_early_but_links(start):
    life = 3
    daemon, set_clock = start(files_expiry_seconds=life, variables_expiry_seconds=life,
                              history_expiry_seconds=life, workspaces_archive_seconds=life)
    running, stopped, is_replayed = Workspace(daemon), Workspace(daemon), run_once(daemon, 1)
    sandbox = daemon.ok("POST", "/v1/sandboxes", {"image": {"uri": "any"}, "timeout": 3000})["id"]
    running.write("a", b"a")
    link = running.post("/previews", path="a")["url"]
    run, command = daemon.hold(8601)[0], running.start("sleep 8602; echo done", timeout_seconds=600)
    running.sleeper(8602)

    def lifetime(make):
        """Makes a thing, and measures how long it lasts. A slow machine only adds to that."""
        born, has_ended = time.monotonic(), make()
        return pool.submit(lambda: wait_until(has_ended, "it ends") and time.monotonic() - born)

    def is_gone(url):
        return lambda: daemon.call("GET", url).status == 404

    def idle_workspace():
        stopped.write("a", b"a"), stopped.post("/stop")
        return lambda: stopped.get()["state"] != "stopped"

    def variable():
        daemon.ok("PUT", url := f"/v1/executions/{os.urandom(4).hex()}/variables/a", {"n": 1})
        return is_gone(url.removesuffix("/variables/a"))

    things = [lambda: is_gone(daemon.upload("a", b"a")["url"]), variable,
              lambda: is_gone(f"/v1/runs/{daemon.python('def run(): return {}')['id']}")]
    with ThreadPoolExecutor(7) as pool:
        lifetimes = [lifetime(make) for make in (idle_workspace, *things)]
        set_clock(400 * DAY)
        assert days_ahead(daemon) == 400
        lifetimes += [lifetime(make) for make in things]
    assert min(lasted.result() for lasted in lifetimes) > life - 0.01
    wait_until(lambda: daemon.blobs("files") == [], "it has swept")

    assert is_replayed(daemon) and daemon.ok("GET", f"/v1/sandboxes/{sandbox}")
    daemon.release(8601), daemon.release(8602)
    assert outputs(answer(run).json) and answer(command).json["stdout"] == "done\n"
    assert running.get()["last_stop"] is None
    assert (fetch(link).status, fetch(running.post("/previews", path="a")["url"]).status) == (
        403, 200)


def test_a_jump_back_holds_nothing_up(start):
    def publish(text):
        manual = f"---\nname: notes\ndescription: {text}\n---\n"
        return daemon.ok("POST", "/v1/skills", zipped({"SKILL.md": manual}))

    daemon, set_clock = start()
    publish("old")
    flowing = daemon.send({"execution_id": "e", "nodes": [
        {"id": "a", "language": "python", "code": sleeper(8603), "timeout_seconds": 120}]},
        path="/v1/flows")
    wait_until(lambda: daemon.find("sleep", "8603"), "it sleeps")
    idle = Workspace(daemon, idle_seconds=1)
    endless = daemon.start("python", "import time\ntime.sleep(999)", timeout_seconds=1)

    set_clock(-400 * DAY)
    assert days_ahead(daemon) == -400
    assert failure(answer(endless).json, "timeout") and idle.wait_for("stopped")
    daemon.release(8603)
    assert answer(flowing).json["status"] == daemon.ok("GET", "/v1/flows/e")["status"] == "ok"
    new = publish("new")
    assert daemon.ok("GET", "/v1/skills")["packages"] == [new]


def test_no_request_fails_and_nothing_is_lost_while_it_jumps_to_and_fro(start):
    daemon, set_clock = start()
    draw, checks = random.Random(SEED), []

    def step(work):
        return lambda draw: checks.append(work(daemon, draw.randrange(10 ** 12)))

    works = [*STORING, plain_python, plain_javascript, flow, using(Workspace(daemon))]
    with going_on(*map(step, works)) as failed:
        for _ in range(jumps := size(10, 1000)):
            before = len(checks)
            wait_until(lambda: len(checks) > before + 10 or failed.is_set(), "it works")
            set_clock(draw.choice([-1, 1]) * draw.choice([2, 3600, 10 * DAY, 3000 * DAY]))
    set_clock(3000 * DAY)
    assert [check for check in checks if check and not check(daemon)] == []
    report(jumps=jumps, acknowledged=len(checks))
