"""The lifecycle under crashes and on a full host."""

import os
import signal

import pytest

from harness import PATIENCE, assert_refused, sandlot, wait_until
from workspaces import CUT_OFF, OTHER_IMAGE, ROOT_KEY, Workspace, consolidate, held_by

pytestmark = pytest.mark.long

# A kill when a step has been recorded, or when it has been taken; each kind of disk gets one.
SIDE = {"image": ".done", "directory": ""}


def steps_of(daemon):
    return sorted({f"{e['operation']}.{e['step']}" for e in daemon.events("workspace_step")})


def kill_during(daemon, action):
    launchers = daemon.process.descendants()
    with pytest.raises(CUT_OFF):
        action()
    assert daemon.popen.wait(PATIENCE) == -signal.SIGKILL
    ids = {event["id"] for event in daemon.events("workspace_step")}
    wait_until(lambda: not any(p.alive for p in launchers) and not any(map(held_by, ids)),
               "nothing of it is left")


def assert_recovered(daemon, point):
    """Each workspace has one disk or one archive, and there are no others."""
    def settled():
        listed = daemon.ok("GET", "/v1/workspaces")["workspaces"]
        return all(w["state"] in ("stopped", "archived", "merged") for w in listed) and listed

    listed, data = wait_until(settled, f"all has stopped after {point}"), daemon.directory / "data"
    disks = [name.split("_g")[0] for name in os.listdir(data / "workspaces")]
    assert sorted(disks) == sorted(w["id"] for w in listed if w["state"] == "stopped"), point
    assert {path.name for path in (data / "archives").rglob("*") if path.is_file()} == {
        w["archive"]["name"] for w in listed if w["state"] != "stopped"}, point
    return listed


def use_every_operation(workspace, files, user):
    """Notes each file once it has been acknowledged."""
    def note_files():
        for write in (lambda name: workspace.write(name, name.encode()),
                      lambda name: workspace.sh(f"printf {name} >{name}; cp {name} /root")):
            write(name := os.urandom(8).hex())
            files.append(name)
        workspace.exec("sleep 8301", background=True)

    note_files()
    other = Workspace(workspace.client, user=user)
    for operation in (lambda: workspace.ensure(environment={"USER": user}),
                      lambda: workspace.post("/pause"), lambda: workspace.post("/stop"),
                      lambda: workspace.client.ok("DELETE", other.url)):
        operation()
        note_files()
    workspace.post("/stop")


@pytest.mark.parametrize("disk", ["image", "directory"])
def test_a_kill_at_every_step_loses_nothing_and_leaks_nothing(start_daemon, disk):
    settings = {"workspaces_disk": disk, "runs_warm": "python"}
    daemon, files = start_daemon(**settings), []
    workspace = Workspace(daemon, startup_script="echo STARTED=yes >>$SANDLOT_ENV")
    assert workspace.held() == {"processes", "cgroups",
                                "loop devices" if disk == "image" else "mounts"}
    use_every_operation(workspace, files, "first")
    assert len(steps := steps_of(daemon)) == 13

    for point in [step + SIDE[disk] for step in steps]:
        daemon.stop()
        workspace.client = daemon = start_daemon(workspaces_crash_at=point, **settings)
        kill_during(daemon, lambda: use_every_operation(workspace, files, point))
        workspace.client = daemon = start_daemon(**settings)
        assert len(assert_recovered(daemon, point)) == (2 if point.startswith(
            ("create", "configure", "pause", "resume", "stop")) else 1), point
        assert workspace.sh(f"cat {' '.join(files)}; echo $STARTED") == "".join(files) + "yes"
        assert workspace.sh("cat /root/*") == "".join(sorted(files[1::2]))
        with Workspace(daemon, user=point) as retried:
            assert retried.sh("echo works") == "works"
        workspace.post("/stop")


