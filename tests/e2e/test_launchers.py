"""What the launchers do for a daemon that has been taken over. The tests speak on its sockets."""

import ctypes
import socket
import subprocess

import pytest

from daemon_parts import named, sockets_of
from harness import PATIENCE, outputs, sandlot, skip_unless
from workspaces import DISK

START_SERVER, MAKE_SLOT, LIMIT_SLOT, REMOVE_SLOT = range(4)
FIND_IMAGE, MAKE_DISK, BOOT, HALT, REMOVE_DISK = 0, 1, 2, 6, 7
TEXT, U64 = ctypes.c_char, ctypes.c_uint64


class RunRequest(ctypes.Structure):
    _fields_ = [("action", ctypes.c_uint8), ("number", ctypes.c_uint32), ("memory_mib", U64)]


class Mount(ctypes.Structure):
    _fields_ = [("disk", TEXT * 64), ("disk_mib", U64), ("host_path", TEXT * 256),
                ("sub_path", TEXT * 256), ("path", TEXT * 256), ("is_read_only", ctypes.c_bool)]


class WorkspaceRequest(ctypes.Structure):
    _fields_ = [("action", ctypes.c_uint8), ("id", TEXT * 64), ("image", TEXT * 160),
                ("memory_mib", U64), ("cpu_cores", ctypes.c_double), ("processes", U64),
                ("disk_mib", U64), ("slot", ctypes.c_uint32), ("mounts", Mount * 16)]


def text_in(message):
    return message.split(b"\0")[0].decode()


@pytest.fixture
def daemon(start_daemon, tmp_path):
    """With no spares, it asks nothing of the launchers by itself."""
    for name in "open", "fixed", "closed":
        (tmp_path / name).mkdir()
    return start_daemon(runs_spares=0, runs_fork="false", workspaces_disk=DISK,
                        workspaces_running=4,
                        workspaces_host_paths=f"{tmp_path}/open,{tmp_path}/fixed:ro")


@pytest.fixture
def launchers(daemon):
    """The daemon's sockets to that of runs and that of workspaces, in that order."""
    skip_unless(daemon.process.status["Uid"] != named(daemon, "sandlot-launch")[0].status["Uid"],
                "only root's launchers have more privilege than the daemon")
    rows = subprocess.check_output(["ss", "-xH"], text=True).splitlines()
    peers = {row[5]: row[7] for row in map(str.split, rows) if row[0] == "u_seq"}
    with sockets_of(daemon.process) as ours:
        found = []
        for launcher in named(daemon, "sandlot-launch"):
            with sockets_of(launcher) as theirs:
                found += [end for inode, end in ours.items() if peers.get(inode) in theirs]
        yield found


def test_that_of_runs_takes_only_numbers_that_it_knows(daemon, launchers):
    def ask(action, number):
        launchers[0].send(RunRequest(action, number, 64))
        return text_in(launchers[0].recv(2048))

    assert [ask(MAKE_SLOT, 99), ask(LIMIT_SLOT, 99), ask(REMOVE_SLOT, 99),
            ask(START_SERVER, 0)] == [""] * 4
    for action, number in [(MAKE_SLOT, 65536), (LIMIT_SLOT, 2 ** 32 - 1), (REMOVE_SLOT, 65536),
                           (START_SERVER, 99), (4, 0)]:
        assert ask(action, number) == f"the launcher has no slot or program {number}"
    assert outputs(daemon.python("def run(): return {}")) == {}


def test_that_of_workspaces_opens_no_path_and_gives_no_id_of_the_daemons_choosing(
        launchers, tmp_path):
    def ask(action, *mounts, **members):
        """Gives the refusal, or None."""
        request = WorkspaceRequest(action, **{"id": b"ws_a", "memory_mib": 64, "cpu_cores": 1,
                                              "processes": 64, "disk_mib": 64} | members)
        request.mounts[:len(mounts)] = mounts
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with ours, theirs:
            socket.send_fds(launchers[1], [bytes(request)], [theirs.fileno()])
            ours.settimeout(PATIENCE)
            reply = ours.recv(2048)
        if action == BOOT:
            assert ask(HALT) is None
        return None if reply[0] else text_in(reply[2:])

    def host(name, **members):
        return Mount(**{"host_path": bytes(tmp_path / name), "path": b"/mnt"} | members)

    (tmp_path / "open/link").symlink_to(tmp_path / "closed")
    assert ask(MAKE_DISK) is None
    assert ask(BOOT, host("open"), host("fixed", path=b"/srv", is_read_only=True), slot=3) is None

    for name in b"", b"..", b"../../closed", bytes(tmp_path / "closed")[-63:], b"a" * 64:
        for action in MAKE_DISK, REMOVE_DISK:
            assert "no such workspace" in ask(action, id=name)
    assert "no such slot" in ask(BOOT, slot=4)
    for image in b"/", b"..", b"../" * 5 + b"a", sandlot("image", "build").stdout.strip().encode():
        assert "no image" in ask(FIND_IMAGE, image=image) and "no image" in ask(BOOT, image=image)
    for mount, cause in [(host("closed"), "not within"), (host("open/../closed"), '".."'),
                         (host("open", sub_path=b"../closed"), '".."'),
                         (host("open/link"), "no link"), (host("fixed"), "read-only"),
                         (host("open", path=b"/proc/a"), "nothing can be mounted"),
                         (Mount(disk=b"../../closed", path=b"/mnt"), "no such workspace")]:
        assert cause in ask(BOOT, mount)
    assert list((tmp_path / "closed").iterdir()) == []
    assert ask(REMOVE_DISK) is None


@pytest.mark.parametrize("which", [0, 1], ids=["runs", "workspaces"])
def test_a_message_of_another_shape_ends_the_launcher_and_the_daemon(daemon, launchers, which):
    launchers[which].send(b"/bin/sh\0-c\0true\0\0")
    launchers[1 - which].close()  # Or the other would wait for us.
    assert daemon.popen.wait(PATIENCE) != 0 and "launcher" in daemon.log_path.read_text()
