"""Backups of a daemon that is serving, and restoring them."""

import hashlib
import json
import os
import random
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from archives import zipped
from backups import (LEAN, back_up, freezer_of, restore, restored, stopped_when,
                     stopped_while_copying)
from harness import (PATIENCE, ROOT, SANDLOT, Daemon, Process, environment, outputs, sandlot,
                     skip_unless, wait_until)
from opensandbox import volume
from platforms import Lambda
from small_disk import small_disk_at
from workspaces import AWKWARD_FILES, DISK, HAS_LOOP_DEVICES, SURVEY, Workspace

SAMPLE = ROOT / "tests/e2e/formats/backup-1"
CHANGES_TO_THE_ROOT = """
    echo mine >note; chown 7:8 note; rm /etc/issue; rm -r /etc/apt; mkdir /etc/apt; touch /etc/apt/a
    python3 -c 'import os; os.setxattr("note", "user.tag", b"\\0x")'"""
LOOK_AT_THE_ROOT = """
    stat -c %u:%g note; cat note; ls /etc/apt; test -e /etc/issue || echo gone
    python3 -c 'import os; print(os.getxattr("note", "user.tag"))'"""
THE_CHANGED_ROOT = "7:8\nmine\na\ngone\nb'\\x00x'"


def run_in(daemon, sandbox, command):
    return daemon.ok("POST", f"/v1/workspaces/{sandbox}/exec", {"command": command})["stdout"]


def held_back(daemon):
    return [*(daemon.directory / "data").glob("*/removed")]


@pytest.mark.parametrize("disk", ["image", "directory"])
def test_all_is_restored_though_it_is_deleted_during_the_backup(start_daemon, tmp_path, sdk, disk):
    skip_unless(HAS_LOOP_DEVICES or disk == "directory", "no loop devices")
    daemon = start_daemon(workspaces_disk=disk, **LEAN)
    shop = daemon.project("shop")
    shop.ok("PUT", "/v1/secrets/TOKEN", {"value": "hush"})
    file = shop.upload("a", b"kept")
    shop.ok("POST", "/v1/skills", zipped({"SKILL.md": "---\nname: notes\ndescription: N\n---\n"}))
    Lambda(sdk, daemon).create("twice", {"index.py": "def handler(n, _): return 2 * n"})
    first, paused, stopped, archived, archiving = [Workspace(shop) for _ in range(5)]
    others = paused, stopped, archived, archiving
    first.sh(AWKWARD_FILES + "; rm big hard" + CHANGES_TO_THE_ROOT)
    for workspace in others:
        workspace.sh(f"echo {workspace.id} >id")
    paused.post("/pause"), stopped.post("/stop"), archived.post("/archive")
    sandboxes = [shop.ok("POST", "/v1/sandboxes", {
        "image": {"uri": "any"}, "volumes": [volume("shared", "/mnt")]})["id"] for _ in range(2)]
    for sandbox in sandboxes:
        run_in(shop, sandbox, "echo written >>/mnt/a")
    survey = SURVEY.replace("-mindepth 1", "-mindepth 1 ! -name large").replace("du -s", "# ")
    before = first.sh(survey)

    with stopped_while_copying(first, tmp_path / "backup") as backup:
        archiving.post("/archive")
        archived.write("later", b"")
        for workspace in first, stopped, archived:
            shop.ok("DELETE", workspace.url)
        assert shop.call("DELETE", f"/v1/sandboxes/{sandboxes[0]}").status == 204
        Workspace(shop, user="later")
        backup.send_signal(signal.SIGCONT)
        assert backup.wait(PATIENCE) == 0
    assert (tmp_path / "backup").stat().st_mode & 0o777 == 0o600
    assert paused.get()["state"] == "paused" and freezer_of(paused)()
    assert run_in(shop, sandboxes[1], "cat /mnt/a") == "written\n" * 2

    with restored(tmp_path / "backup", tmp_path / "new", workspaces_disk=disk) as new:
        assert Lambda(sdk, new).result("twice", 21) == 42
        new.key = shop.key
        reply = new.python("import os\ndef run(): return {'is': os.environ['TOKEN'] == 'hush'}",
                           secrets=["TOKEN"])
        assert outputs(reply) == {"is": True} and new.download(file) == b"kept"
        assert len(new.ok("GET", "/v1/workspaces")["workspaces"]) == 7
        for workspace in first, *others:
            workspace.client = new
        assert first.sh(survey) == before and first.sh(LOOK_AT_THE_ROOT) == THE_CHANGED_ROOT
        assert [workspace.sh("cat id") for workspace in others] == [w.id for w in others]
        assert run_in(new, sandboxes[0], "cat /mnt/a") == "written\n" * 2
        assert "name: notes" in Workspace(new, skills=["notes"]).sh("cat projects/*/SKILL.md")
        for name in "root-key", "vault-key":
            assert (tmp_path / "new/data" / name).read_text() == (
                tmp_path / "data" / name).read_text()
        assert {(tmp_path / "new/data" / name).stat().st_mode & 0o077 for name in (
            "archives", "files", "functions", "root-key", "sandlot.db", "vault-key",
            "workspaces")} == {0}


