"""Random concurrent requests, held against a model of the lifecycle."""

import os
import random
import time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from workspaces import OTHER_IMAGE, ROOT_KEY, Workspace, consolidate, held_by

# `stops` counts all that ends the calls that are under way. `is_outdated`: a use will upgrade it.
World = namedtuple("World", "id state text stops is_outdated")
Call = namedtuple("Call", "kind id argument status seen")
LIFECYCLE = ["ensure", "stop", "pause", "resume", "delete", "archive"]


def woken(world):
    return world._replace(state="running", stops=world.stops + world.is_outdated, is_outdated=False)


def after_lifecycle(world, call):
    """The world after a lifecycle call, or None if that call cannot have answered as it did."""
    if call.kind == "ensure":
        if call.status != 200 or (world.id not in (None, call.seen)):
            return None
        return woken(world)._replace(id=call.seen, text=world.text if world.id else "")
    if call.id != world.id:
        # Of two deletions at once, both may be told that it is done.
        return world if call.status == 404 or call.kind == "delete" else None
    state = {"stop": "archived" if world.state == "archived" else "stopped",
             "pause": "paused" if world.state == "running" else world.state,
             "resume": "running", "delete": "deleted", "archive": "archived"}[call.kind]
    if (call.status, call.seen) != (200, state):
        return None
    if state == "running":
        return woken(world)
    return world._replace(id=None if state == "deleted" else world.id, state=state,
                          stops=world.stops + (state != "paused"))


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
            after = woken(world)
            yield from explanations(after, rest, (*awake, (call, after.stops)), cut)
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


@pytest.mark.parametrize("seed", range(3))
def test_random_concurrent_operations_agree_with_a_model(two_images, start_daemon, seed):
    chance, client = random.Random(seed), start_daemon(runs_warm="python", **two_images)
    both_images = sorted(os.listdir(two_images["image_directory"]), key=OTHER_IMAGE.__eq__)
    worlds, known, ids = {World(None, "deleted", "", 0, False)}, "ws_none", set()
    with ThreadPoolExecutor(4) as pool:
        for turn in range(100):
            kinds = chance.choices([*LIFECYCLE, "write", "append", "read"],
                                   [3, 3, 3, 1, 1, 1, 2, 2, 4], k=chance.randint(1, 4))
            # A write that replaces the file would hide an append that is under way.
            kinds = [kind for kind in kinds if kind != "append" or "write" not in kinds]
            if chance.random() < 0.2 and not any(world.is_outdated for world in worlds):
                both_images.reverse()
                client.ok("PUT", "/v1/apps/a", {"image": both_images[0]})
                worlds = {world._replace(is_outdated=True) for world in worlds}
            futures = [pool.submit(perform, client, kind, known, f"{turn}.{i},",
                                   chance.choice([0, 0, 0.002, 0.02]))
                       for i, kind in enumerate(kinds)]
            calls = []
            while wait(futures, 0.3).not_done:
                if client.call("GET", f"/v1/workspaces/{known}").json.get("state") == "paused":
                    calls.append(perform(client, "resume", known, "", 0))  # It has frozen a call.
            calls += [future.result() for future in futures]
            listed = client.ok("GET", "/v1/workspaces")["workspaces"]
            (now,) = [(w["id"], w["state"]) for w in listed] or [(None, "deleted")]
            before, known = worlds, now[0] or known
            worlds = {after for world in before for after in explanations(world, tuple(calls))
                      if after[:2] == now and all(
                          after.is_outdated == (w["image"] != both_images[0]) for w in listed)}
            assert worlds, (turn, before, calls, now)
            ids.add(known)
    client.call("DELETE", f"/v1/workspaces/{known}")
    assert len(ids) > 3 and not any(map(held_by, ids))
    assert not [*client.directory.glob("data/workspaces/*"), *client.directory.glob("data/*/ws_*")]
    assert {"upgrade", "restore"} <= {e["operation"] for e in client.events("workspace_step")}


@pytest.mark.parametrize("seed", range(2))
def test_what_is_written_during_consolidations_ends_up_in_its_chat_once(start_daemon, seed):
    """The model is the set of acknowledged files, and of those whose call was cut off."""
    daemon = start_daemon(root_key=ROOT_KEY, runs_warm="python")

    def use(chat):
        chance, written, cut_off = random.Random(f"{seed}{chat}"), set(), set()
        for turn in range(25):
            name = f"{chat}-{turn // 5}"
            workspace = Workspace(daemon, user=chat[0], chat=name, scope="chat")
            status = workspace.file("PUT", str(turn), b"x", chat=name).status
            assert status in (200, 409)
            (written if status == 200 else cut_off).add(f"sessions/{name}/{turn}")
            assert workspace.call("POST", chance.choice(["/stop", "/archive", "/resume"])).status \
                in (200, 409)
        return written, cut_off

    with ThreadPoolExecutor(3) as pool:
        futures = [pool.submit(use, chat) for chat in ("a1", "a2", "b1")]
        while wait(futures, 0.3).not_done:
            assert consolidate(daemon, dry_run=False)["status"] == "done"
    assert consolidate(daemon, dry_run=False)["merged_before"] > 0
    written, cut_off = (set().union(*sets) for sets in zip(*(f.result() for f in futures)))
    found = {path for user in "ab"
             for path in Workspace(daemon, user=user).sh("find * -type f").split()}
    assert len(written) > 50 and written <= found <= written | cut_off
