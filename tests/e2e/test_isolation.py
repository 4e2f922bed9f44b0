"""The claims of docs/security.md. Each denial has an allowed twin, so that code which cannot run
at all does not pass for confined."""

import errno
import os
import signal
import socket

import pytest

from harness import BACKEND, KEY, answer, outputs, wait_until

pytestmark = pytest.mark.jail

PRELUDE = """
import ctypes, glob, os, socket, time
libc = ctypes.CDLL(None, use_errno=True)

def errno_of(function, *arguments):
    try:
        return ctypes.get_errno() if function(*arguments) == -1 else 0
    except OSError as error:
        return error.errno

def run(inputs):
    return {"value": (%s)}
"""


def evaluate(daemon, expression, **inputs):
    return outputs(daemon.python(PRELUDE % expression, inputs))["value"]


def shell(daemon, language, command):
    code = {
        "python": "import os\ndef run(i): return {'text': os.popen(i.command).read()}",
        "javascript": "const main = (command) => "
                      "({ text: String(require('child_process').execSync(command)) });",
    }
    return outputs(daemon.run(language, code[language], {"command": command}))["text"]


both_languages = pytest.mark.parametrize("language", ["python", "javascript"])


@both_languages
def test_no_root_and_no_capabilities(daemon, language):
    for process in "1", "2", "self":  # The reaper, the interpreter and a program that it started.
        lines = shell(daemon, language, f"cat /proc/{process}/status").splitlines()
        status = {name: value.split() for name, value in (line.split(":", 1) for line in lines)}
        assert min(map(int, status["Uid"] + status["Gid"])) > 10000 and status["Groups"] == []
        for name in "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb":
            assert int(status[name][0], 16) == 0
        assert status["NoNewPrivs"] == ["1"] and status["Seccomp"] == ["2"]
    changes = evaluate(daemon, "errno_of(os.setuid, 0), errno_of(os.setuid, os.getuid())")
    assert changes == [errno.EPERM, 0]
    for table in shell(daemon, language, "cat /proc/self/uid_map /proc/self/gid_map").splitlines():
        _, first, count = map(int, table.split())
        assert first > 65535 and not first <= int(daemon.process.status["Uid"][0]) < first + count


def test_only_the_launcher_keeps_the_starting_user(daemon):
    ours = str(os.geteuid())
    statuses = [process.status for process in daemon.process.descendants()]
    names = {status["Name"][0] for status in statuses if ours in status.get("Uid", [])}
    assert names == {"sandlot-launch"}
    status = daemon.process.status
    assert "0" not in status["Uid"] and int(status["CapPrm"][0], 16) == 0
    assert status["NoNewPrivs"] == ["1"] and status["Seccomp"] == ["2"]


def test_host_files_are_out_of_sight(daemon, tmp_path):
    (tmp_path / "secret").write_text("host")
    paths = [f"{prefix}{path}" for prefix in ("", "/..", "/proc/1/root", "/proc/self/cwd/../../..")
             for path in (tmp_path / "secret", daemon.log_path, "/sys/fs", "/etc/debian_version")]
    found = evaluate(daemon, "[os.path.exists(path) for path in inputs.paths]", paths=paths)
    assert found == [False, False, False, True] * 4


def test_only_the_runs_own_directories_are_writable(daemon):
    def create(*directories):
        attempts = "[errno_of(open, os.path.expanduser(d) + '/new', 'w') for d in inputs.all]"
        return evaluate(daemon, attempts, all=directories)

    assert create(".", "~", "/tmp", "/dev/shm") == [0] * 4
    assert create("", "/usr/lib", "/etc", "/dev", "/var/tmp", "/opt/sandlot") == [errno.EROFS] * 6
    assert evaluate(daemon, """sorted({point for line in open("/proc/mounts")
        for point in [line.split()[1]]
        if os.path.exists(point) and not os.statvfs(point).f_flag & os.ST_RDONLY})""") == [
        "/dev/full", "/dev/null", "/dev/urandom", "/dev/zero", "/proc", "/sandbox", "/tmp"]