@pytest.mark.jail
def test_a_workspace_goes_on_running_and_is_restored_with_its_root(start_daemon, tmp_path):
    workspace = Workspace(daemon := start_daemon(workspaces_disk=DISK, **LEAN))
    workspace.sh(CHANGES_TO_THE_ROOT), workspace.exec("sleep 8501", background=True)
    # An ordinary user cannot change all of an image that root has built.
    sleeper, before = workspace.sleeper(8501), workspace.sh(LOOK_AT_THE_ROOT)
    assert back_up(daemon, tmp_path / "backup")["disks"] == 1
    assert workspace.sh("cat note") == "mine" and sleeper.alive
    with restored(tmp_path / "backup", tmp_path / "new", workspaces_disk=DISK) as workspace.client:
        assert workspace.sh(LOOK_AT_THE_ROOT) == before and before.startswith("7:8\nmine\n")


def test_a_killed_backup_thaws_all_and_leaves_nothing(start_daemon, tmp_path):
    daemon = start_daemon(workspaces_disk=DISK, files_expiry_seconds=0, variables_expiry_seconds=1,
                          **LEAN)
    running, deleted = Workspace(daemon), Workspace(daemon)
    (folder := tmp_path / "backups").mkdir()
    file = daemon.upload("a", b"a")
    with stopped_while_copying(running, folder / "backup") as backup:
        (folder / "backup").write_text("the last one")
        daemon.ok("DELETE", deleted.url), daemon.ok("DELETE", file["url"])
        assert len(held_back(daemon)) == 2
        backup.kill()
    assert running.sh("echo thawed") == "thawed"
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [
        ("backup", "the last one")]
    wait_until(lambda: not held_back(daemon), "what was deleted is gone")


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    """Of a daemon that has stopped. It has a workspace with a file of 8 MiB."""
    directory = tmp_path_factory.mktemp("source")
    with Daemon(directory, workspaces_disk="directory", **LEAN) as daemon:
        workspace = Workspace(daemon, user="ann")
        workspace.write("large", random.Random(0).randbytes(8 << 20))
        workspace.sh(CHANGES_TO_THE_ROOT)
    back_up(daemon, directory / "backup")
    return directory / "backup"


def test_an_ordinary_user_restores_and_backs_up_with_subordinate_ids(backup, tmp_path):
    skip_unless(os.geteuid() == 0, "becoming another user needs root")
    with tempfile.TemporaryDirectory() as home:
        shutil.copy(SANDLOT, home), shutil.copy(backup, f"{home}/first")
        subprocess.run(["unshare", "--mount", "sh", "-ec", """
            echo nobody:300000:65536 >ids; chown -R nobody .
            mount --bind ids /etc/subuid; mount --bind ids /etc/subgid
            for words in 'restore first' 'backup second'; do
              setpriv --reuid nobody --regid nogroup --clear-groups ./sandlot $words --data-dir data
            done"""], cwd=home, env=environment(), check=True, timeout=PATIENCE)
        (note,) = Path(home).glob("data/workspaces/*/disk/volume/note")
        assert (note.stat().st_uid, note.stat().st_gid) == (300006, 300007)
        with restored(f"{home}/second", tmp_path) as daemon:
            assert Workspace(daemon, user="ann").sh(LOOK_AT_THE_ROOT) == THE_CHANGED_ROOT


def with_checksum(content):
    return content + hashlib.sha256(content).hexdigest().encode() + b"\n"


@pytest.mark.parametrize("harm, cause", [
    (lambda whole: whole[:-1], "damaged or cut short"),
    (lambda whole: whole[:-65], "damaged or cut short"),
    (lambda whole: whole[:20], "damaged or cut short"),
    (lambda whole: whole + b"\n", "damaged or cut short"),
    (lambda whole: whole[:99999] + bytes([whole[99999] ^ 1]) + whole[100000:], "damaged"),
    (lambda whole: b"", "is not a backup"),
    (lambda whole: whole.replace(b"backup 1", b"backup 2", 1), "a newer Sandlot wrote"),
    (lambda whole: with_checksum(whole[:-65].replace(b"workspaces/ws_", b"workspaces/../", 1)),
     "it has the section"),
], ids=["a byte short", "no checksum", "a stump", "longer", "a bit flipped", "empty", "newer",
        "dots"])
def test_a_damaged_backup_is_refused_whole(backup, tmp_path, harm, cause):
    (tmp_path / "harmed").write_bytes(harm(backup.read_bytes()))
    assert cause in restore(tmp_path / "harmed", tmp_path, status=2)
    assert {path.name for path in tmp_path.rglob("*")} <= {"harmed", "data", "lock"}
    if "section" not in cause:
        assert cause in sandlot("restore", "--check", tmp_path / "harmed").stderr


