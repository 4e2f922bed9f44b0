"""What a run could leave for the next in its slot: the same uid, cgroups and network namespace.
Each test goes on until it has seen that very slot again, which a run knows by its uid."""

import contextlib
import errno
import itertools
import json
import os
import textwrap
import time

import pytest

from harness import PATIENCE, Daemon, answer, failure, outputs, wait_until
from platforms import Dify

MEMORY_MIB = 96


@pytest.fixture(scope="module")
def slots(tmp_path_factory):
    # With ids of its own, other tests' daemons have no part in its users' quotas.
    with Daemon(tmp_path_factory.mktemp("slots"), jail_first_host_id=2_000_000_000,
                runs_spares=1, runs_warm="python", workspaces_enabled="false",
                network_enabled="true", limits_processes=16, limits_memory_mib=MEMORY_MIB,
                limits_timeout_seconds=120, dify_timeout_seconds=120,
                dify_memory_mib=2 * MEMORY_MIB) as started:
        yield started


def in_succession(first, then):
    """What each gave, when `then` was the next to have the `slot` that `first` had."""
    deadline = time.monotonic() + PATIENCE
    while True:
        earlier = first()
        for _ in range(24):  # After that, the slot is another pool's spare or lies beneath others.
            assert time.monotonic() < deadline, "gave up waiting until a slot is reused"
            if (later := then())["slot"] == earlier["slot"]:
                return earlier, later


def printed(reply):
    """For runs that need not end well. They print their uid first."""
    assert reply["stdout"], reply
    return reply | {"slot": reply["stdout"].split()[0]}


SAY_UID = "import os\nprint(os.getuid(), flush=True)\n"

# `traces` has pairs of a statement that leaves one and an expression that finds it.
LEAVER = """
import builtins, ctypes, fcntl, json, os, resource, signal, socket, struct, sys
libc = ctypes.CDLL(None, use_errno=True)
SO_NETNS_COOKIE = 71  # Unlike its inode's number, that of a namespace is never used again.

def has_port(protocol, port):
    return f":{port:04X} " in open(f"/proc/net/{protocol}").read()

def range_lock(command, kind, start):
    file = os.open("/etc/debian_version", os.O_RDONLY)
    return fcntl.fcntl(file, command, struct.pack("hhqqi4x", kind, 0, start, 1, 0))[0]

def is_locked(path):
    with open(path) as file:
        return libc.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB) != 0

def keep_in_flight(*descriptors):
    '''Each of the pair then holds the other, and only the kernel's collector can free them.'''
    pair = socket.socketpair()
    for end in pair:
        socket.send_fds(end, [b"."], [*descriptors, pair[0].fileno(), pair[1].fileno()])

def run(inputs):
    scope = globals() | {"inputs": inputs}
    def found():
        return [name for name, (_, probe) in inputs.traces.items() if eval(probe, scope)]
    cookie = socket.socket().getsockopt(socket.SOL_SOCKET, SO_NETNS_COOKIE, 8).hex()
    before = found()
    for leave, _ in inputs.traces.values():
        exec(leave, scope)
    return {"slot": [os.getuid(), inputs.same_network and cookie], "before": before,
            "after": found()}
"""


def assert_none_is_left(daemon, traces, same_network=False, **inputs):
    def run():
        result = outputs(daemon.python(
            LEAVER, inputs | {"traces": traces, "same_network": same_network}))
        assert (result["before"], result["after"]) == ([], list(traces))
        return result

    in_succession(run, run)


@pytest.mark.jail
def test_no_file_process_ipc_object_or_lock_is_left(slots):
    places = ".", "/sandbox", "/sandbox/code", "/sandbox/home", "/tmp", "/dev/shm"
    assert_none_is_left(slots, {
        **{place: (f"open('{place}/left', 'w')", f"os.path.exists('{place}/left')")
           for place in places},
        "mode": ("os.chmod('/tmp', 0o711)", "os.stat('/tmp').st_mode & 0o777 == 0o711"),
        "process": ("os.fork() or [os.setsid(), signal.pause()]",
                    "sum(map(str.isdigit, os.listdir('/proc'))) > 2"),
        "shared memory": ("libc.shmget(77, 4096, 0o1666)", "libc.shmget(77, 0, 0) >= 0"),
        "semaphore": ("libc.semget(77, 1, 0o1666)", "libc.semget(77, 0, 0) >= 0"),
        "queue": ("libc.msgget(77, 0o1666)", "libc.msgget(77, 0) >= 0"),
        "POSIX queue": ("libc.mq_open(b'/left', os.O_CREAT, 0o666, struct.pack('8l', *[1] * 8))",
                        "libc.mq_open(b'/left', 0) >= 0"),
        "file lock": ("libc.flock(os.open('/etc/passwd', 0), fcntl.LOCK_SH)",
                      "is_locked('/etc/passwd')"),
        "range lock": ("range_lock(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, inputs.offset)",
                       "range_lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, inputs.offset)"
                       " != fcntl.F_UNLCK"),
    }, offset=int.from_bytes(os.urandom(6), "big"))  # Other daemons have the same image.


