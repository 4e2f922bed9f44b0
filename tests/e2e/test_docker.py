"""What is particular to Docker."""

import contextlib
import json
import os
import re
import signal
import socket
import ssl
import subprocess

import pytest

from daemon_parts import sockets_of
from gate import Gate
from harness import (PATIENCE, answer, assert_refused, benchmark, failure, outputs, sandlot,
                     wait_until)
from workspaces import ROOT_KEY, Workspace, consolidate

pytestmark = pytest.mark.docker

TRIVIAL = "def run(): return {}"


def docker(*arguments):
    return subprocess.check_output(["docker", *arguments], text=True).splitlines()


def containers(*filters):
    return set(docker("ps", "--all", "--quiet", "--no-trunc", *(f"--filter={f}" for f in filters)))


def hold(daemon, marker):
    """Starts a run that sleeps; returns its connection and its container."""
    connection, sleeping = daemon.hold(marker)
    return connection, re.search("[0-9a-f]{64}", sleeping.read("cgroup"))[0]


@pytest.fixture
def start(start_daemon):
    return lambda **settings: start_daemon(**{"runs_spares": 0} | settings)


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


def test_only_the_launchers_talk_to_the_engine(start):
    def talks(process):
        with sockets_of(process) as ends:
            for end in ends.values():
                with contextlib.suppress(OSError):
                    if end.getpeername() == path:
                        return True

    daemon, path = start(), os.environ["DOCKER_HOST"].removeprefix("unix://")
    connection, _ = hold(daemon, 9009)
    with contextlib.closing(connection), Workspace(daemon):
        talking = [p for p in [daemon.process, *daemon.process.descendants()] if talks(p)]
        assert [p.status["Name"] for p in talking] == [["sandlot-launch"]] * 2
    user = daemon.process.status["Uid"][0]
    ping = ["curl", "--silent", "--unix-socket", path, "http://docker/_ping"]
    assert subprocess.check_output(ping) == b"OK"
    assert subprocess.run(ping, user=int(user), group=int(user), extra_groups=[]).returncode == 7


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
    daemon = start(runs_spares=1)
    ours = f"label=sandlot.store={daemon.query('SELECT id FROM store')}"

    def spares():
        return len(found := containers(ours)) == 2 and found == containers(
            ours, "status=running") and found

    ready = wait_until(spares, "it has its spares")
    connection, container = hold(daemon, 9002)
    assert container in ready
    # Stopped, they cannot tell the daemon that the other spare has died.
    launchers = daemon.process.descendants()
    for launcher in launchers:
        os.kill(launcher.pid, signal.SIGSTOP)
    docker("kill", *ready)
    url = daemon.submit("const main = () => ({});", language="javascript")
    wait_until(lambda: daemon.ok("GET", url)["status"] == "running", "it has been given the spare")
    for launcher in launchers:
        os.kill(launcher.pid, signal.SIGCONT)
    assert "SIGKILL" in failure(answer(connection).json, "crash")["message"]
    assert outputs(daemon.result(url)) == {}
    daemon.stop()
    assert containers(ours) == set()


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


def to_engine():
    far = socket.socket(socket.AF_UNIX)
    far.connect(os.environ["DOCKER_HOST"].removeprefix("unix://"))
    return far