def test_restoring_overwrites_nothing(backup, tmp_path):
    checked = sandlot("restore", "--check", backup, "--json", "--data-dir", tmp_path / "data")
    assert json.loads(checked.stdout)["disks"] == 1 and list(tmp_path.iterdir()) == []
    (tmp_path / "data").mkdir(), (tmp_path / "data/api-key").write_text("mine")
    assert "is not empty" in restore(backup, tmp_path, status=2)
    assert [(p.name, p.read_text()) for p in (tmp_path / "data").iterdir()] == [("api-key", "mine")]


def test_a_killed_restore_is_never_served_and_can_be_repeated(backup, tmp_path):
    data = tmp_path / "data"

    def is_midway(_):
        return (data / "restore-unfinished").exists() and any(data.glob("workspaces/*/disk/*"))

    with stopped_when(is_midway, "restore", backup, "--data-dir", data,
                      undo=lambda: shutil.rmtree(data)) as restoring:
        children = Process(restoring.pid).descendants()
    wait_until(lambda: not any(child.alive for child in children), "nothing of it runs")
    for command in ["serve", "--listen", "127.0.0.1:0"], ["key", "create"]:
        assert "has not finished" in sandlot(*command, "--data-dir", data).stderr
    with restored(backup, tmp_path) as daemon:
        assert Workspace(daemon, user="ann").read("large") == random.Random(0).randbytes(8 << 20)


def test_a_full_disk_leaves_no_part_of_a_backup_or_of_a_restore(backup, tmp_path):
    with small_disk_at(small := tmp_path / "small", 4) as disk:
        for arguments in (["backup", small / "backup", "--data-dir", backup.parent / "data"],
                          ["restore", backup, "--data-dir", small]):
            done = subprocess.run([*disk.under, SANDLOT, *arguments], env=environment(), text=True,
                                  capture_output=True, timeout=PATIENCE)
            assert done.returncode == 2 and "No space left" in done.stderr, done.stderr
            assert set(os.listdir(disk.path)) <= {"lock"}


def test_what_cannot_be_read_is_named_and_costs_nobody_else_their_backup(start_daemon, tmp_path):
    daemon = start_daemon(workspaces_disk="directory", **LEAN)
    too_deep, deep, lost = [Workspace(daemon) for _ in range(3)]
    too_deep.sh("mkdir -p $(printf 'd/%.0s' {1..1200})")
    deep.sh("mkdir -p $(printf 'beyond-PATH_MAX/%.0s' {1..300})")
    lost.post("/archive"), (archive := lost.archives()[0]).unlink()
    done = sandlot("backup", tmp_path / "backup", "--json", "--data-dir", tmp_path / "data")
    daemon.ok("DELETE", too_deep.url), daemon.ok("DELETE", deep.url)  # pytest could not.
    names = [f"archives/{archive.name}", f"workspaces/{too_deep.id}"]
    assert (done.returncode, [gap["name"] for gap in json.loads(done.stdout)["missing"]]) == (
        1, names), done.stderr
    said = restore(tmp_path / "backup", tmp_path / "new", status=1)
    assert all(f"The backup lacks {name}" in said for name in names)
    with Daemon(tmp_path / "new", **LEAN) as deep.client, deep:
        assert deep.sh("find b* | wc -l") == "300"


@pytest.mark.parametrize("file, settings, cause", [
    ("backup", {"database": "postgresql:///none"}, "PostgreSQL or S3"),
    ("backup", {"blobs": "s3://none"}, "PostgreSQL or S3"),
    ("backup", {}, "sandlot.db: No such file"),
    (".", {}, "needs a regular file"),
])
def test_what_is_no_case_for_a_backup_is_refused(tmp_path, file, settings, cause):
    done = sandlot("backup", tmp_path / file, "--data-dir", tmp_path / "data", **settings)
    assert done.returncode == 2 and cause in done.stderr and list(tmp_path.iterdir()) == []


def test_only_the_user_who_starts_the_daemon_takes_its_backup(tmp_path):
    skip_unless(os.geteuid() == 0, "giving a file away needs root")
    (tmp_path / "sandlot.db").touch(), os.chown(tmp_path / "sandlot.db", 7, 7)
    done = sandlot("backup", tmp_path / "backup", "--data-dir", tmp_path)
    assert done.returncode == 2 and "belongs to the user 7" in done.stderr
    assert os.listdir(tmp_path) == ["sandlot.db"]


def test_a_backup_of_the_first_format_opens_whole(tmp_path):
    skip_unless(HAS_LOOP_DEVICES, "no loop devices")
    with restored(SAMPLE, tmp_path, api_key=None, workspaces_archive_seconds=0) as daemon:
        daemon.key = (tmp_path / "data/api-key").read_text().strip()
        (file,) = daemon.ok("GET", "/v1/files")["files"]
        assert daemon.download(file) == b"abc"
        assert [secret["name"] for secret in daemon.ok("GET", "/v1/secrets")["secrets"]] == ["A"]
        for user in "image", "directory", "archived":
            assert Workspace(daemon, user=user).sh("stat -c %u:%g note; cat note") == "7:8\nmine"
