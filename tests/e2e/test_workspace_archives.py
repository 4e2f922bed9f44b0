"""Archiving, restoring and upgrading."""

import contextlib
import io
import json
import os
import random
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from archives import tar, zstd
from harness import assert_refused, wait_until
from workspaces import AWKWARD_FILES, OTHER_IMAGE, SURVEY, Workspace


@pytest.mark.parametrize("disk", ["image", "directory"])
def test_an_archive_frees_the_disk_and_any_use_brings_everything_back(start_daemon, disk):
    workspace = Workspace(start_daemon(workspaces_disk=disk), startup_once=True,
                          startup_script="echo set up >/etc/ours")
    workspace.sh(AWKWARD_FILES)
    before = workspace.sh(SURVEY)
    workspace.exec("sleep 8401", background=True), workspace.post("/pause")
    for _ in range(2):
        record = workspace.post("/archive")
        assert record["state"] == "archived" and workspace.disks() == []
    (archive,) = workspace.archives()
    assert workspace.held() == set() and record["archive"]["size"] == archive.stat().st_size
    assert workspace.post("/stop")["state"] == workspace.post("/pause")["state"] == "archived"
    with ThreadPoolExecutor(5) as pool:
        assert set(pool.map(workspace.sh, [SURVEY] * 5)) == {before}
    assert workspace.sh("cat /etc/ours") == "set up"
    assert workspace.archives() == [] and len(workspace.disks()) == 1
    workspace.post("/archive"), workspace.call("DELETE", "")
    assert workspace.archives() == []


def test_a_full_disk_can_be_archived_and_restored(client):
    workspace = Workspace(client, limits={"disk_mib": 32, "memory_mib": 32, "processes": 8})
    workspace.exec("cat /dev/urandom >all")
    before = workspace.sh("md5sum all")
    workspace.ensure(limits={"disk_mib": 16}), workspace.post("/archive")
    assert workspace.sh("md5sum all") == before


@pytest.mark.store
def test_an_export_is_a_plain_tar_and_restores_nothing(workspace):
    workspace.write("a/b", b"content")
    for state in "running", "archived":
        with tarfile.open(fileobj=io.BytesIO(zstd(workspace.call("GET", "/export").bytes, "-d"))) \
                as export:
            assert json.load(export.extractfile("manifest.json")) == {"format": 1}
            assert export.extractfile("workspace/a/b").read() == b"content"
        assert workspace.get()["state"] == state
        workspace.post("/archive")


def ours(*entries, manifest=b'{"format":1}'):
    return zstd(tar(("manifest.json", manifest), ("workspace/first", b"1"), *entries))


@pytest.mark.parametrize("content, cause", [
    (ours(manifest=b'{"format":2}'), "newer"),
    (ours(("workspace/../../etc/x", b"")), ".."),
    (ours(("workspace/l", (tarfile.SYMTYPE, "/etc")), ("workspace/l/x", b"")), "l/x"),
    (ours(("workspace/x", (tarfile.LNKTYPE, "/etc/passwd"))), "/etc/passwd"),
    (ours(("workspace/x", random.Random(0).randbytes(1 << 20)))[:-2], "damaged"),
    (b"", "damaged"),
], ids=["newer", "dots", "through a link", "hard link", "cut", "empty"])
def test_a_bad_import_is_refused_whole(workspace, content, cause):
    refusal = workspace.call("POST", "/import", content)
    assert refusal.status == 400 and cause in refusal.json["error"]["message"], refusal.text
    assert workspace.sh("ls -A; ! ls /etc/x") == ""