def mutual_tls(directory):
    subprocess.run("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem "
                   "-addext subjectAltName=IP:127.0.0.1 -out ca.pem; cp ca.pem cert.pem",
                   shell=True, cwd=directory, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_verify_locations(directory / "ca.pem")
    context.load_cert_chain(directory / "cert.pem", directory / "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    return context


def test_an_engine_that_goes_away_gives_503_and_is_used_again_when_it_is_back(
        start, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_TLS_VERIFY", "1")
    monkeypatch.setenv("DOCKER_CERT_PATH", str(tmp_path))
    with Gate(to_engine, mutual_tls(tmp_path)) as gate:
        daemon = start(docker_host=f"tcp://127.0.0.1:{gate.port}")
        monkeypatch.undo()
        workspace = Workspace(daemon)
        workspace.write("a", b"kept")
        connection, container = hold(daemon, 9006)
        gate.is_open = False
        assert_refused(answer(connection), 503, "unavailable", "its code may have run")
        assert_refused(answer(daemon.start("python", TRIVIAL)), 503, "unavailable", "Docker at tcp")
        for refusal in (workspace.file("GET", "a"),
                        daemon.call("POST", "/v1/workspaces", {"app": "a", "user": "new"})):
            assert_refused(refusal, 503, "unavailable", "Docker at tcp")
        gate.is_open = True
        assert workspace.read("a") == b"kept" and Workspace(daemon, "a", "new").sh("ls") == ""
        text = "x" * (3 << 20)
        assert outputs(daemon.python("def run(i): return vars(i)", {"t": text})) == {"t": text}
        wait_until(lambda: container not in containers(), "the lost one has been removed")
        daemon.stop()


def test_doctor_and_run_use_the_engine_and_name_what_is_wrong(tmp_path):
    done = sandlot("doctor", "--data-dir", tmp_path, docker_runtime="runc")
    assert "disk_mib and workspaces.total_memory_mib are not enforced" in done.stdout
    assert done.returncode == 0 and done.stdout.count("a container of its own, with") == 2
    (step := tmp_path / "step.py").write_text("def run(): return {'in': open('/.dockerenv').name}")
    assert json.loads(sandlot("run", step).stdout) == {"in": "/.dockerenv"}
    for settings, cause in [({"docker_runtime": "nothing"}, 'no runtime "nothing"'),
                            ({"docker_host": f"unix://{tmp_path}/none"}, "Docker at unix://"),
                            ({"docker_host": "ssh://a"}, "unix:// or tcp://")]:
        done = sandlot("run", step, **settings)
        assert done.returncode == 2 and cause in done.stderr


def named_after(workspace, *kind):
    name = workspace.id.replace("_", "-")
    return docker(*kind, "--quiet", "--filter", f"name={name}")


def test_a_workspace_is_a_container_and_a_volume_that_go_with_it(daemon):
    workspace = Workspace(daemon, limits={"memory_mib": 64})
    (container,) = named_after(workspace, "ps")
    assert workspace.sh("echo 1 >a; echo 2 >/b; rm -r /opt/sandlot; ls /sys/class/net") == "lo"
    workspace.ensure(limits={"memory_mib": 128, "processes": 16}), workspace.post("/stop")
    assert named_after(workspace, "ps") == [] and workspace.sh("cat a /b") == "1\n2"
    (found,) = json.loads("".join(docker("inspect", container)))
    assert found["HostConfig"].items() >= {"Memory": 128 << 20, "Privileged": False}.items()
    forks = "import os, time\nwhile os.fork(): pass\ntime.sleep(1)"
    assert workspace.exec(forks, language="python")["error"]["kind"] == "process_limit"

    docker("rm", "--force", container)
    assert "its agent ended" in workspace.wait_for("stopped")["last_stop"]["message"]
    assert workspace.sh("cat a; ! cat /b") == "1"
    workspace.post("/pause"), workspace.call("DELETE", "")
    assert named_after(workspace, "ps", "--all") == named_after(workspace, "volume", "ls") == []


def test_a_lost_volume_is_named_and_only_our_own_orphans_are_set_aside(start, daemon):
    first = start(root_key=ROOT_KEY)
    lost, orphan, others = Workspace(first), Workspace(first), Workspace(daemon)
    lost.post("/stop"), orphan.post("/stop")
    docker("rm", *named_after(lost, "ps", "--all"))
    docker("volume", "rm", *named_after(lost, "volume", "ls"))
    assert_refused(lost.file("GET", "a"), 502, "workspace_failed", "its disk is missing")
    first.query(f"DELETE FROM workspaces WHERE id = '{orphan.id}' RETURNING id")
    assert [consolidate(first, dry_run=False)["tidied"] for _ in range(2)] == [1, 0]
    assert len(named_after(orphan, "volume", "ls")) == 2 and others.sh("echo fine") == "fine"


def test_a_paused_workspace_ends_with_its_daemon(start):
    daemon = start()
    workspace = Workspace(daemon)
    workspace.write("a", b"kept"), workspace.post("/pause"), daemon.crash()
    wait_until(lambda: not named_after(workspace, "ps"), "its container has stopped")
    workspace.client = start()
    assert workspace.read("a") == b"kept"


def test_the_benchmark_runs_and_checks_its_replies():
    assert benchmark("docker", "--only", "Python").count("`docker run --rm`") == 2