@pytest.mark.jail
def test_no_setting_of_a_process_or_an_interpreter_is_left(slots):
    assert_none_is_left(slots, {
        "limit": ("[resource.prlimit(pid, resource.RLIMIT_NOFILE, (77, 77)) for pid in (1, 0)]",
                  "resource.getrlimit(resource.RLIMIT_NOFILE)[0] == 77"),
        "policy": ("os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))",
                   "os.sched_getscheduler(0) == os.SCHED_BATCH"),
        "dump filter": ("open('/proc/1/coredump_filter', 'wb', 0).write(b'7')",
                        "int(open('/proc/self/coredump_filter').read(), 16) == 7"),
        "umask": ("os.umask(0o77)", "'Umask:\\t0077' in open('/proc/self/status').read()"),
        "handler": ("signal.signal(signal.SIGUSR1, signal.SIG_IGN)",
                    "signal.getsignal(signal.SIGUSR1) == signal.SIG_IGN"),
        "pending signals": (
            "signal.pthread_sigmask(signal.SIG_BLOCK, [40]); [os.kill(2, 40) for _ in range(9)]",
            "int(open('/proc/self/status').read().split('SigQ:')[1].split('/')[0]) >= 9"),
        "timer": ("signal.alarm(999)", "signal.getitimer(signal.ITIMER_REAL)[0]"),
        "variable": ("os.environ['LEFT'] = '1'", "libc.getenv(b'LEFT')"),
        "module": ("json.left = builtins.left = 1",
                   "hasattr(json, 'left') or hasattr(builtins, 'left')"),
        "search path": ("sys.path.append('/left')", "'/left' in sys.path"),
        "nice": ("[os.setpriority(of, 0, inputs.nice + 1) for of in (os.PRIO_USER, os.PRIO_PGRP)]",
                 "os.nice(0) != inputs.nice"),
    }, nice=os.nice(0))


@pytest.mark.jail
def test_no_socket_is_left_in_a_network_namespace_that_is_reused(slots):
    assert_none_is_left(slots, {
        "abstract": ("unix = socket.socket(socket.AF_UNIX); unix.bind('\\0left'); unix.listen()",
                     "'@left' in open('/proc/net/unix').read()"),
        "listener": ("tcp = socket.create_server(('127.0.0.1', 3128))", "has_port('tcp', 3128)"),
        "port": ("udp = socket.socket(type=socket.SOCK_DGRAM); udp.bind(('127.0.0.1', 8000))",
                 "has_port('udp', 8000)"),
    }, same_network=True)


@pytest.mark.jail
def test_no_sign_of_traffic_is_left(slots):
    assert_none_is_left(slots, {
        "lingering": ("server = socket.create_server(('127.0.0.1', 8000));"
                      "socket.create_connection(('127.0.0.1', 8000)).close();"
                      "server.accept()[0].close(); server.close()", "has_port('tcp', 8000)"),
        "counters": ("", "int(open('/proc/net/dev').read().split(' lo:')[1].split()[0])"),
    })


@pytest.mark.jail
def test_no_flow_label_can_be_made_since_it_would_outlive_its_socket(slots):
    """Sent to a socket of IPv4, it would get another error if it reached the kernel."""
    flow_label, hops, ignored_half = 32, 16, 1 << 32
    assert outputs(slots.python("""
        import ctypes, socket
        libc = ctypes.CDLL(None, use_errno=True)
        number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(b"setsockopt")
        def run(inputs):
            udp = socket.socket(type=socket.SOCK_DGRAM)
            return {"errors": [
                libc.syscall(number, udp.fileno(), socket.IPPROTO_IPV6, ctypes.c_long(option),
                             bytes(32), 32) and ctypes.get_errno() for option in inputs.options]}
    """, {"options": [flow_label, flow_label + ignored_half, hops]}))["errors"] == [
        errno.EPERM, errno.EPERM, errno.ENOPROTOOPT]


@pytest.mark.jail
def test_the_proxy_goes_with_the_run_that_asked_for_it(slots):
    """They only look, since any traffic would have the namespace replaced."""
    def run(network):
        result = outputs(slots.python("""
            import os, socket
            def run():
                return {"slot": socket.socket().getsockopt(socket.SOL_SOCKET, 71, 8).hex(),
                        "signs": [":0C38 " in open("/proc/net/tcp").read(),
                                  "http_proxy" in os.environ]}""", network=network))
        assert result["signs"] == [network == "public"] * 2
        return result

    in_succession(lambda: run("public"), lambda: run("none"))