@pytest.mark.parametrize("harm", [
    lambda whole: whole[:len(whole) // 2], lambda whole: whole[:-1], lambda whole: b"",
    lambda whole: whole[:9000] + bytes([whole[9000] ^ 1]) + whole[9001:],
    lambda whole: ours(), lambda whole: None,
], ids=["halved", "a byte short", "emptied", "a bit flipped", "another", "removed"])
def test_a_damaged_archive_is_named_and_never_becomes_an_empty_workspace(workspace, harm):
    workspace.write("a", content := os.urandom(3 << 20)), workspace.post("/archive")
    (archive,) = workspace.archives()
    damaged = harm(whole := archive.read_bytes())
    archive.unlink() if damaged is None else archive.write_bytes(damaged)
    for response in (workspace.file("GET", "a"),
                     workspace.client.call("POST", "/v1/workspaces", workspace.identity)):
        assert_refused(response, 500, "archive_damaged", archive.name)
    assert workspace.wait_for("archived") and workspace.disks() == []
    archive.write_bytes(whole)
    assert workspace.read("a") == content


def test_the_disk_stays_if_the_archive_cannot_be_stored(start_daemon, tmp_path):
    workspace = Workspace(start_daemon())
    workspace.write("a", b"kept")
    shutil.rmtree(tmp_path / "data/archives")
    assert workspace.call("POST", "/archive").status >= 500
    assert workspace.wait_for("stopped") and workspace.read("a") == b"kept"


@pytest.mark.store
def test_an_idle_workspace_is_archived_also_across_a_restart(start_daemon):
    daemon = start_daemon()
    old = Workspace(daemon)
    old.write("a", b"old"), old.post("/stop"), daemon.stop()
    old.client = daemon = start_daemon(workspaces_archive_seconds=0.5)
    running, idle = Workspace(daemon), Workspace(daemon, idle_seconds=0.2)
    assert old.wait_for("archived") and idle.wait_for("archived")
    assert running.get()["state"] == "running" and old.read("a") == b"old"
    listed = daemon.ok("GET", "/v1/workspaces?state=archived")["workspaces"]
    assert [w["id"] for w in listed] == [idle.id]


def status_of(daemon, of="apps/app"):
    status = daemon.ok("GET", f"/v1/{of}/upgrade")
    return status["status"], [status[name] for name in ("current", "pending", "failed")]


def test_a_new_image_is_taken_up_within_the_next_use(two_images, start_daemon):
    new, daemon = OTHER_IMAGE, start_daemon(**two_images)
    settings = {"startup_script": "echo run >>runs", "startup_once": True}
    daemon.ok("PUT", "/v1/apps/app", settings)
    running, stopped, archived = made = [Workspace(daemon) for _ in range(3)]
    for workspace in made:
        workspace.sh("echo mine >a; touch /etc/old")
    stopped.post("/stop"), archived.post("/archive")
    assert status_of(daemon) == ("current", [3, 0, 0])
    daemon.ok("PUT", "/v1/apps/app", settings | {"image": new})
    assert status_of(daemon) == ("pending", [1, 2, 0])
    look = f"cat a; wc -l <runs; ls -d /{new}; ! ls /etc/old"
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda w: w.sh(look), made * 2)) == {f"mine\n2\n/{new}"}
    assert status_of(daemon) == ("current", [3, 0, 0])
    assert running.get()["last_stop"]["reason"] == "upgrade"
    assert {(w.get()["image"], len(w.disks()), len(w.archives())) for w in made} == {(new, 1, 0)}

    daemon.ok("POST", "/v1/skills/notes/workspace")
    assert daemon.ok("POST", "/v1/skills/notes/workspace", {"image": new})["image"] == new
    assert status_of(daemon, "skills/notes") == ("current", [1, 0, 0])


@pytest.fixture
def mend_image(two_images):
    """The other image has no shell until this is called."""
    shell = f"{two_images['image_directory']}/{OTHER_IMAGE}/usr/bin/bash"
    os.rename(shell, shell + ".away")
    with contextlib.ExitStack() as stack:
        stack.callback(os.rename, shell + ".away", shell)
        yield stack.close


def test_a_failed_upgrade_leaves_the_old_one_usable(two_images, mend_image, start_daemon):
    broken, daemon = OTHER_IMAGE, start_daemon(**two_images)
    workspace = Workspace(daemon)
    workspace.sh("echo mine >a; echo installed >/etc/b")
    for image, cause in ("missing", 'no image "missing"'), (broken, "cannot run a command"):
        daemon.ok("PUT", "/v1/apps/app", {"image": image})
        assert [workspace.sh("cat a /etc/b") for _ in range(2)] == ["mine\ninstalled"] * 2
        assert cause in workspace.get()["upgrade_error"]
        assert status_of(daemon) == ("failed", [0, 0, 1])
    assert len(daemon.events("workspace_failed", operation="upgrade")) == 1
    wait_until(lambda: (len(workspace.disks()), workspace.archives()) == (1, []), "it is tidy")
    mend_image()
    assert workspace.post("/upgrade")["image"] == broken and workspace.read("a") == b"mine\n"
    assert status_of(daemon) == ("current", [1, 0, 0]) and "upgrade_error" not in workspace.get()
