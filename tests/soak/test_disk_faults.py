"""A disk that fills and is freed at random moments under load, and archives that are cut short."""

import contextlib
import functools
import os
import random
import re
import time
from collections import Counter

import pytest

from backups import LEAN, back_up
from harness import Daemon, assert_refused, sandlot, skip_unless, wait_until
from kept_work import STORING, run_once, upload, using
from mixed_runs import plain_python
from small_disk import small_disk_at
from soak import DISKS, SEED, going_on, report, size
from workspaces import DISK, HAS_LOOP_DEVICES, Workspace


class Load:
    """Work that may fail only while the disk may be full. That of `healing` may go on failing, but
    only until it has once worked."""

    def __init__(self, daemon, works, healing):
        self.daemon, self.works, self.healing = daemon, works, healing
        self.era = 0  # Odd while it may be full.
        self.last_success = dict.fromkeys(works, -1)
        self.checks, self.successes, self.refusals = [], Counter(), Counter()

    def attempt(self, work, draw):
        era = self.era
        try:
            check = work(self.daemon, draw.randrange(10 ** 12))
            # The repeat of a run whose reply could not be stored is refused.
            if work is not run_once or self.had_room_since(era):
                self.checks.append(check)
            self.last_success[work] = era
            self.successes[work] += 1
        except AssertionError as refusal:
            is_healing = work in self.healing and self.last_success[work] != era
            if self.had_room_since(era) and not is_healing:
                raise
            without_names = re.sub(r"/[\w/.-]+|[0-9a-f]{6,}", "", str(refusal).split("\n")[0])
            self.refusals[without_names[:200]] += 1
        time.sleep(0.02)

    def had_room_since(self, era):
        return era % 2 == 0 and era == self.era

    def all_works(self):
        return set(self.last_success.values()) == {self.era}


def come_and_go(daemon, n):
    with Workspace(daemon, app="brief") as workspace:
        workspace.sh("head -c 300K /dev/urandom >a")


@contextlib.contextmanager
def daemon_on_a_small_disk(directory, kind):
    skip_unless(HAS_LOOP_DEVICES, "no loop devices")
    with small_disk_at(directory / "data", 512, "ext4") as disk, Daemon(
            directory, under=disk.under, workspaces_disk=kind, workspaces_reserve_mib=0,
            **LEAN) as daemon:
        yield daemon, disk


def break_by_filling(workspace, disk):
    wait_until(lambda: disk.fill() or "Read-only" in workspace.file("PUT", "a", b"a").text,
               "the kernel has given up on it")


def test_an_image_that_turned_read_only_works_again_once_there_is_room(tmp_path):
    with daemon_on_a_small_disk(tmp_path, "image") as (daemon, disk):
        workspace = Workspace(daemon)
        workspace.write("kept", b"kept")
        break_by_filling(workspace, disk)
        disk.free()
        wait_until(lambda: workspace.file("PUT", "a", b"a").status == 200, "it can be written")
        assert workspace.read("kept") == b"kept"
        assert "became read-only" in workspace.get()["last_stop"]["message"]

        # These are only in its journal, which a start on a full disk cannot replay.
        for n in range(40):
            workspace.write(f"{n}/kept", b"kept")
        break_by_filling(workspace, disk)
        workspace.call("POST", "/stop")
        disk.fill()
        os.truncate(disk.path / "filler", os.path.getsize(disk.path / "filler") - (64 << 10))
        workspace.file("GET", "kept")
        disk.free()
        wait_until(lambda: workspace.file("PUT", "a", b"a").status == 200, "it can be written")
        assert workspace.sh("cat */kept") == "kept" * 40


@pytest.mark.parametrize("kind", DISKS)
def test_a_disk_that_fills_now_and_then_loses_nothing_and_needs_nobody(tmp_path, kind):
    draw = random.Random(SEED)
    with daemon_on_a_small_disk(tmp_path, kind) as (daemon, disk):
        uses = [using(Workspace(daemon)) for _ in range(2)]
        load = Load(daemon, [*STORING, come_and_go, *uses], healing=uses if kind == "image" else [])
        with going_on(*(functools.partial(load.attempt, work) for work in load.works),
                      lambda _: plain_python(daemon, 1) or time.sleep(0.02)) as failed:
            for fills in range(size(2, 50) + 1):
                wait_until(lambda: load.all_works() or failed.is_set(), "all works")
                if failed.wait(draw.random() / 4) or fills == size(2, 50):
                    break
                load.era += 1
                for _ in range(draw.randrange(1, 10)):  # What is freed meanwhile is taken too.
                    disk.fill(), failed.wait(0.1)
                disk.free()
                load.era += 1
        assert [check for check in load.checks if check and not check(daemon)] == []
        for record in daemon.ok("GET", "/v1/workspaces?app=brief&limit=200")["workspaces"]:
            daemon.call("DELETE", f"/v1/workspaces/{record['id']}")
        wait_until(lambda: len(os.listdir(disk.path / "workspaces")) == 2, "no other disk is left")
        assert len([*disk.path.glob("files/file_*")]) == load.successes[upload]
        assert [*disk.path.glob("*/drafts/*"), *disk.path.glob("archives/*.zst")] == []
    report(fills=fills, acknowledged=len(load.checks),
           refusals="".join(f"\n  {count} {text}" for text, count in load.refusals.most_common()))


def lengths_short_of(whole, count):
    """Also near both ends, where the headers and checksums are."""
    draw = random.Random(SEED)
    return [draw.choice([draw.randrange(len(whole)), draw.randrange(200),
                         len(whole) - 1 - draw.randrange(200)]) for _ in range(count)]


def test_what_is_cut_short_anywhere_is_refused_whole(tmp_path):
    with Daemon(tmp_path, workspaces_disk=DISK, **LEAN) as daemon:
        archived, importing = Workspace(daemon), Workspace(daemon)
        archived.sh("""
            for n in {1..40}; do head -c $((n ** 3 * 9)) /dev/urandom >$n; done
            printf -- '---\\nname: notes\\ndescription: d\\n---\\n' >SKILL.md""")
        before = archived.sh("md5sum *")
        archived.post("/archive")
        (archive,) = archived.archives()
        whole = archive.read_bytes()
        for length in lengths_short_of(whole, cuts := size(3, 300)):
            archive.write_bytes(whole[:length])
            assert_refused(archived.file("GET", "1"), 500, "archive_damaged", archive.name)
            for response in (importing.call("POST", "/import", whole[:length]),
                             daemon.call("POST", "/v1/skills", whole[:length])):
                assert response.status == 400, (length, response.text)
        assert archived.wait_for("archived") and archived.disks() == []
        assert importing.sh("ls -A") == "" and daemon.blobs("archives") == [archive.name]
        assert os.listdir(tmp_path / "data/archives/drafts") == []
        archive.write_bytes(whole)
        assert archived.sh("md5sum *") == before and daemon.ok("POST", "/v1/skills", whole)
        back_up(daemon, backup := tmp_path / "backup")

    for length in sorted(lengths_short_of(backup.read_bytes(), cuts), reverse=True):
        os.truncate(backup, length)
        done = sandlot("restore", backup, "--data-dir", tmp_path / "new")
        assert done.returncode == 2 and re.search("cut short|is not a backup", done.stderr)
    assert not (tmp_path / "new").exists()
    report(cuts=cuts)
