"""What earlier releases stored opens whole. The samples in formats/ are never changed."""

import contextlib
import shutil
import sqlite3

import pytest

from harness import PATIENCE, ROOT, outputs, sandlot
from platforms import Lambda
from workspaces import CUT_OFF, Workspace

FORMATS = ROOT / "tests/e2e/formats"


@pytest.fixture
def old_data(tmp_path):
    (tmp_path / "data/files").mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(tmp_path / "data/sandlot.db")) as database:
        yield database


def test_a_database_of_the_first_schema_opens_whole(start_daemon, old_data, tmp_path):
    old_data.executescript((FORMATS / "schema-1.sql").read_text())
    ((file_id,),) = old_data.execute("SELECT id FROM files")
    (tmp_path / "data/files" / file_id).write_bytes(b"abc")
    daemon = start_daemon(vault_key="v" * 32, history_expiry_seconds=0)
    daemon.key = "sl_3b523314_1815294d664aef1c78dc40946941cef34e90d493a98ed9b0"
    (file,) = daemon.ok("GET", "/v1/files")["files"]
    assert (file["name"], daemon.download(file)) == ("表.txt", b"abc")
    (run,) = daemon.ok("GET", "/v1/runs")["runs"]
    assert outputs(daemon.ok("GET", f"/v1/runs/{run['id']}")) == {"n": 1}
    reply = daemon.python(
        "import os\ndef run(i): return {'both': [i.n, os.environ['TOKEN']]}", secrets=["TOKEN"],
        execution_id="e", input_fields=[{"name": "n", "type": "integer", "source": "code-a.n"}])
    assert outputs(reply) == {"both": [1, "hush"]}


def test_workspaces_of_the_second_schema_and_first_archive_format_open_whole(
        start_daemon, old_data, tmp_path):
    old_data.executescript((FORMATS / "schema-2.sql").read_text())
    old_data.executescript("UPDATE workspaces SET image = '0000000000000000'")  # One long gone.
    shutil.copytree(FORMATS / "archives-1", tmp_path / "data/archives")
    daemon = start_daemon(vault_key="v" * 32)
    merged, archived = sorted(daemon.ok("GET", "/v1/workspaces")["workspaces"],
                              key=lambda record: record["scope"])
    assert (merged["merged_into"], archived["state"]) == (archived["id"], "archived")
    backup = daemon.call("GET", f"/v1/workspaces/{merged['id']}/export").bytes
    workspace = Workspace(daemon, user="ann")
    workspace.client.ok("POST", f"{workspace.url}/import?path=backup", backup)
    assert workspace.sh(r"""
        echo $A, $B; cat /entered soft /workspace/backup/hard; stat -c '%a %u %h %.1Y' 表.txt
        ls -d empty; tail -c 4 sparse; stat -c %s sparse $'\xff'""", chat="c1").split("\n") == [
        "of the app, its own", "entered", "内容", "内容", "640 10001 2 1000000000.5", "empty", "end",
        "1048580", "0"]
    assert workspace.get("/skills")["skills"][0]["description"] == "笔记"
    assert Workspace(daemon).sh("cat projects/notes@*/entrypoint.sh") == "echo entered >/entered"


def test_a_database_of_the_third_schema_opens_whole(start_daemon, old_data, tmp_path):
    old_data.executescript((FORMATS / "schema-3.sql").read_text())
    shutil.copytree(FORMATS / "archives-1", tmp_path / "data/archives")
    daemon = start_daemon(vault_key="v" * 32)
    assert Workspace(daemon, user="ann").sh("cat 表.txt", chat="c1") == "内容"


def test_functions_and_access_keys_of_the_fourth_schema_open_whole(
        start_daemon, old_data, tmp_path, sdk):
    old_data.executescript((FORMATS / "schema-4.sql").read_text())
    shutil.copytree(FORMATS / "functions-4", tmp_path / "data/functions")
    aws = Lambda(sdk, start_daemon(vault_key="v" * 32), "SLAK98C401FD8BB6A9C1",
                 "ef2c86c3e78810183bd7141d3ff1e7c21d615d0a")
    assert aws.result("greet", "表") == "hush 表"
    assert aws.ok("GetFunction", FunctionName="greet")["Configuration"]["Timeout"] == 900