@pytest.mark.jail
def test_the_quotas_of_its_user_and_ports_in_flight_come_back(slots):
    """Each run takes a third of each quota, so the fourth in one slot would wait for ever."""
    code = LEAVER + """
import time

def setting(name):
    return int(open(f"/proc/sys/fs/{name}").read())

def take(count, attempt):
    for number in range(min(count, 1000)):
        while attempt(number) < 0:
            time.sleep(0.01)

def run():
    take(setting("inotify/max_user_instances") // 3, lambda _: libc.inotify_init())
    take(setting("pipe-user-pages-soft") // 256 // 3,
         lambda _: libc.fcntl(os.pipe()[0], fcntl.F_SETPIPE_SZ, 1 << 20))
    take(resource.getrlimit(resource.RLIMIT_MSGQUEUE)[0] // (10 * 8192) // 3,
         lambda number: libc.mq_open(b"/%d" % number, os.O_CREAT, 0o600, None))
    take(1, lambda _: -has_port("tcp", 8001))
    keep_in_flight(socket.create_server(("127.0.0.1", 8001)).detach())
    return {"slot": os.getuid()}"""
    uses = []
    while not uses or uses.count(uses[-1]) < 4:
        uses.append(outputs(slots.python(code))["slot"])


FILL_SHARED_MEMORY = """
libc.shmat.restype = ctypes.c_void_p
ctypes.memset(libc.shmat(libc.shmget(0, SIZE, 0o600), None, 0), 1, SIZE)
"""


@pytest.mark.jail
@pytest.mark.parametrize("leave", [
    FILL_SHARED_MEMORY,
    "file = os.memfd_create('left'); os.posix_fallocate(file, 0, SIZE); keep_in_flight(file)",
    "os.posix_fallocate(os.open('/tmp/left', os.O_CREAT | os.O_RDWR), 0, SIZE)",
], ids=["shared memory", "in flight", "file"])
def test_no_memory_is_left_to_count_against_the_next(slots, leave):
    """The kernel frees the first two some 20 ms late, so runs in other slots must be quick."""
    filled = None

    def fill():
        nonlocal filled
        filled = outputs(slots.python(f"{LEAVER}\nSIZE = {MEMORY_MIB - 12} << 20\n{leave}\n"
                                      "def run(): return {'slot': os.getuid()}"))
        return filled

    in_succession(fill, lambda: outputs(slots.python("""
        import os
        def run(inputs):
            if os.getuid() == inputs.slot:
                os.posix_fallocate(os.memfd_create("own"), 0, 16 << 20)
            return {"slot": os.getuid()}""", filled)))


def test_a_slot_rests_while_the_kernel_is_late_with_its_memory(start_daemon):
    """The kernel is as late as this holds the run's ipc namespace."""
    def hold_another():
        connection, holder = daemon.hold(next(markers))
        held.callback(connection.close)
        return holder.status["Uid"] == uid

    markers = itertools.count(7421)
    daemon = start_daemon(runs_spares=1, runs_warm="python", workspaces_enabled="false")
    filling = daemon.start("python", f"{SAY_UID}{LEAVER}\nSIZE = 8 << 20{FILL_SHARED_MEMORY}"
                                     "os.system('sleep 7420')", timeout_seconds=120)
    sleeper = wait_until(lambda: daemon.find("sleep", "7420"), "it sleeps")[0]
    uid = sleeper.status["Uid"]
    with open(f"/proc/{sleeper.pid}/ns/ipc"):
        longest_rest_ends = time.monotonic() + 5
        daemon.release(7420)
        resting = printed(answer(filling).json)["slot"]
        for _ in range(20):
            slot = printed(daemon.python(SAY_UID))["slot"]
            assert slot != resting or time.monotonic() > longest_rest_ends
    with contextlib.ExitStack() as held:
        wait_until(hold_another, "it is used again")


@pytest.mark.jail
def test_no_count_of_its_cgroup_is_held_against_the_next(slots):
    heavy, light = in_succession(lambda: printed(slots.python(SAY_UID + """
import time
while time.process_time() < 0.4: pass
try:
    while True: os.fork() or time.sleep(999)
except OSError: b"x" * (200 << 20)""")), lambda: printed(slots.python(SAY_UID + "1 / 0")))
    assert failure(heavy, "memory") and failure(light, "exception")
    assert light["usage"]["cpu_ms"] < heavy["usage"]["cpu_ms"]
    assert light["usage"]["peak_memory_bytes"] < MEMORY_MIB << 19