def test_only_harmless_devices_exist(daemon):
    assert evaluate(daemon, "sorted(os.listdir('/dev'))") == (
        "fd full null random shm stderr stdin stdout urandom zero".split())
    assert evaluate(daemon, """[os.fstat(os.open(f"/dev/{name}", os.O_RDWR)).st_rdev
        for name in ("null", "zero", "full", "random", "urandom")]""") == [
        os.makedev(1, minor) for minor in (3, 5, 7, 9, 9)]
    assert evaluate(daemon, "errno_of(os.mknod, 'disk', 0o60600, os.makedev(8, 0)),"
                            "errno_of(os.mkfifo, 'pipe')") == [errno.EPERM, 0]


@both_languages
def test_nothing_is_inherited_from_the_daemon(daemon, language):
    environment = shell(daemon, language, "cat /proc/1/environ /proc/2/environ; hostname")
    assert "HOME=/sandbox/home" in environment and environment.endswith("sandbox\n")
    assert KEY not in environment and "SANDLOT" not in environment
    # By the end of its stdin, the interpreter has closed the command's ends of its streams.
    listing = shell(daemon, language, "cat; readlink /proc/1/fd/* /proc/2/fd/*; true").split()
    assert any(target.startswith("pipe:") for target in listing)
    # A socket of the run's own carries this command's output.
    foreign = [t for t in listing if not t.startswith(("pipe:", "anon_inode:[event", "/dev/null"))]
    assert len(foreign) <= (3 if language == "javascript" else 0)
    assert all(target.startswith("socket:") for target in foreign)


def test_node_sandboxes_share_no_descriptor_with_each_other(daemon):
    """Inodes of pipes are not reused, so one that two runs both hold comes from their server."""
    first, second = (set(shell(daemon, "javascript", "readlink /proc/2/fd/*; true").split())
                     for _ in range(2))
    assert len(first) > 4
    assert first & second <= {"/dev/null", "anon_inode:[eventpoll]", "anon_inode:[eventfd]"}


def test_other_runs_are_out_of_sight_and_reach(daemon):
    connection, sleeper = daemon.hold(7001)
    uid, pids, signalled = evaluate(daemon, """os.getuid(), sorted(glob.glob('/proc/[0-9]*')),
        [errno_of(os.kill, pid, 0) for pid in (-1, inputs.pid, os.getpid())]""", pid=sleeper.pid)
    assert pids == ["/proc/1", "/proc/2"] and signalled == [errno.ESRCH, errno.ESRCH, 0]
    first_host_id = int(sleeper.read("uid_map").split()[1])
    assert int(sleeper.status["Uid"][0]) - first_host_id not in (0, uid)
    daemon.python("import os\nos.kill(0, 9)")
    os.kill(sleeper.pid, signal.SIGKILL)
    assert outputs(answer(connection).json) == {"held": True}


@pytest.mark.conformance
@pytest.mark.not_on_lambda("the sandbox is AWS's")
def test_the_only_network_is_the_runs_own_loopback(daemon):
    name = f"\0sandlot-test-{os.getpid()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(name)
        unix.listen()
        socket.create_connection(tcp.getsockname()).close()
        assert evaluate(daemon, """
            [name for _, name in socket.if_nameindex() if name.startswith(("lo", "e", "veth"))],
            open("/proc/net/route").readlines()[1:],
            errno_of(socket.create_connection, ("127.0.0.1", inputs.port)),
            errno_of(socket.socket(socket.AF_UNIX).connect, inputs.name),
            errno_of(socket.create_connection,
                     (own := socket.create_server(("127.0.0.1", 0))).getsockname())
        """, port=tcp.getsockname()[1], name=name)[(2 if BACKEND == "kubernetes" else 0):] == [
            # A pod has an interface, and its policy does the rest.
            *([] if BACKEND == "kubernetes" else [["lo"], []]),
            errno.ECONNREFUSED, errno.ECONNREFUSED, 0]