def test_sandboxes_and_volumes_of_the_fifth_schema_open_whole(start_daemon, old_data, tmp_path):
    old_data.executescript((FORMATS / "schema-5.sql").read_text())
    old_data.executescript("UPDATE workspaces SET image = '0000000000000000'")  # One long gone.
    ((sandbox, volume),) = old_data.execute("SELECT s.id, v.id FROM sandboxes s, volumes v")
    for disk, path in (sandbox, "a"), (volume, "part/b"):
        (tmp_path / "data/workspaces" / disk / "stage").mkdir(parents=True)
        file = tmp_path / "data/workspaces" / disk / "disk/volume" / path
        file.parent.mkdir(parents=True), file.write_text(path)
    daemon = start_daemon(vault_key="v" * 32)
    (found,) = daemon.ok("GET", "/v1/sandboxes?metadata=team%3Da")["items"]
    assert (found["id"], found["image"]) == (sandbox, {"uri": "python:3"})
    policy = daemon.ok("GET", f"/sandboxes/{sandbox}/proxy/18080/policy")["policy"]
    assert policy["egress"] == [{"action": "allow", "target": "*.a.test"}]
    command = {"command": "cat a /mnt/part/b; test -w /mnt/part || echo $A"}
    assert daemon.ok("POST", f"/v1/workspaces/{sandbox}/exec", command)["stdout"] == "apart/b表\n"


def test_a_flow_of_the_seventh_schema_opens_whole(start_daemon, old_data):
    old_data.executescript((FORMATS / "schema-7.sql").read_text())
    daemon = start_daemon(vault_key="v" * 32, history_expiry_seconds=0)
    failed, skipped = daemon.ok("GET", "/v1/flows/e")["nodes"]
    assert (skipped["status"], skipped["depends_on"]) == ("skipped", ["表"])
    request = daemon.ok("GET", f"/v1/runs/{failed['run_id']}")["request"]
    assert request["output_fields"] == [{"name": "n", "type": "integer"}]


AS_THE_SECOND_SCHEMA = """
    ALTER TABLE executions DROP flow; ALTER TABLE executions DROP flow_seen_at;
    DROP TABLE access_keys; DROP TABLE functions; DROP TABLE volumes; DROP TABLE sandboxes;
    DROP TABLE clouds; DROP TABLE deployments; DROP TABLE usage_totals;
    ALTER TABLE projects DROP prefers_own_cloud;
    DROP TABLE store; DROP TABLE replicas; DROP INDEX unsettled_workspaces;
    ALTER TABLE idempotency_keys DROP holder; PRAGMA user_version = 2;""" + "".join(
    f"ALTER TABLE workspaces DROP {column};"
    for column in "holder revision backend spare_backend spare_generation".split())


@pytest.mark.parametrize("point", ["archive.verify", "archive.remove_disk",
                                   "restore.fill_draft.done", "restore.drop_archive", "start.boot"])
def test_disks_of_the_second_schema_are_found_wherever_it_was_cut_short(
        start_daemon, old_data, point):
    daemon = start_daemon(runs_warm="python")
    workspace = Workspace(daemon)
    workspace.write("a", b"kept"), daemon.stop()
    workspace.client = daemon = start_daemon(runs_warm="python", workspaces_crash_at=point)
    with pytest.raises(CUT_OFF):
        workspace.post("/archive"), workspace.read("a")
    daemon.popen.wait(PATIENCE)
    old_data.executescript(AS_THE_SECOND_SCHEMA)
    workspace.client = start_daemon(runs_warm="python")
    assert workspace.read("a") == b"kept" and workspace.get()["backend"] == "native"
    assert (len(workspace.disks()), workspace.archives()) == (1, [])


def test_a_database_of_a_later_schema_is_left_alone(old_data, tmp_path):
    old_data.execute("PRAGMA user_version = 999")
    done = sandlot("key", "list", "--data-dir", tmp_path / "data")
    assert done.returncode == 2 and "a newer Sandlot wrote it" in done.stderr
    assert old_data.execute("SELECT * FROM sqlite_schema").fetchall() == []