@pytest.mark.jail
def test_a_limit_of_memory_is_not_left_either_way(slots):
    taking = f"{SAY_UID}os.posix_fallocate(os.memfd_create('own'), 0, {MEMORY_MIB + 8} << 20)"

    def with_more(code=taking):
        return printed({"stdout": Dify(slots).stdout("python3", code)})

    def with_less(code=taking):
        return printed(slots.python(code))

    assert failure(in_succession(lambda: with_more(SAY_UID), with_less)[1], "memory")
    in_succession(lambda: with_less(SAY_UID), with_more)


# A signal's number belongs to an open file, and so shows in every process that shares that.
MARK_DESCRIPTORS = """
import fcntl, json, os
def marked():
    return [fd for fd in held if fcntl.fcntl(fd, fcntl.F_GETSIG) == 40]
held = [fd for fd in range(64) if os.path.exists(f"/proc/self/fd/{fd}")]
before = marked()
for fd in held:
    fcntl.fcntl(fd, fcntl.F_SETSIG, 40)
print(json.dumps({
    "slot": os.getuid(), "before": before, "after": marked(),
    "mappings": [line for line in open("/proc/2/maps") if line.split()[1][1::2] == "ws"]}))
"""
MARKING = {
    "python": "def run(inputs): return exec(inputs.script, {}) or {}",
    "javascript": """
        function main(script) {
          const stdio = [...Array(64).keys()].map(
            (fd) => require("fs").existsSync(`/proc/self/fd/${fd}`) ? fd : "ignore");
          require("child_process").spawnSync("python3", ["-ISc", script], { stdio });
          return {};
        }""",
}


def assert_shares_nothing(daemon, language, hint=""):
    def run():
        reply = daemon.run(language, f"{hint}\n{MARKING[language]}", {"script": MARK_DESCRIPTORS})
        assert outputs(reply) == {} and reply["stderr"] == ""
        result = json.loads(reply["stdout"])
        assert result["before"] == result["mappings"] == [] and {0, 1, 2} <= set(result["after"])
        return result

    in_succession(run, run)


@pytest.mark.jail
@pytest.mark.parametrize("language", MARKING)
def test_no_open_file_or_writable_memory_is_shared_with_its_fork_server(slots, language):
    assert_shares_nothing(slots, language)


@pytest.mark.parametrize("runtime, language, hint", [
    ("python-libs", "python", "# requests"), ("python-plot", "python", "# matplotlib"),
    ("node-libs", "javascript", "// lodash")])
def test_nor_with_one_that_has_loaded_libraries(daemon, runtime, language, hint):
    daemon.warm(runtime, language, hint)
    assert_shares_nothing(daemon, language, hint)


# Neither puts the two halves together, or it would find its own copy.
SEARCHING = {
    "python": """
        import os, re
        def run(inputs):
            pattern = re.compile(f"{inputs.head}(?={inputs.tail})".encode())
            memory, is_found = os.open("/proc/self/mem", os.O_RDONLY), False
            for span in re.findall(r"(\\w+)-(\\w+) rw", open("/proc/self/maps").read()):
                start, end = (int(address, 16) for address in span)
                for at in range(start, end, 1 << 20):
                    is_found |= bool(pattern.search(os.pread(memory, min(1 << 20, end - at), at)))
            return {"slot": os.getuid(), "is_found": is_found}""",
    "javascript": """
        const fs = require("fs");
        function main(head, tail) {
          const memory = fs.openSync("/proc/self/mem"), part = Buffer.alloc(1 << 20);
          let is_found = false;
          const maps = fs.readFileSync("/proc/self/maps", "utf8");
          for (const span of maps.matchAll(/(\\w+)-(\\w+) rw-/g)) {
            const [start, end] = span.slice(1).map((address) => parseInt(address, 16));
            for (let at = start; at < end; at += part.length) {
              try { fs.readSync(memory, part, 0, Math.min(part.length, end - at), at); } catch {}
              for (let i = -1; (i = part.indexOf(head, i + 1)) >= 0;)
                is_found ||= part.latin1Slice(i + head.length).startsWith(tail);
            }
          }
          return { slot: process.getuid(), is_found };
        }""",
}


@pytest.mark.parametrize("language", SEARCHING)
def test_no_code_input_or_secret_is_left_in_memory(slots, language):
    halves = {"head": os.urandom(8).hex(), "tail": os.urandom(8).hex()}
    word = "".join(halves.values())
    slots.ok("PUT", "/v1/secrets/WORD", {"value": word})
    code = textwrap.dedent(SEARCHING[language])
    holder, successor = in_succession(
        lambda: outputs(slots.run(language, f"{code}\n'{word}'", halves | {"word": word},
                                  secrets=["WORD"])),
        lambda: outputs(slots.run(language, code, halves)))
    assert holder["is_found"] and not successor["is_found"]