@pytest.mark.parametrize("disk", ["image", "directory"])
def test_nor_does_one_while_it_archives_restores_upgrades_or_merges(
        two_images, start_daemon, tmp_path, disk):
    settings = two_images | {"workspaces_disk": disk, "runs_warm": "python", "root_key": ROOT_KEY}
    daemon, content = start_daemon(**settings), os.urandom(3 << 20)
    workspace = Workspace(daemon)
    workspace.write("a", content)
    both_images = [workspace.record["image"], OTHER_IMAGE]

    def upgrade():
        both_images.reverse()
        assert workspace.ensure(image=both_images[0])["image"] == both_images[0]

    def add_chat():
        workspace.sh("rm -rf sessions")
        Workspace(daemon, **workspace.identity, scope="chat", chat=os.urandom(6).hex()).write(
            "b", content)

    actions = dict.fromkeys(["archive", "restore"], lambda: (
        workspace.post("/archive"), workspace.post("/resume")))
    actions |= dict.fromkeys(["absorb", "merge"], lambda: consolidate(daemon, dry_run=False))
    actions["upgrade"] = upgrade
    add_chat()
    for operation in "archive", "upgrade", "merge":
        actions[operation]()
    steps = [step for step in steps_of(daemon) if step.split(".")[0] in actions]
    streaming = [step for step in steps if step.endswith(("pack", "fill_draft", "absorb"))]
    assert (len(steps), len(streaming)) == (12, 5)
    # A second point is a kill while it recovers from the first.
    kills = [[step + SIDE[disk]] for step in steps]
    if disk == "image":
        kills += [[f"{step}.midway"] for step in streaming]
        kills += [["upgrade.try_draft.done", f"keep_disk.{step}.done"]
                  for step in ("halt", "remove_draft", "drop_archive")]
        kills += [["restore.fill_draft.midway", "keep_archive.remove_draft.done"]]

    for point, *later_points in kills:
        is_merge = point.startswith(("absorb", "merge"))
        if is_merge:
            add_chat()
        daemon.stop()
        workspace.client = daemon = start_daemon(workspaces_crash_at=point, **settings)
        kill_during(daemon, actions[point.split(".")[0]])
        for later in later_points:
            assert sandlot("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "data",
                           workspaces_crash_at=later, **settings).returncode == -signal.SIGKILL
        workspace.client = daemon = start_daemon(**settings)
        assert_recovered(daemon, point)
        assert consolidate(daemon, dry_run=False)["status"] == "done", point
        assert workspace.read("a") == content, point
        if is_merge:
            assert workspace.sh("find . -type f -printf '%f %s\\n' | sort").splitlines() == [
                f"{name} {len(content)}" for name in "ab"], point
        assert workspace.ensure(image=both_images[0])["image"] == both_images[0], point


def test_a_paused_workspace_goes_with_a_killed_launcher(start_daemon):
    daemon = start_daemon()
    workspace = Workspace(daemon)
    workspace.write("a", b"kept"), workspace.post("/pause")
    parent = workspace.agent().status["PPid"][0]
    os.kill(int(parent), signal.SIGKILL)
    assert daemon.popen.wait(PATIENCE) != 0
    wait_until(lambda: not workspace.held(), "nothing is left")
    workspace.client = start_daemon()
    assert workspace.read("a") == b"kept"


def test_a_host_that_is_low_on_disk_stops_only_what_grows(start_daemon):
    daemon = start_daemon()
    quiet, growing = Workspace(daemon), Workspace(daemon, limits={"disk_mib": 256})
    daemon.stop()
    quiet.client = growing.client = daemon = start_daemon(workspaces_reserve_mib=1 << 30)
    refusal = daemon.call("POST", "/v1/workspaces", {"app": "a", "user": "u"})
    assert_refused(refusal, 507, "storage_full", "workspaces.reserve_mib")
    quiet.write("a", b"a")
    growing.exec("while head -c 2M /dev/urandom >>big; do sync big; sleep 0.2; done",
                 background=True)
    assert "workspaces.reserve_mib" in growing.wait_for("stopped")["last_stop"]["message"]
    assert quiet.get()["state"] == "running" and growing.file("DELETE", "big").status == 200
