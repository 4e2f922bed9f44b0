"""What is particular to runs on Docker. test_with_docker.py runs these beside a real engine."""

import contextlib
import json
import os
import re
import select
import signal
import socket
import ssl
import subprocess
import threading

import pytest

from harness import (PATIENCE, ROOT, SANDLOT, Process, answer, assert_refused, failure, outputs,
                     sandlot, sleeper, wait_until)

pytestmark = pytest.mark.rigged

TRIVIAL = "def run(): return {}"


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True).splitlines()


def containers():
    return set(docker("ps", "--all", "--quiet", "--no-trunc"))


def hold(daemon, marker):
    """Starts a run that sleeps; returns its connection and its container."""
    def find():
        processes = (Process(int(name)) for name in os.listdir("/proc") if name.isdigit())
        return [p for p in processes if p.arguments == ["sleep", str(marker)]]

    connection = daemon.start("python", sleeper(marker), timeout_seconds=120)
    return connection, re.search("[0-9a-f]{64}", wait_until(find, "it sleeps")[0].read("cgroup"))[0]


@pytest.fixture
def start(start_daemon):
    return lambda **settings: start_daemon(
        **{"runs_spares": 0, "workspaces_enabled": "false"} | settings)


def test_a_run_has_a_confined_container_that_goes_with_it(start):
    daemon = start()
    connection, container = hold(daemon, 9001)
    (found,) = json.loads("".join(docker("inspect", container)))
    assert found["Mounts"] == [] and found["HostConfig"].items() >= {
        "NetworkMode": "none", "ReadonlyRootfs": True, "CapDrop": ["ALL"], "Privileged": False,
        "Memory": 256 << 20, "PidsLimit": 129, "CpuQuota": 100_000}.items()
    connection.close()
    wait_until(lambda: container not in containers(), "it has been removed")
    assert "0" not in daemon.process.status["Uid"]


def test_code_cannot_touch_its_agent_or_meet_another_run(daemon):
    code = """
        import glob, os
        def run():
            for number in 9, 19, 15:
                os.kill(1, number)
            seen = [os.path.exists(f"{d}/left") for d in (".", "/tmp", "/dev/shm")]
            for directory in ".", "/tmp", "/dev/shm":
                open(f"{directory}/left", "w").close()
            try:
                os.open("/proc/1/fd/1", os.O_WRONLY)
            except PermissionError:
                return {"seen": seen, "processes": len(glob.glob("/proc/[0-9]*"))}
    """
    for _ in range(2):
        assert outputs(daemon.python(code)) == {"seen": [False] * 3, "processes": 2}


def test_a_spare_is_used_and_one_that_has_died_is_not(start):
    before, daemon = containers(), start(runs_spares=1)

    def spares():
        running = set(docker("ps", "--quiet", "--no-trunc"))
        return len(found := containers() - before) == 2 and found <= running and found

    ready = wait_until(spares, "it has its spares")
    connection, container = hold(daemon, 9002)
    assert container in ready
    docker("kill", *ready)
    assert "SIGKILL" in failure(answer(connection).json, "crash")["message"]
    assert outputs(daemon.javascript("const main = () => ({});")) == {}
    daemon.stop()
    assert containers() <= before


def test_it_collects_its_own_orphans_and_no_others(start, daemon):
    first = start()
    (_, ours), (theirs, kept) = hold(first, 9003), hold(daemon, 9004)
    os.kill(first.process.descendants()[0].pid, signal.SIGKILL)
    assert first.popen.wait(PATIENCE) != 0
    wait_until(lambda: ours not in docker("ps", "--quiet", "--no-trunc"), "it has ended by itself")
    assert ours in containers()
    second = start()
    assert {ours, kept} & containers() == {kept}
    _, ours = hold(second, 9005)
    second.crash()
    wait_until(lambda: ours not in containers(), "the launcher has removed it")
    theirs.close()


class Gate:
    """The engine behind TLS on a loopback port, which can be shut."""

    def __init__(self, directory):
        subprocess.run("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem "
                       "-addext subjectAltName=IP:127.0.0.1 -out ca.pem; cp ca.pem cert.pem",
                       shell=True, cwd=directory, check=True, capture_output=True)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_verify_locations(directory / "ca.pem")
        self.context.load_cert_chain(directory / "cert.pem", directory / "key.pem")
        self.context.verify_mode = ssl.CERT_REQUIRED
        self.listener, self.is_open = socket.create_server(("127.0.0.1", 0)), True
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                accepted = self.listener.accept()
                threading.Thread(target=self.relay, args=accepted, daemon=True).start()

    def relay(self, plain, _):
        with contextlib.suppress(OSError), self.context.wrap_socket(plain, True) as near, \
                socket.socket(socket.AF_UNIX) as far:
            far.connect(os.environ["DOCKER_HOST"].removeprefix("unix://"))
            peers = {near: far, far: near}
            while self.is_open:
                for side in select.select(list(peers), [], [], 0.05)[0]:
                    if not (data := side.recv(65536)):
                        return
                    peers[side].sendall(data)


def test_an_engine_that_goes_away_gives_503_and_is_used_again_when_it_is_back(
        start, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
    gate = Gate(tmp_path)
    with gate.listener:
        daemon = start(docker_host=f"tcp://127.0.0.1:{gate.listener.getsockname()[1]}")
        monkeypatch.undo()
        connection, container = hold(daemon, 9006)
        gate.is_open = False
        assert_refused(answer(connection), 503, "unavailable", "its code may have run")
        assert_refused(answer(daemon.start("python", TRIVIAL)), 503, "unavailable", "Docker at tcp")
        gate.is_open = True
        text = "x" * (3 << 20)
        assert outputs(daemon.python("def run(i): return vars(i)", {"t": text})) == {"t": text}
        wait_until(lambda: container not in containers(), "the lost one has been removed")
        daemon.stop()


def test_doctor_and_run_use_the_engine_and_name_what_is_wrong(tmp_path):
    done = sandlot("doctor", workspaces_enabled="false", docker_runtime="runc")
    assert done.returncode == 0 and done.stdout.count("a container of its own, with") == 2
    (step := tmp_path / "step.py").write_text("def run(): return {'in': open('/.dockerenv').name}")
    assert json.loads(sandlot("run", step).stdout) == {"in": "/.dockerenv"}
    for settings, cause in [({"docker_runtime": "nothing"}, 'no runtime "nothing"'),
                            ({"docker_host": f"unix://{tmp_path}/none"}, "Docker at unix://"),
                            ({"docker_host": "ssh://a"}, "unix:// or tcp://")]:
        done = sandlot("run", step, **settings)
        assert done.returncode == 2 and cause in done.stderr


def test_the_benchmark_runs_and_checks_its_replies():
    report = subprocess.check_output(
        [ROOT / "build/benchmark", "--sandlot", SANDLOT, "--part", "docker", "--seconds", "0.1",
         "--image", sandlot("image", "build").stdout.strip()], text=True, timeout=PATIENCE)
    assert report.count("`docker run --rm`") == 4
