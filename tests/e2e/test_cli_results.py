"""--json, exit statuses and progress."""

import json
import os
import socket
import subprocess
import time
import tomllib

import pytest

from archives import oci, tar
from gate import Gate, to_port
from harness import PATIENCE, SANDLOT, environment, sandlot


@pytest.fixture
def cli(daemon, client, tmp_path, monkeypatch):
    """Gives the one line of JSON that a command prints."""
    monkeypatch.chdir(tmp_path)
    usual = {"url": f"127.0.0.1:{daemon.port}", "api_key": client.key,
             "server_data_dir": daemon.directory / "data"}

    def run(line, *more, status=0, **options):
        done = sandlot("--json", *line.split(), *more, **usual | options)
        assert (done.returncode, done.stdout.count("\n")) == (status, 1), done
        run.stderr = done.stderr
        return json.loads(done.stdout)

    return run


def test_run_and_flow(cli, tmp_path):
    code = "def run(i):\n print('hi')\n open('a', 'w').write('ab')\n return {'n': 1 // i.n}"
    (tmp_path / "a.py").write_text(code)
    done = cli("run a.py --input n=1 --out-dir out")
    assert done.pop("usage")["wall_ms"] > 0 and cli.stderr == ""
    assert done == {"status": "ok", "outputs": {"n": 1}, "stdout": "hi\n", "stderr": "",
                    "truncated": False, "files": [{"name": "a", "size": 2, "path": "out/a"}]}
    error = cli("run a.py --input n=0", status=1)["error"]
    assert (error["kind"], error["line"]) == ("exception", 4)

    reading = [{"name": "n", "type": "integer", "source": "code-a.n"}]
    (tmp_path / "flow.json").write_text(json.dumps({"nodes": [
        {"id": "a", "language": "python", "code": code, "inputs": {"n": 0}},
        {"id": "b", "language": "python", "code": code, "input_fields": reading}]}))
    flow = cli("flow flow.json --json", status=1)
    assert (flow["status"], flow["nodes"]["a"]["stdout"]) == ("error", "hi\n")
    assert flow["nodes"]["b"] == {"status": "skipped", "failed_dependency": "a", "attempts": 0}


def test_keys_projects_and_secrets(cli, client):
    label = 'a "b"\n表'
    key = cli("key create --project json-shop --label", label)
    assert cli("workspace list", api_key=key["key"]) == {"workspaces": []}
    access = cli("key create --project json-shop --aws")
    listed = [k for k in cli("key list")["keys"] if k["project"] == "json-shop"]
    assert [(k["id"], k["label"]) for k in listed] == [(key["id"], label), (access["id"], "")]
    assert cli("key revoke", key["id"]) == cli("key rm", access["id"]) == {"deleted": True}
    assert cli("workspace ls", api_key=key["key"], status=2)["error"]["kind"] == "unauthorized"

    project = cli("project set json-shop --concurrency 3 --workspaces OFF")
    assert project == {"name": "json-shop", "concurrency": 3, "workspaces": False}
    assert project in cli("project list")["projects"]
    secret = cli("secret set TOKEN --project json-shop", stdin="hidden\n")
    assert cli("secret list --project json-shop") == {"secrets": [secret]}
    assert secret.keys() == {"name", "updated_at"}
    assert cli("secret delete TOKEN --project json-shop") == {"deleted": True}


