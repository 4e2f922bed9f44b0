import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

import pytest

from archives import zipped
from harness import PATIENCE, SANDLOT, environment, sandlot, wait_until
from workspaces import OTHER_IMAGE, Workspace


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
    for synonym, script in ("bash", "echo 2"), ("SH", "echo 2"), ("node", "console.log(2)"):
        assert cli("exec", "shop/ann/own", "--language", synonym, script).stdout == "2\n"
    assert "python" in cli("exec", "shop/ann/own", "--language", "perl", "1", status=2).stderr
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


@pytest.mark.parametrize("operation", ["/stop", "/archive"])
def test_prune_keeps_the_image_that_a_workspace_is_pinned_to(two_images, start_daemon, operation):
    os.mkdir(f"{two_images['image_directory']}/{'b' * 16}")
    daemon = start_daemon(**two_images)
    workspace = Workspace(daemon, image=OTHER_IMAGE)
    workspace.post(operation)
    assert daemon.cli("image", "prune", **two_images) == f"removed {'b' * 16}\n"
    assert workspace.sh("ls -d /aaa*") == "/" + OTHER_IMAGE


def test_export_and_import_carry_a_workspace_over(cli, tmp_path):
    cli("exec", "shop/ann", "mkdir -p 空/dir; echo hi >a; chmod 750 a; ln -s a link; touch -d @9 a")
    assert cli("archive", "shop/ann").stdout.split()[1] == "archived"
    cli("export", "shop/ann", tmp_path / "ann.tar.zst")
    assert "archived" in cli("list").stdout
    assert cli("import", "shop/bob", tmp_path / "ann.tar.zst").stdout.startswith("5 entries")
    cli("export", "shop/bob", tmp_path / "bob.tar.zst")
    cli("import", "shop/cy", tmp_path / "bob.tar.zst", "--chat", "c")
    look = "cat link; stat -c '%a %Y' a; ls 空"
    assert cli("exec", "shop/cy", "--chat", "c", look).stdout == "hi\n750 9\ndir\n"


def test_import_takes_a_directory_or_a_zip_and_overwrites_nothing(cli, tmp_path):
    (tmp_path / "volume/报告").mkdir(parents=True)
    (tmp_path / "volume/报告/a.txt").write_text("first")
    (tmp_path / "volume/out").symlink_to("/etc/passwd")
    for _ in range(2):
        assert "0 got a number" in cli("import", "shop/ann", tmp_path / "volume").stdout
    (tmp_path / "a.zip").write_bytes(zipped({"报告\\a.txt": "second", "b": "b"}, "gbk"))
    assert "1 got a number" in cli("import", "shop/ann", tmp_path / "a.zip").stdout
    (tmp_path / "b.zip").write_bytes(zipped({"表.txt": "third"}, "cp932"))
    cli("import", "shop/ann", tmp_path / "b.zip", "--encoding", "cp932")
    look = "ls -A; readlink out; cat 报告/a.txt 报告/a-1.txt 表.txt"
    assert cli("exec", "shop/ann", look).stdout.split() == [
        "b", "out", "报告", "表.txt", "/etc/passwd", "firstsecondthird"]


@pytest.mark.parametrize("content, cause", [
    (b"text", "no directory, zip or export"),
    (zipped({"a": "a", "../b": "b"}), "../b"),
    (zipped({"a": "a", "b": "b" * 99})[:-30], "zip cannot be read"),
    (zipped({"a": "a", "b": ""}).replace(b"\x43\xbe\xb7\xe8", b"\0\0\0\1"), "CRC"),
], ids=["text", "outside", "cut", "damaged"])
def test_a_bad_import_adds_nothing(cli, tmp_path, content, cause):
    (tmp_path / "given").write_bytes(content)
    assert cause in cli("import", "shop/ann", tmp_path / "given", status=2).stderr
    wait_until(lambda: cli("exec", "shop/ann", "ls -A").stdout == "", "nothing is left")


def test_skill_publish_gives_a_directory_and_its_zip_one_version(settings, tmp_path):
    text = "---\nname: notes\ndescription: Takes notes\n---\n"
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/SKILL.md").write_text(text)
    (tmp_path / "notes.zip").write_bytes(zipped({"notes/SKILL.md": text}))
    (version,) = {sandlot("skill", "publish", tmp_path / name, **settings).stdout
                  for name in ("notes", "notes.zip")}
    assert re.fullmatch("notes@[0-9a-f]{12}\n", version)
    (tmp_path / "notes/SKILL.md").unlink()
    assert "no SKILL.md" in sandlot("skill", "publish", tmp_path / "notes", **settings).stderr
