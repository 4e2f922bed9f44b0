"""The daemon's life: keys, logs, load, faults and shutdown."""

import concurrent.futures
import json
import os
import select
import signal
import subprocess

import pytest

from daemon_parts import cgroups_of, fork_servers, kill, named
from harness import (KEY, PATIENCE, SANDLOT, answer, environment, fields, outputs, skip_unless,
                     wait_until)

TRIVIAL = {"python": "def run(i): return {'n': i.n}", "javascript": "const main = (n) => ({ n });"}


def assert_serves(daemon, count=10):
    for language, code in TRIVIAL.items():
        for n in range(count):
            assert outputs(daemon.run(language, code, {"n": n})) == {"n": n}


def test_a_key_is_generated_kept_and_shown_with_a_request_that_works(start_daemon):
    daemon = start_daemon("--greet", api_key=None)
    key_file = daemon.directory / "data/api-key"
    key = key_file.read_text().strip()
    assert len(key) > 32 and key_file.stat().st_mode & 0o777 == 0o600
    greeting = wait_until((daemon.directory / "stdout").read_text, "it greets")
    reply = subprocess.check_output(["bash", "-c", greeting.split("Try it:")[1]],
                                    env=os.environ | {"no_proxy": "127.0.0.1"})
    assert outputs(json.loads(reply)) == {"greeting": "Hello, world"}
    assert key not in daemon.log_path.read_text()

    key_file.write_text(f"\ufeff{key}\r\n")
    daemon.stop()
    restarted = start_daemon(api_key=None)
    assert restarted.request({}).status == 401
    restarted.key = key
    assert_serves(restarted, 1)


def test_logs_are_json_and_hold_no_user_data(daemon):
    secret = "confidential"
    daemon.request({secret: 1})
    daemon.request(None, "GET", f"/{secret}")
    daemon.python(f"def run(): return {{'{secret}': 1}}", output_fields=fields(a="date"))
    reply = daemon.python(f"print('{secret}')\nraise ValueError('{secret}')", {secret: secret})
    wait_until(lambda: daemon.events("run", id=reply["id"], outcome="exception"), "it logs")
    log = daemon.log_path.read_text()
    assert secret not in log and KEY not in log
    assert all({"time", "level", "event"} <= json.loads(line).keys() for line in log.splitlines())


def test_two_hundred_runs_proceed_at_once(start_daemon):
    daemon = start_daemon(runs_total_memory_mib=5120)  # 200 times 256 MiB, overcommitted tenfold.
    code = "import os\ndef run(i):\n os.system('sleep 7010')\n return {'n': i.n}"
    connections = [daemon.start("python", code, {"n": n}, timeout_seconds=120) for n in range(200)]
    wait_until(lambda: len(daemon.find("sleep", "7010")) == 200, "all are running")
    kill(daemon.find("sleep", "7010"))
    assert [outputs(answer(c).json)["n"] for c in connections] == list(range(200))


def test_past_the_bound_runs_queue_and_past_the_queue_get_429(start_daemon):
    daemon = start_daemon(runs_concurrency=1, runs_queue=2)
    running, sleeper = daemon.hold(7011)
    rest = {c.sock: c for c in [daemon.start("python", TRIVIAL["python"], {"n": 1}) for _ in "abc"]}
    (turned_away,), _, _ = select.select(list(rest), [], [], PATIENCE)
    refusal = answer(rest.pop(turned_away))
    assert (refusal.status, refusal.getheader("Retry-After")) == (429, "1")
    assert "runs.queue" in refusal.json["error"]["message"]

    rest.popitem()[1].close()
    wait_until(lambda: daemon.events("run", outcome="cancelled"), "it has left the queue")
    waiting = [*rest.values(), daemon.start("python", TRIVIAL["python"], {"n": 1})]
    assert select.select([c.sock for c in waiting], [], [], 0.2)[0] == []
    kill([sleeper])
    assert [answer(c).json["status"] for c in [running, *waiting]] == ["ok"] * 3


def test_a_dead_fork_server_is_replaced_unnoticed(start_daemon):
    daemon = start_daemon()
    running, sleeper = daemon.hold(7012)
    kill(fork_servers(daemon))
    assert_serves(daemon)
    assert sleeper.alive
    kill([sleeper])
    assert outputs(answer(running).json) == {"held": True}

    kill(named(daemon, "sandlot-keeper"))  # This takes the spare sandboxes too.
    assert_serves(daemon)
    assert not daemon.events("cold_path")


def test_servers_dying_under_load_fail_no_request(start_daemon):
    daemon = start_daemon()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(assert_serves, daemon, 300) for _ in range(4)]
        for _ in range(3):
            served = len(daemon.events("run"))
            kill(wait_until(lambda: fork_servers(daemon), "there are servers"))
            wait_until(lambda: len(daemon.events("run")) > served + 100
                       or all(client.done() for client in clients), "they serve again")
        for client in clients:
            client.result()


def test_servers_are_recycled(start_daemon):
    daemon = start_daemon(runs_recycle_after=20)
    code = "def run(): return {'hash': hash('text')}"
    first = outputs(daemon.python(code))
    wait_until(lambda: outputs(daemon.python(code)) != first, "the hash seed has changed")


def test_a_server_that_was_started_on_demand_stops_when_idle(start_daemon):
    daemon = start_daemon(runs_idle_seconds=1)

    def runtimes():
        return {p.arguments[-1] for p in daemon.process.descendants() if p.arguments}

    for times in 1, 2:
        assert outputs(daemon.python("import uuid\ndef run(): return {}")) == {}
        wait_until(lambda: "python-std" in runtimes(), "it has started")
        wait_until(lambda: len(daemon.events("fork_server_idle")) == times, "it is idle")
        wait_until(lambda: "python-std" not in runtimes(), "it has stopped")
    assert {"python", "python-data", "node"} <= runtimes()