def test_workspaces_volumes_and_skills(cli, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/SKILL.md").write_text(text := "---\nname: notes\ndescription: Notes\n---\n")
    assert cli("skill publish notes")["name"] == "notes"
    (tmp_path / "notes/link").symlink_to("SKILL.md")
    assert cli("workspace cp notes a/ann:") == {
        "files": 1, "bytes": len(text), "left_out": [f"{tmp_path}/notes/link"]}
    assert cli("workspace cp a/ann:notes back") == {"files": 1, "bytes": len(text), "left_out": []}
    done = cli("workspace exec a/ann", "ls; echo no >&2; exit 2", status=2)
    assert (done["exit_code"], done["stdout"], done["stderr"]) == (2, "notes\n", "no\n")
    assert cli("workspace exec a/ann", "--", "sh", "-c", "kill $$", status=143)["exit_code"] == 143

    exported = cli("workspace export a/ann a.zst")
    assert exported == {"path": "a.zst", "size": os.stat("a.zst").st_size}
    assert cli("workspace import a/bob a.zst") == cli("volume import v a.zst") == {
        "entries": 3, "bytes": len(text), "renamed": 0}
    assert "Sending" in cli.stderr
    assert cli("volume export v v.zst")["size"] > 0 and "Receiving" in cli.stderr
    assert [volume["name"] for volume in cli("volume list")["volumes"]] == ["v"]
    assert cli("volume rm v") == {"deleted": True}
    assert cli("volume rm v", status=2)["error"]["kind"] == "not_found"

    assert cli("workspace consolidate --app a")["status"] == "planned"
    assert [w["user"] for w in cli("workspace list --app a")["workspaces"]] == ["bob", "ann"]
    for command, state in ("stop", "stopped"), ("archive", "archived"), ("rm", "deleted"):
        records = cli(f"workspace {command} a/ann a/bob")["workspaces"]
        assert [record["state"] for record in records] == [state, state]


def test_images(cli, tmp_path):
    (tmp_path / "mine.tar").write_bytes(oci(tar(("opt/a", b"abc"))))
    (tmp_path / "node/bin").mkdir(parents=True), (tmp_path / "node/bin/node").touch()
    own = {"image_directory": tmp_path / "images", "server_data_dir": tmp_path / "data"}
    mine = cli("image import mine.tar", **own)
    assert mine == {"id": mine["id"], "path": f"{tmp_path}/images/{mine['id']}", "name": "mine"}
    own["image_name"] = "mine"
    built = cli("image build", image_node="node", **own)
    assert "Building the guest image" in cli.stderr
    assert cli("image build", image_node="node", **own) == built and cli.stderr == ""
    assert {i["id"]: (i["names"], i["configured"]) for i in cli("image list", **own)["images"]} == {
        mine["id"]: (["mine"], True), built["id"]: ([], False)}
    assert cli("image export out.tar", **own)["name"].startswith("localhost/sandlot:")
    assert cli("image prune", **own) == {"removed": [built["id"]]}


def test_doctor(cli, tmp_path):
    found = cli("doctor", image_directory=tmp_path, status=1)
    *layers, image = found["checks"]
    assert not found["healthy"] and {check["status"] for check in layers} == {"ok"}
    assert (image["name"], image["status"]) == ("image", "missing") and "build" in image["fix"]


def test_config_prints_what_it_can_read_again_and_no_credentials(cli, tmp_path):
    (tmp_path / "a.toml").write_text("[limits]\nmemory_mib = 64\ncpu_cores = 0.5\nfiles = 3\n")
    given = {"config": "a.toml", "limits_files": 4, "packages_npm": '@a/b "c"'}
    shown = cli("config --backend docker", **given)
    assert [shown[name] for name in ("limits.memory_mib", "limits.cpu_cores", "limits.files",
                                     "packages.npm", "runs.backend")] == [
        64, 0.5, 4, ["@a/b", '"c"'], "docker"]
    text = sandlot("config", **given).stdout
    assert text.startswith("# With a.toml\n") and tomllib.loads(text)["limits"]["files"] == 4
    (tmp_path / "b.toml").write_text(text)
    assert sandlot("config", config="b.toml").stdout.splitlines()[1:] == text.splitlines()[1:]

    hidden = sandlot("config", database="postgresql://db/a?password=hush", backend_key="hush",
                     network_proxy="http://me:hush@proxy:3128", agent_proxy_secret="hush",
                     opensandbox_volume_manager_key="hush", s3_endpoint="http://s3").stdout
    assert "hush" not in hidden and hidden.count('"***"') == 5 and '"http://s3"' in hidden


@pytest.mark.parametrize("line, kind, said", [
    ("run none.py", "failed", "No such file"),
    ("run", "invalid_request", "FILE is required"),
    ("serve", "invalid_request", "no result for --json"),
    ("workspace shell a/ann", "invalid_request", "no result for --json"),
    ("workspace export a/ann -", "invalid_request", "name a file"),
    ("image export -", "invalid_request", "name a file"),
    ("workspace stop a/nobody", "not_found", "no workspace"),
])
def test_an_error_is_json_too(cli, line, kind, said):
    error = cli(line, status=2)["error"]
    assert error["kind"] == kind and said in error["message"] and said in cli.stderr


def test_a_missing_daemon_or_key_says_what_to_do(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        ours.shutdown(socket.SHUT_RDWR)  # It keeps the port, and refuses connections.
        error = cli("volume list", url=f"127.0.0.1:{ours.getsockname()[1]}", status=2)["error"]
    assert error["kind"] == "unavailable" and "`sandlot serve`" in error["message"]
    error = cli("volume list", api_key=None, server_data_dir=tmp_path, status=2)["error"]
    assert "set SANDLOT_API_KEY" in error["message"]


def test_a_result_that_cannot_be_written_is_a_failure(tmp_path):
    with open("/dev/full", "w") as full:
        done = subprocess.run([SANDLOT, "key", "create", "--data-dir", tmp_path], stdout=full,
                              stderr=subprocess.PIPE, env=environment(), timeout=PATIENCE)
    assert done.returncode == 2 and b"No space left" in done.stderr


def test_slow_work_shows_its_progress_on_stderr(cli, daemon, tmp_path):
    def slowed(line, marker, seconds):
        """The first reply that has the marker comes late."""
        delays = [seconds]

        def hold(data):
            if marker in data and delays:
                time.sleep(delays.pop())
            return data

        with Gate(to_port(daemon.port)) as gate:
            gate.change = hold
            cli(line, url=f"127.0.0.1:{gate.port}")
        return cli.stderr

    (tmp_path / "big").write_bytes(bytes(3 << 20))
    assert cli("workspace cp big a/ann:")["bytes"] == 3 << 20
    for line in "workspace cp big a/ann:", "workspace cp a/ann:big back":
        assert slowed(line, b'"modified_at"', 2.1).startswith("Copying: 0 MiB\n")
    assert slowed("workspace archive a/ann", b'"archived"', 1.5).startswith("a/ann: ")
