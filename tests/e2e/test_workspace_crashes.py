"""The lifecycle under crashes, a full host, and random concurrent requests."""

import os
import random
import signal
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from harness import PATIENCE, assert_refused, wait_until
from workspaces import CUT_OFF, Workspace, held_by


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
def test_a_kill_at_every_step_loses_nothing_and_leaks_nothing(start_daemon, tmp_path, disk):
    settings = {"workspaces_disk": disk, "runs_warm": "python"}
    disks = tmp_path / "data/workspaces"
    daemon, files = start_daemon(**settings), []
    workspace = Workspace(daemon, startup_script="echo STARTED=yes >>$SANDLOT_ENV")
    assert workspace.held() == {"processes", "cgroups",
                                "loop devices" if disk == "image" else "mounts"}
    use_every_operation(workspace, files, "first")
    steps = sorted({f"{e['operation']}.{e['step']}" for e in daemon.events("workspace_step")})
    assert len(steps) == 10

    for point in [step + side for step in steps for side in ("", ".done")]:
        daemon.stop()
        workspace.client = daemon = start_daemon(workspaces_crash_at=point, **settings)
        launchers = daemon.process.descendants()
        with pytest.raises(CUT_OFF):
            use_every_operation(workspace, files, point)
        assert daemon.popen.wait(PATIENCE) == -signal.SIGKILL
        ids = {event["id"] for event in daemon.events("workspace_step")}
        wait_until(lambda: not any(p.alive for p in launchers) and not any(map(held_by, ids)),
                   f"nothing is left after {point}")

        workspace.client = daemon = start_daemon(**settings)

        def settled():
            listed = daemon.ok("GET", "/v1/workspaces")["workspaces"]
            return all(w["state"] == "stopped" for w in listed) and {w["id"] for w in listed}

        assert wait_until(settled, f"all has stopped after {point}") == set(os.listdir(disks))
        assert len(os.listdir(disks)) == (2 if point.startswith(
            ("create", "configure", "pause", "resume", "stop")) else 1), point
        assert workspace.sh(f"cat {' '.join(files)}; echo $STARTED") == "".join(files) + "yes"
        assert workspace.sh("cat /root/*") == "".join(sorted(files[1::2]))
        with Workspace(daemon, user=point) as retried:
            assert retried.sh("echo works") == "works"
        workspace.post("/stop")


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


# The model. `stops` counts stops and deletions, which end the calls that are under way.
World = namedtuple("World", "id state text stops")
Call = namedtuple("Call", "kind id argument status seen")
LIFECYCLE = ["ensure", "stop", "pause", "resume", "delete"]


def after_lifecycle(world, call):
    """The world after a lifecycle call, or None if that call cannot have answered as it did."""
    if call.kind == "ensure":
        if call.status != 200 or (world.id not in (None, call.seen)):
            return None
        return World(call.seen, "running", world.text if world.id else "", world.stops)
    if call.id != world.id:
        # Of two deletions at once, both may be told that it is done.
        return world if call.status == 404 or call.kind == "delete" else None
    state = {"stop": "stopped", "resume": "running", "delete": "deleted",
             "pause": "stopped" if world.state == "stopped" else "paused"}[call.kind]
    if (call.status, call.seen) != (200, state):
        return None
    stops = world.stops + (state in ("stopped", "deleted"))
    return World(None if state == "deleted" else world.id, state, world.text, stops)


def explanations(world, waiting, awake=(), cut=()):
    """Every world that some order of the calls ends in. A use wakes it, and acts later."""
    if not waiting and not awake and all(stops < world.stops for stops in cut):
        yield world._replace(stops=0)
    for i, call in enumerate(waiting):
        rest = waiting[:i] + waiting[i + 1:]
        if call.kind in LIFECYCLE:
            if after := after_lifecycle(world, call):
                yield from explanations(after, rest, awake, cut)
        elif call.id != world.id:
            if call.status == 404:
                yield from explanations(world, rest, awake, cut)
        else:
            woken = world._replace(state="running")
            yield from explanations(woken, rest, (*awake, (call, world.stops)), cut)
    for i, (call, stops) in enumerate(awake):
        rest = awake[:i] + awake[i + 1:]
        text = {"write": call.argument, "append": world.text + call.argument}.get(call.kind)
        acted = world if text is None else world._replace(text=text)
        if call.status == 409:
            for outcome in {world, acted if stops == world.stops else world}:
                yield from explanations(outcome, waiting, rest, (*cut, stops))
        elif call.status == 200 and stops == world.stops and (text or call.seen == world.text):
            yield from explanations(acted, waiting, rest, cut)


def perform(client, kind, workspace_id, argument, delay):
    time.sleep(delay)
    url = f"/v1/workspaces/{workspace_id}"
    response = client.call(*{
        "ensure": ("POST", "/v1/workspaces", {"app": "a", "user": "u"}),
        "delete": ("DELETE", url),
        "write": ("PUT", f"{url}/files/text", argument),
        "append": ("POST", f"{url}/exec", {"command": f"printf {argument} >>text"}),
        "read": ("POST", f"{url}/exec", {"command": "cat text"}),
    }.get(kind, ("POST", f"{url}/{kind}")))
    member = {"ensure": "id", "read": "stdout"}.get(kind, "state")
    return Call(kind, workspace_id, argument, response.status, response.json.get(member))


@pytest.mark.parametrize("seed", range(4))
def test_random_concurrent_operations_agree_with_a_model(client, seed):
    chance = random.Random(seed)
    worlds, known, ids = {World(None, "deleted", "", 0)}, "ws_none", set()
    with ThreadPoolExecutor(4) as pool:
        for turn in range(120):
            kinds = chance.choices([*LIFECYCLE, "write", "append", "read"],
                                   [3, 3, 3, 1, 1, 2, 2, 4], k=chance.randint(1, 4))
            # A write that replaces the file would hide an append that is under way.
            kinds = [kind for kind in kinds if kind != "append" or "write" not in kinds]
            futures = [pool.submit(perform, client, kind, known, f"{turn}.{i},",
                                   chance.choice([0, 0, 0.002, 0.02]))
                       for i, kind in enumerate(kinds)]
            calls = []
            while wait(futures, 0.3).not_done:  # A call that a pause has frozen.
                calls.append(perform(client, "resume", known, "", 0))
            calls += [future.result() for future in futures]
            listed = client.ok("GET", "/v1/workspaces")["workspaces"]
            (now,) = [(w["id"], w["state"]) for w in listed] or [(None, "deleted")]
            before, known = worlds, now[0] or known
            worlds = {after for world in before for after in explanations(world, tuple(calls))
                      if after[:2] == now}
            assert worlds, (turn, before, calls, now)
            ids.add(known)
    client.call("DELETE", f"/v1/workspaces/{known}")
    folders = set(os.listdir(client.directory / "data/workspaces"))
    assert len(ids) > 5 and not ids & folders and not any(map(held_by, ids))
