import fcntl
import os
import pty
import struct
import subprocess
import termios

import pytest

from harness import PATIENCE, SANDLOT, environment, sandlot
from workspaces import Workspace


@pytest.fixture
def settings(client):
    return {"url": f"http://127.0.0.1:{client.port}", "api_key": client.key}


@pytest.fixture
def cli(settings):
    def run(*arguments, status=0, **options):
        done = sandlot("workspace", *arguments, **settings | options)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_exec_list_stop_and_rm(cli):
    done = cli("exec", "shop/ann", "-i", "--chat", "c", "cat; pwd; echo no >&2; exit 3",
               stdin="输入\n", status=3)
    assert (done.stdout, done.stderr) == ("输入\n/workspace/sessions/c\n", "no\n")
    words = ["-n", "a  b", "$HOME", "[1,2]", "", "it's"]
    assert cli("exec", "shop/ann", "--", "printf", "%s|", *words).stdout == "|".join(words) + "|"
    assert cli("exec", "shop/ann", "[ -d /tmp ]").stdout == ""
    assert cli("exec", "shop/ann/own", "--language", "python", "print(1)").stdout == "1\n"
    assert "more than" in cli("exec", "shop/ann", "--timeout=.1", "sleep 9", status=124).stderr

    shared, state = cli("stop", "shop/ann").stdout.split()
    rows = [line.split()[:-1] for line in cli("list", "--app", "shop").stdout.splitlines()[1:]]
    assert state == "stopped" and rows[1] == [shared, "shop", "ann", "-", state, "(requested)"]
    assert rows[0][1:] == ["shop", "ann", "own", "running"]
    cli("rm", shared, "shop/ann/own")
    assert len(cli("list").stdout.splitlines()) == 1
    assert "no workspace" in cli("rm", "shop/ann", status=2).stderr
    assert "key is wrong" in cli("list", api_key="wrong", status=2).stderr


def test_cp_takes_files_and_directories_both_ways(cli, tmp_path):
    (tmp_path / "tree/空 dir").mkdir(parents=True)
    (tmp_path / "tree/a:b?.sh").write_bytes(content := b"echo ran; exit\n\xff")
    (tmp_path / "tree/a:b?.sh").chmod(0o755)
    (tmp_path / "tree/link").symlink_to("/etc/passwd")
    assert "left out" in cli("cp", tmp_path / "tree", "shop/ann:").stderr
    assert cli("exec", "shop/ann", "tree/*.sh; ln -s /etc tree/out").stdout == "ran\n"
    cli("cp", "shop/ann:/workspace/tree", tmp_path / "back")
    assert sorted(os.listdir(tmp_path / "back")) == ["a:b?.sh", "空 dir"]
    assert os.access(tmp_path / "back/a:b?.sh", os.X_OK)
    cli("cp", tmp_path / "back/a:b?.sh", "shop/ann:new/name", "--chat", "c")
    cli("cp", "shop/ann:sessions/c/new/name", tmp_path)
    assert "No such file" in cli("cp", "shop/ann:nothing", tmp_path / "name", status=2).stderr
    assert (tmp_path / "name").read_bytes() == content


def test_shell_is_a_terminal(cli, settings):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 33, 77, 0, 0))
    modes = termios.tcgetattr(theirs)
    with subprocess.Popen([SANDLOT, "workspace", "shell", "shop/ann"], stdin=theirs, stdout=theirs,
                          env=environment(**settings)) as shell:
        os.write(ours, b"stty size\n")
        seen = b""
        while b"33 77" not in seen:
            seen += os.read(ours, 4096)
        os.write(ours, b"exit 4\n")
        assert shell.wait(PATIENCE) == 4 and termios.tcgetattr(theirs) == modes
    os.close(ours), os.close(theirs)
    assert "42" in cli("shell", "shop/ann", stdin="echo $((6 * 7))\n").stdout
    assert "no workspace" in cli("shell", "ws_1", status=2).stderr


def test_prune_keeps_the_image_that_a_workspace_is_pinned_to(images, start_daemon, tmp_path):
    (default,) = os.scandir(images["image_directory"])
    for name in "a" * 16, "b" * 16:
        copy = f"{images['image_directory']}/{name}"
        subprocess.run(["cp", "--archive", "--link", default, copy], check=True)
        os.mkdir(f"{copy}/{name}")
    daemon = start_daemon(**images)
    workspace = Workspace(daemon, image="a" * 16)
    workspace.ensure(image="b" * 16), workspace.post("/stop")
    assert daemon.cli("image", "prune", **images) == f"removed {'b' * 16}\n"
    assert workspace.sh("ls -d /aaa*") == "/" + "a" * 16
