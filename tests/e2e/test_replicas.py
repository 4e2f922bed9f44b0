"""Daemons that share PostgreSQL and S3. Their workspaces are on Docker, which is quickest."""

import contextlib
import copy
import hashlib
import os
import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import (Daemon, answer, assert_refused, events, failure, fields, outputs, sandlot,
                     shared_store, sleeper, wait_until)
from workspaces import ROOT_KEY, Workspace, consolidate

pytestmark = pytest.mark.docker

SETTINGS = {"runs_backend": "native", "runs_warm": "python", "workspaces_backend": "docker",
            "root_key": ROOT_KEY, "replicas_lease_seconds": 4}


@contextlib.contextmanager
def replicas_in(directory):
    with contextlib.ExitStack() as stack:
        def start(name, **settings):
            (directory / name).mkdir(exist_ok=True)
            return stack.enter_context(
                Daemon(directory / name, **SETTINGS | shared_store(directory) | settings))

        yield start


@pytest.fixture
def start(tmp_path):
    with replicas_in(tmp_path) as starter:
        yield starter


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with replicas_in(tmp_path_factory.mktemp("pair")) as starter:
        yield [starter(name, replicas_lease_seconds=60) for name in "ab"]


def through(daemon, workspace):
    seen = copy.copy(workspace)
    seen.client = daemon
    return seen


def test_files_variables_secrets_and_history_are_the_same_on_each(pair):
    one, two = pair
    one.cli("secret", "set", "WORD", stdin="hush")
    reply = two.python(
        "import os\ndef run(i):\n open('out', 'w').write(open(i.a).read() + open(i.b).read())\n"
        " return {'size': len(os.environ['WORD']), 'out': 'out'}",
        {"a": one.upload("a", b"1"), "b": one.upload("b", b"23")}, secrets=["WORD"],
        input_fields=fields(a="file", b="file"), output_fields=fields(size="integer", out="file"),
        execution_id="e", node_id="n")
    assert outputs(one.ok("GET", f"/v1/runs/{reply['id']}")) == outputs(reply)
    assert one.download(one.ok("GET", "/v1/executions/e/variables/code-n.out")) == b"123"
    newest = two.python("def run(): return {}")["id"]
    assert one.ok("GET", "/v1/runs?limit=1")["runs"][0]["id"] == newest
    assert one.project().call("GET", f"/v1/runs/{newest}").status == 404


def test_a_run_on_one_is_listed_followed_and_cancelled_on_the_other(pair):
    one, two = pair
    url = one.submit("print('begun', flush=True)\n" + sleeper(9201))
    wait_until(lambda: two.ok("GET", url).get("stdout") == "begun\n", "it has printed")
    assert [r["id"] for r in two.ok("GET", "/v1/runs?status=running")["runs"]] == [url[9:]]
    assert two.project().call("POST", f"{url}/cancel").status == 404
    stream = events(two.send(None, "GET", f"{url}/events").getresponse())
    assert next(stream) == ("stdout", {"text": "begun\n"})
    record = two.ok("POST", f"{url}/cancel")
    assert failure(record, "cancelled") and list(stream) == [("result", record)]


def test_a_request_with_an_idempotency_key_runs_once_among_them(pair):
    request = {"language": "python", "code": "import os, time\ntime.sleep(0.5)\n"
                                             "def run(): return {'n': os.urandom(8).hex()}"}
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda d: d.ok("POST", "/v1/runs", request, Idempotency_Key="k"),
                           pair * 3)
    assert len({outputs(reply)["n"] for reply in replies}) == 1


