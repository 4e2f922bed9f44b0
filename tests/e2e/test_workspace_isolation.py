"""What a workspace cannot do. The rigs repeat these with the disks that their hosts allow."""

import errno
import json
import os
import time

import pytest

from daemon_parts import named
from harness import assert_refused, wait_until
from workspaces import DISK, Workspace

pytestmark = pytest.mark.jail


@pytest.fixture(scope="module")
def neighbour(daemon):
    with Workspace(daemon) as made:
        yield made


def host_ids(process):
    _, first, count = map(int, process.read("uid_map").split())
    return set(range(first, first + count))


def test_root_there_is_nobody_on_the_host(workspace, neighbour):
    workspace.exec("sleep 8201", background=True)
    sleeper = workspace.sleeper(8201)
    assert workspace.sh("id -u") == "0" and "0" not in sleeper.status["Uid"]
    sys_admin, net_admin, sys_ptrace, mknod, chown = 21, 12, 19, 27, 0
    held = [any(int(v[0], 16) >> bit & 1 for k, v in sleeper.status.items() if k.startswith("Cap"))
            for bit in (sys_admin, net_admin, sys_ptrace, mknod, chown)]
    assert held == [0, 0, 0, 0, 1] and sleeper.status["Seccomp"] == ["2"]
    if os.geteuid() != 0:
        assert sleeper.status["Uid"] == [str(os.geteuid())] * 4
        return
    mine, theirs, of_runs = map(host_ids, (sleeper, neighbour.agent(),
                                           named(workspace.client, "sandlot-keeper")[0]))
    of_daemon = {int(workspace.client.process.status["Uid"][0])}
    assert len(mine) == 65536 and mine.isdisjoint({*theirs, *of_runs, *of_daemon, *range(65536)})


def test_it_sees_nothing_of_the_host_or_of_another(workspace, neighbour, tmp_path):
    (tmp_path / "secret").write_text("host")
    neighbour.sh("touch mine /dev/shm/mine; ipcmk -Q")
    server = neighbour.exec("python -m http.server 8000", background=True)
    wait_until(lambda: neighbour.exec("</dev/tcp/127.0.0.1/8000")["exit_code"] == 0, "it listens")
    only_theirs = ["ls mine", "ls /dev/shm/mine", "pgrep python", "ipcs -q | grep 0x",
                   "</dev/tcp/127.0.0.1/8000"]
    neighbour.sh(" && ".join(only_theirs))
    for denied in [*only_theirs, f"ls {tmp_path}/secret",
                   f"</dev/tcp/127.0.0.1/{workspace.client.port}",
                   "env | grep SANDLOT", "ls /dev/loop*", "ls /sys/fs"]:
        assert workspace.exec(denied)["exit_code"] in (1, 2), denied
    assert workspace.sh("ls /proc/self/fd; tail -n +3 /proc/net/dev | cut -d: -f1").split() == [
        "0", "1", "2", "3", "lo"]
    neighbour.post(f"/commands/{server['id']}/kill")


def test_dangerous_calls_and_the_agent_are_out_of_reach(workspace):
    attempts = json.loads(workspace.sh("""
        import ctypes, json, os
        libc = ctypes.CDLL(None, use_errno=True)
        number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
        def errno_of(call, *arguments):
            try: return ctypes.get_errno() if call(*arguments) == -1 else 0
            except OSError as error: return error.errno
        print(json.dumps({
            name: errno_of(libc.syscall, number(name.encode()), 0, 0, 0, 0, 0, 0) for name in
            "mount unshare setns chroot ptrace bpf io_uring_setup keyctl getpid".split()
        } | {
            "user namespace": errno_of(libc.syscall, number(b"clone"), 0x10000011, 0, 0, 0, 0),
            "device": errno_of(os.mknod, "disk", 0o60600, os.makedev(7, 0)),
            "setting": errno_of(open, "/proc/sys/kernel/pid_max", "w"),
            "memory": errno_of(open, "/proc/1/mem", "rb"),
            "channel": errno_of(os.readlink, "/proc/1/fd/3"),
            "own": errno_of(os.readlink, "/proc/self/fd/1"),
        }))
    """, language="python"))
    assert [name for name, number in attempts.items() if number == 0] == ["getpid", "own"]
    assert attempts["bpf"] == attempts["ptrace"] == errno.ENOSYS
    agent = workspace.agent()
    workspace.exec("kill -STOP 1; kill -KILL 1; kill -KILL -1")
    assert workspace.sh("echo alive") == "alive" and agent.alive


