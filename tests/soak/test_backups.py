"""Backups at random moments under load. Each must restore all that was acknowledged before it."""

import random
import shutil
import signal
import subprocess
import time

import pytest

from archives import zipped
from backups import LEAN, back_up, restored, stopped_while_copying
from harness import PATIENCE, Daemon, skip_unless, wait_until
from kept_work import STORING, using
from soak import DISKS, IS_LONG, SEED, going_on, report, size
from workspaces import DISK, HAS_LOOP_DEVICES, Workspace

# It never syncs, and `ball` is only ever under one of two names.
JUGGLER = """
    mkdir -p a z; touch a/ball
    for ((n = 0; ; n++)); do
      mv a/ball z; head -c 99K /dev/urandom >new; mv new $((n % 9)); mv z/ball a; sleep 0.01
    done"""


def come_and_go(daemon, n):
    file = daemon.upload("a", b"a")
    skill = zipped({"SKILL.md": f"---\nname: s{n}\ndescription: d\n---\n"})
    daemon.ok("POST", "/v1/skills", skill)
    with Workspace(daemon, app="brief") as workspace:
        workspace.post(("/stop", "/pause", "/archive")[n % 3])
    daemon.ok("DELETE", file["url"]), daemon.ok("DELETE", f"/v1/skills/s{n}")


def assert_whole(daemon):
    """Each record has its blob or its disk, and there are no others."""
    def settled():
        listed = daemon.ok("GET", "/v1/workspaces")["workspaces"]
        return all(w["state"] in ("stopped", "archived") for w in listed) and listed

    listed = wait_until(settled, "all has stopped")
    for record in listed:
        result = daemon.ok("POST", f"/v1/workspaces/{record['id']}/exec", {"command": "ls -R >&2"})
        assert result["exit_code"] == 0, result
    assert len(list((daemon.directory / "data/workspaces").iterdir())) == len(listed)
    for folder, table in ("files", "files"), ("archives", "skills"):
        assert len(daemon.blobs(folder)) == int(daemon.query(f"SELECT count(*) FROM {table}"))


@pytest.mark.parametrize("disk", DISKS)
def test_a_backup_under_load_restores_whole(tmp_path, disk):
    skip_unless(HAS_LOOP_DEVICES or disk == "directory", "no loop devices")
    draw, checks, backups = random.Random(SEED), [], []

    def step(work):
        return lambda draw: checks.append(work(daemon, draw.randrange(10 ** 12)))

    with Daemon(tmp_path, workspaces_disk=disk, **LEAN) as daemon:
        juggler = Workspace(daemon)
        juggler.exec(JUGGLER, background=True)
        wait_until(lambda: juggler.file("GET", "0").status == 200, "it has begun")
        works = [*STORING, come_and_go, using(Workspace(daemon)), using(Workspace(daemon))]
        with going_on(*map(step, works)) as failed:
            for number in range(size(1, 15)):
                before = len(checks)
                wait_until(lambda: len(checks) > before + 20 or failed.is_set(), "it works")
                failed.wait(draw.random() / 2)
                acknowledged, start = len(checks), time.monotonic()
                summary = back_up(daemon, tmp_path / f"backup-{number}")
                backups.append((checks[:acknowledged], summary, time.monotonic() - start))
        assert juggler.get()["last_stop"] is None

    for number, (acknowledged, _, _) in enumerate(backups):
        with restored(tmp_path / f"backup-{number}", tmp_path / "new") as juggler.client:
            assert_whole(juggler.client)
            assert [c for c in acknowledged if c and not c(juggler.client)] == []
            assert juggler.sh("ls */ball | wc -l; stat -c %s 0") == f"1\n{99 << 10}"
        for image in (tmp_path / "new/data").glob("workspaces/*/disk.ext4"):
            assert subprocess.run(["e2fsck", "-fn", image], capture_output=True).returncode == 0
        shutil.rmtree(tmp_path / "new"), (tmp_path / f"backup-{number}").unlink()
    report(backups=len(backups), found_again=sum(len(backup[0]) for backup in backups),
           longest_seconds=round(max(backup[2] for backup in backups), 2))


if IS_LONG:
    def test_a_backup_that_stalls_lets_go_and_then_tries_again(tmp_path):
        with Daemon(tmp_path, workspaces_disk=DISK, **LEAN) as daemon:
            workspace = Workspace(daemon)
            with stopped_while_copying(workspace, tmp_path / "backup") as backup:
                workspace.sh("head -c 24M /dev/urandom >large")  # That waits for half a minute.
                digest = workspace.sh("md5sum large")
                backup.send_signal(signal.SIGCONT)
                assert backup.wait(PATIENCE) == 0
        with restored(tmp_path / "backup", tmp_path / "new") as workspace.client:
            assert workspace.sh("md5sum large") == digest