def test_a_workspace_is_made_once_and_used_through_either(pair):
    with ThreadPoolExecutor(8) as pool:
        one, two, *rest = pool.map(
            lambda d: Workspace(d, user="u", startup_script="echo run >>runs"), pair * 4)
    assert len({w.id for w in (one, two, *rest)}) == 1 and one.read("runs") == b"run\n"
    for first, second in (one, two), (two, one):
        first.write("big", content := os.urandom(20 << 20))
        assert second.read("big") == content
        second.write("big", content[::-1])
        assert first.sh("md5sum <big").startswith(hashlib.md5(content[::-1]).hexdigest())
        assert_refused(second.file("GET", "none"), 404, "not_found", "No such file")
        with second.events("/exec", {"command": "echo hi", "stream": True}) as stream:
            assert [name for name, _ in stream] == ["start", "stdout", "result"]
        link = first.post("/previews", path="runs")["url"].split("/", 3)[3]
        port = second.client.events("listening")[0]["previews"]
        assert urllib.request.urlopen(f"http://{port}/{link}").read().startswith(b"run\n")
        assert second.get("/usage")["memory_bytes"] > 0
        assert second.post("/pause")["state"] == first.get()["state"] == "paused"
        assert second.post("/archive")["state"] == "archived" and len(first.archives()) == 1
        assert second.sh("wc -c <big") == str(len(content))
    assert one.call("DELETE", "").json["state"] == "deleted" and two.call("GET", "").status == 404


def test_consolidation_reaches_the_workspaces_of_both(pair):
    for daemon, chat in zip(pair, "ab"):
        Workspace(daemon, "merged", "u", scope="chat", chat=chat).write("f", chat.encode())
    shared = Workspace(pair[1], "merged", "u")
    assert consolidate(pair[0], dry_run=False, app="merged")["merged"] == 2
    assert shared.sh("cat sessions/*/f") == "ab"


def test_several_refuse_native_workspaces_and_any_disagreement(start, tmp_path):
    one = start("a", workspaces_backend="native")
    workspace = Workspace(one)
    workspace.write("a", b"kept"), workspace.post("/stop")
    two = start("b", workspaces_backend="native")
    wait_until(lambda: not one.ok("GET", "/v1/capabilities")["workspaces"]["available"], "it knows")
    for refusal in (through(two, workspace).file("GET", "a"),
                    one.call("POST", "/v1/workspaces", {"app": "a", "user": "u"})):
        assert_refused(refusal, 503, "workspaces_unavailable", "several replicas")
    for other in {"blobs": None}, {"blobs": "s3://bucket/other"}, {"vault_key": "k" * 32}:
        done = sandlot("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "c",
                       **SETTINGS | one.store | other)
        assert done.returncode == 2 and "all need the same" in done.stderr
    two.stop()
    wait_until(lambda: workspace.file("GET", "a").text == "kept", "it is alone again")


def test_a_stalled_replica_is_replaced_and_harms_nothing_when_it_wakes(start):
    one, two = start("a"), start("b")
    workspace = Workspace(one)
    workspace.sh("head -c 40M /dev/urandom >big; echo 1 >note")
    taken_over, url = through(two, workspace), one.submit(sleeper(9202))
    archiving = one.send(None, path=f"{workspace.url}/archive")
    wait_until(lambda: one.events("workspace_step", step="pack"), "it is packing")
    os.kill(one.popen.pid, signal.SIGSTOP)
    try:
        assert_refused(taken_over.file("GET", "note"), 503, "unavailable", "replica")
        wait_until(lambda: taken_over.file("PUT", "note", b"2").status == 200, "it is taken over")
        assert failure(two.result(url), "interrupted")
    finally:
        os.kill(one.popen.pid, signal.SIGCONT)
    assert answer(archiving).status in (502, 503)
    wait_until(lambda: one.events("replica_expelled"), "it knows")
    one.release(9202)
    assert not one.events("workspace_step", step="remove_disk")
    assert workspace.sh("cat note; wc -c <big") == f"2{40 << 20}"


def test_a_write_under_a_lost_lease_is_refused(start):
    one = start("a", replicas_lease_seconds=3600)
    workspace = Workspace(one)
    workspace.write("a", b"kept")
    one.query("INSERT INTO replicas VALUES ('other', '127.0.0.1 1', '', '', 9e18);"
              "UPDATE workspaces SET holder = 'other'")
    assert_refused(workspace.call("DELETE", ""), 503, "unavailable", "lost its lease")
    assert not one.events("workspace_step", operation="delete")
    one.query("DELETE FROM replicas WHERE id = 'other'")
    assert workspace.read("a") == b"kept"