@pytest.mark.conformance
@pytest.mark.not_on_lambda("the sandbox is AWS's")
def test_dangerous_calls_get_an_error_and_ordinary_ones_work(daemon):
    """With null arguments, each of these would fail otherwise if it reached the kernel."""
    never = "bpf io_uring_setup keyctl add_key ptrace process_vm_readv perf_event_open " \
            "userfaultfd clone3 fsopen open_tree umount2 pivot_root chroot init_module " \
            "request_key process_vm_writev pidfd_getfd fsmount move_mount mount_setattr"
    expected = dict.fromkeys(never.split(), errno.ENOSYS) | {
        "mount": errno.EPERM, "setns": errno.EPERM, "unshare": errno.EPERM, "getpid": 0}
    assert evaluate(daemon, """{
        name: errno_of(libc.syscall, number, 0, 0, 0, 0, 0, 0) for name in inputs.names
        for number in [ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())]
        if number >= 0}""", names=list(expected)) == expected


@pytest.mark.conformance
@pytest.mark.not_on_lambda("the sandbox is AWS's")
def test_no_new_namespaces_but_plain_clones(daemon):
    user, mount, network, no_flags = 0x10000000, 0x20000, 0x40000000, 0
    assert evaluate(daemon, """[
        errno_of(lambda: libc.syscall(clone, flags | 17, 0, 0, 0, 0) or os._exit(0))
        for clone in [ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(b"clone")]
        for flags in inputs.flags]
    """, flags=[user, mount, network, no_flags]) == [errno.EPERM] * 3 + [0]


@pytest.mark.conformance
@pytest.mark.not_on_lambda("the sandbox is AWS's")
def test_only_everyday_socket_families(daemon):
    families = [socket.AF_VSOCK, socket.AF_ALG, socket.AF_PACKET, socket.AF_UNIX, socket.AF_INET]
    assert evaluate(daemon, "[errno_of(socket.socket, family) for family in inputs.families]",
                    families=families) == [errno.ENOSYS] * 3 + [0, 0]


def test_only_everyday_protocols(daemon):
    stream, datagram, mptcp, dccp = socket.SOCK_STREAM, socket.SOCK_DGRAM, 262, 6
    everyday = [(stream, 0), (stream | socket.SOCK_NONBLOCK, socket.IPPROTO_TCP), (datagram, 0),
                (datagram, socket.IPPROTO_UDP)]
    rare = [(stream, mptcp), (stream, socket.IPPROTO_SCTP), (socket.SOCK_SEQPACKET, 0), (dccp, 0),
            (datagram, socket.IPPROTO_UDPLITE), (socket.SOCK_RAW, socket.IPPROTO_TCP)]
    # A kernel may lack IPv6, so here it is enough that the call reaches it.
    assert evaluate(daemon, """[
        [errno_of(socket.socket, family, *kind) == inputs.denial for kind in inputs.kinds]
        for family in (socket.AF_INET, socket.AF_INET6)]
    """, kinds=everyday + rare, denial=errno.ENOSYS) == [[False] * 4 + [True] * 6] * 2


def test_the_end_of_a_run_ends_all_its_processes(daemon):
    connection = daemon.start("python", """
        import os
        def run(inputs):
            os.system("trap '' TERM HUP; setsid sleep 7002 & sleep 7003")
            return {}
    """, timeout_seconds=120)
    escapee = wait_until(lambda: daemon.find("sleep", "7002"), "one has detached")[0]
    os.kill(wait_until(lambda: daemon.find("sleep", "7003"), "one sleeps")[0].pid, signal.SIGKILL)
    assert outputs(answer(connection).json) == {}
    wait_until(lambda: not escapee.alive, "the detached process is gone")


def test_hanging_up_ends_the_run(daemon):
    (leaving, doomed), (staying, spared) = daemon.hold(7004), daemon.hold(7005)
    leaving.close()
    wait_until(lambda: not doomed.alive, "its process is gone")
    assert spared.alive
    os.kill(spared.pid, signal.SIGKILL)
    assert outputs(answer(staying).json) == {"held": True}