def test_a_pause_freezes_everything_until_the_next_use(workspace):
    workspace.exec("while :; do :; done", background=True)
    (spinner,) = wait_until(lambda: workspace.client.find("bash", "-c", "while :; do :; done"),
                            "it spins")

    def ticks():
        return sum(map(int, spinner.read("stat").split()[13:15]))

    for _ in range(2):
        assert workspace.post("/pause")["state"] == "paused"
    before = ticks()
    time.sleep(0.3)
    assert ticks() == before and workspace.get()["state"] == "paused"
    workspace.write("wakes", b"it")
    wait_until(lambda: ticks() > before, "it spins again")
    workspace.post("/pause")
    assert workspace.post("/stop")["state"] == "stopped" and workspace.held() == set()
    assert workspace.post("/pause")["state"] == "stopped" and workspace.read("wakes") == b"it"


def test_it_ends_with_a_stop_and_with_the_daemon_even_if_paused(start_daemon):
    daemon = start_daemon(workspaces_disk=DISK, runs_warm="python")
    stopped, running, paused = workspaces = [Workspace(daemon) for _ in range(3)]
    for workspace in workspaces:
        workspace.sh("trap '' TERM HUP; setsid sleep 8202 &>/dev/null &")
        assert workspace.held() >= {"processes", "cgroups"}
    stopped.post("/stop"), paused.post("/pause")
    assert stopped.held() == set()
    daemon.crash()
    wait_until(lambda: not running.held() and not paused.held(), "they hold nothing")


def test_memory_is_limited(daemon, neighbour):
    with Workspace(daemon, limits={"memory_mib": 64}) as workspace:
        assert workspace.sh("head -c 20M /dev/zero | tail | wc -c") == str(20 << 20)
        error = workspace.exec("head -c 200M /dev/zero | tail >/dev/null")["error"]
        assert error["kind"] == "memory" and "64 MiB of memory" in error["message"]
        assert workspace.exec("head -c 200M /dev/zero >/dev/shm/a")["exit_code"] != 0
        assert workspace.sh("rm /dev/shm/a; echo fine") == neighbour.sh("echo fine")


def test_processes_are_limited_and_the_api_can_still_kill_them(daemon, neighbour):
    with Workspace(daemon, limits={"processes": 16}) as workspace:
        hog = workspace.exec("""
            import os, time
            try:
                while os.fork(): pass
            except OSError: print("full")
            time.sleep(1000)
        """, language="python", background=True)
        path = f"/commands/{hog['id']}"
        wait_until(lambda: workspace.get(path)["stdout"], "it has all that it may")
        result = workspace.exec("import os; os.fork()", language="python")
        assert result["error"]["kind"] == "process_limit"
        assert neighbour.sh("echo $(echo fine)") == "fine" and workspace.write("a", b"fine")
        workspace.post(f"{path}/kill")
        assert workspace.sh("cat a | cat") == "fine"


def test_cpu_is_limited(daemon):
    with Workspace(daemon, limits={"cpu_cores": 0.2}) as workspace:
        times = workspace.sh("TIMEFORMAT='%R %U %S'; { time timeout 1 yes >/dev/null; } 2>&1; :")
        wall, user, system = map(float, times.split())
        assert 0 < user + system < 0.4 * wall


def test_the_disk_is_limited_and_the_api_can_still_delete(daemon, neighbour):
    with Workspace(daemon, limits={"disk_mib": 32}) as workspace:
        workspace.write("kept", b"old")
        if DISK == "image":
            assert workspace.exec("head -c 64M /dev/zero >big")["error"]["kind"] == "disk"
            refusal = workspace.file("PUT", "kept", bytes(8 << 20))
            assert_refused(refusal, 507, "workspace_full", "limits.disk_mib")
            assert workspace.exec("head -c 8M /dev/zero >/root/big")["error"]["kind"] == "disk"
            workspace.post("/stop")
        else:
            workspace.exec("head -c 48M /dev/zero >big", background=True)
            assert workspace.wait_for("stopped")["last_stop"]["reason"] == "disk"
        assert neighbour.write("a", bytes(1 << 20)) and workspace.read("kept") == b"old"
        assert workspace.file("DELETE", "big").status == 200
        assert workspace.write("again", bytes(8 << 20))
