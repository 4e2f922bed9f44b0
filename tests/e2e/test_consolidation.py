"""Merging chats' workspaces into their users'."""

import hashlib
import json
import os
import shutil

import pytest

from harness import assert_refused, sandlot
from workspaces import ROOT_KEY, Workspace, consolidate


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(root_key=ROOT_KEY)


def chat(client, user, name, script=""):
    workspace = Workspace(client, user=user, chat=name, scope="chat")
    workspace.sh(f"echo '{name}' >note; {script}")
    return workspace


def states(daemon):
    return {w["id"]: w["state"] for w in daemon.ok("GET", "/v1/workspaces")["workspaces"]}


def counts(report):
    return report["status"], [report[name] for name in ("merged", "pending", "blocked", "failed")]


def test_only_the_root_key_may_and_it_may_nothing_else(daemon):
    for client in daemon, daemon.project():
        assert_refused(client.call("POST", "/v1/admin/consolidate"), 403, "forbidden", "root key")
    assert daemon.call("GET", "/v1/workspaces", Authorization=f"Bearer {ROOT_KEY}").status == 401


@pytest.mark.store
def test_each_chat_gets_its_directory_and_skills_are_shared(daemon):
    skill = "mkdir -p projects/pdf projects/code; echo pdf >projects/pdf/SKILL.md"
    one, two = chat(daemon, "ann", "c1", skill), chat(daemon, "ann", "a/b", skill)
    bobs, elsewhere = chat(daemon, "bob", "c1"), chat(daemon.project(), "ann", "c1")
    anns = Workspace(daemon, user="ann")
    anns.write("note", b"newer", chat="c1"), two.post("/archive")
    before = states(daemon)
    plan = consolidate(daemon)
    assert (plan["status"], plan["sources"], plan["targets"]) == ("planned", 4, 3)
    assert states(daemon) == before and one.archives() == []

    assert counts(consolidate(daemon, dry_run=False, project="default")) == ("done", [3, 0, 0, 0])
    after = states(daemon)
    (new,) = after.keys() - before.keys()
    assert after == dict.fromkeys(before, "merged") | {anns.id: "stopped", new: "stopped"}
    assert elsewhere.get()["state"] == "running" and bobs.get()["merged_into"] == new
    assert anns.sh("grep -r . * | sort").split() == [
        "projects/pdf/SKILL.md:pdf", "sessions/a%2Fb/note:a/b", "sessions/c1/note-1:c1",
        "sessions/c1/note:newer"]
    assert anns.sh("ls projects", chat="a/b") == "code"
    assert [(len(w.archives()), w.disks()) for w in (one, two, bobs)] == [(1, [])] * 3
    assert hashlib.sha256(one.call("GET", "/export").bytes).hexdigest() == one.get()["archive"][
        "sha256"]

    assert_refused(one.file("GET", "note"), 409, "conflict", anns.id)
    again = Workspace(daemon, **bobs.identity)
    assert (again.id, again.record["directory"]) == (new, "/workspace/sessions/c1")
    assert again.read("note", chat="c1") == b"c1\n"
    retry = consolidate(daemon, dry_run=False, project="default")
    assert counts(retry) == ("done", [0, 0, 0, 0]) and retry["merged_before"] == 3


def test_nothing_is_installed_if_any_archive_fails(daemon):
    good, bad = chat(daemon, "ann", "good"), chat(daemon, "bob", "bad")
    bad.post("/archive")
    (archive,) = bad.archives()
    archive.write_bytes((whole := archive.read_bytes())[:-9])
    report = consolidate(daemon, dry_run=False)
    assert counts(report) == ("failed", [0, 0, 1, 1])
    assert [(f["id"], f["phase"], f["kind"]) for f in report["failures"]] == [
        (bad.id, "archive", "archive_damaged")]
    assert states(daemon) == {good.id: "archived", bad.id: "archived"}
    assert good.read("note") == b"good\n"
    archive.write_bytes(whole)
    assert counts(consolidate(daemon, dry_run=False)) == ("done", [2, 0, 0, 0])


def test_orphans_are_set_aside_and_a_lost_disk_blocks_it(daemon, tmp_path):
    kept, lost = chat(daemon, "ann", "kept"), chat(daemon, "ann", "lost")
    lost.post("/stop")
    disks, orphan = tmp_path / "data/workspaces", "ws_" + "0" * (len(lost.id) - 3)
    shutil.move(disks / lost.id, disks / orphan)
    (tmp_path / "data/archives/stray.tar.zst").write_text("stray")
    assert counts(consolidate(daemon)) == ("blocked", [0, 3, 2, 0]) and (disks / orphan).exists()
    report = consolidate(daemon, dry_run=False)
    assert counts(report) == ("blocked", [0, 1, 2, 0]) and report["tidied"] == 2
    assert report["failures"][0]["id"] == lost.id and kept.get()["state"] == "running"
    assert os.listdir(tmp_path / "data/archives/orphans") == ["stray.tar.zst"]
    shutil.move(disks / "orphans" / orphan, disks / lost.id)
    assert counts(consolidate(daemon, dry_run=False)) == ("done", [2, 0, 0, 0])


def test_a_chat_that_does_not_fit_stays_whole_until_there_is_room(daemon):
    target = Workspace(daemon, user="ann", limits={"disk_mib": 16})
    chat(daemon, "ann", "big", "head -c 20M /dev/urandom >big"), chat(daemon, "ann", "small")
    report = consolidate(daemon, dry_run=False)
    assert counts(report) == ("failed", [1, 0, 0, 1])
    assert "disk_mib" in report["failures"][0]["message"]
    assert target.sh("find . -type f") == "./sessions/small/note"
    target.ensure(limits={"disk_mib": 64})
    assert counts(consolidate(daemon, dry_run=False)) == ("done", [1, 0, 0, 0])
    assert len(target.read("big", chat="big")) == 20 << 20


def test_the_command_finds_the_root_key_and_shows_progress(start_daemon, tmp_path):
    daemon = start_daemon()
    source = chat(daemon, "ann", "c")
    command = ["workspace", "--url", f"http://127.0.0.1:{daemon.port}", "consolidate",
               "--data-dir", tmp_path / "data"]
    assert json.loads(sandlot(*command).stdout)["status"] == "planned"
    done = sandlot(*command, "--apply")
    assert (done.returncode, done.stderr) == (0, "archive: 1 of 1\nmerge: 1 of 1\n")
    assert source.get()["state"] == "merged"