def test_a_runtime_that_fails_its_self_check_takes_the_cold_path(start_daemon, tmp_path):
    node = tmp_path / "node/bin/node"
    node.parent.mkdir(parents=True)
    node.write_text('#!/bin/bash\n[[ ${*: -1} == *-cold ]] && exec /usr/bin/node "$@"\n')
    node.chmod(0o755)
    daemon = start_daemon(image_node=tmp_path / "node")
    try:
        assert [event["language"] for event in daemon.events("cold_path")] == ["javascript"]
        assert_serves(daemon, 2)
    finally:
        subprocess.run(["rm", "-rf", "--", daemon.events("image_build")[0]["path"]], check=True)


def test_nothing_grows_with_the_number_of_runs(start_daemon):
    daemon = start_daemon()
    launcher = named(daemon, "sandlot-launch")[0]

    def footprint():
        return len(launcher.descendants()) + int(daemon.process.status["FDSize"][0])

    assert_serves(daemon, 50)
    wait_until(lambda: daemon.events("fork_server_ready", runtime="python-data"), "all are up")
    before = footprint()
    assert_serves(daemon, 500)
    assert footprint() < 2 * before + 50


@pytest.mark.jail
def test_the_slots_of_a_burst_are_given_up_and_made_again(start_daemon):
    def burst():
        """Gives the users of 24 runs that go on at once."""
        code = "import os\ndef run():\n os.system('sleep 7014')\n return {'user': os.getuid()}"
        held = [daemon.start("python", code, timeout_seconds=120) for _ in range(24)]
        wait_until(lambda: len(daemon.find("sleep", "7014")) == 24, "they all sleep")
        assert slots() >= 24
        kill(daemon.find("sleep", "7014"))
        return {outputs(answer(connection).json)["user"] for connection in held}

    def slots():
        return max(len(list(top.glob("runs/*/"))) for top in tops)

    daemon = start_daemon(runs_idle_seconds=1, runs_spares=0, runs_concurrency=24,
                          runs_warm="python", workspaces_enabled="false")
    tops = cgroups_of(daemon)()
    users = burst()
    wait_until(lambda: slots() == 16, "only those that are kept are left")
    assert len(users) == 24 and len(burst() - users) < 8, "their numbers are not used again"
    wait_until(lambda: slots() == 16, "they have gone again")


def test_shutdown_lets_running_work_finish(start_daemon):
    daemon = start_daemon()
    running, sleeper = daemon.hold(7013)
    idle = daemon.send(None, "GET", "/health")
    idle.getresponse().read()
    cgroups = cgroups_of(daemon)
    daemon.popen.terminate()
    assert idle.sock.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        daemon.request(None, "GET", "/health")
    assert cgroups()
    kill([sleeper])
    assert outputs(answer(running).json) == {"held": True}
    assert daemon.popen.wait(PATIENCE) == 0 and not cgroups()


def test_shutdown_does_not_wait_for_ever(start_daemon):
    daemon = start_daemon(server_shutdown_seconds=0.1)
    running, sleeper = daemon.hold(7014)
    daemon.popen.send_signal(signal.SIGINT)
    assert answer(running).status == 503
    assert daemon.popen.wait(PATIENCE) == 0 and not sleeper.alive


@pytest.mark.jail
def test_sandboxes_and_cgroups_go_when_the_daemon_is_killed(start_daemon):
    daemon = start_daemon()
    _running, _ = daemon.hold(7015)
    processes, cgroups = daemon.process.descendants(), cgroups_of(daemon)
    assert cgroups()
    daemon.popen.kill()
    wait_until(lambda: not any(p.alive for p in processes) and not cgroups(), "all is gone")


def test_a_run_that_dies_with_the_launcher_is_not_blamed_for_it(start_daemon):
    daemon = start_daemon(runs_warm="python", workspaces_enabled="false")
    url = daemon.submit("import os\nos.system('sleep 7015')")
    wait_until(lambda: daemon.find("sleep", "7015"), "it sleeps")
    kill(named(daemon, "sandlot-launch")[1:2])  # The one that serves.
    assert daemon.popen.wait(PATIENCE) != 0
    assert start_daemon().result(url)["error_kind"] in ("unavailable", "interrupted")


def test_the_next_start_clears_what_a_killed_launcher_left(start_daemon):
    daemon = start_daemon()
    processes, cgroups = daemon.process.descendants(), cgroups_of(daemon)
    assert cgroups()
    kill(named(daemon, "sandlot-launch")[:1])
    assert daemon.popen.wait(PATIENCE) != 0 and "launcher" in daemon.log_path.read_text()
    wait_until(lambda: not any(process.alive for process in processes), "its processes are gone")
    start_daemon()
    wait_until(lambda: not cgroups(), "they have been cleared")


@pytest.mark.parametrize("hindrance, cause", [
    ("", None),
    ("mount -t tmpfs tmpfs /sys/fs/cgroup;", "cgroup"),
    ('set -- setpriv --bounding-set -sys_admin "$@";', "namespace"),
], ids=["none", "no cgroups", "no namespaces"])
def test_nothing_runs_if_a_layer_cannot_be_applied(tmp_path, hindrance, cause):
    skip_unless(os.geteuid() == 0, "making a mount namespace needs root")
    (tmp_path / "code.py").write_text("def run(): return {'word': 'has' + ' run'}")
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", f'{hindrance} exec "$@"', "-", SANDLOT, "run",
         tmp_path / "code.py"], env=environment(), capture_output=True, text=True, timeout=PATIENCE)
    assert ("has run" in done.stdout, done.returncode) == ((False, 2) if cause else (True, 0))
    assert (cause or "") in done.stderr
