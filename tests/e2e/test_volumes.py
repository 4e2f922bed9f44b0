"""Named volumes, FastGPT's volume manager, and directories of the host."""

import os
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import BACKEND, sandlot, skip_unless, wait_until
from opensandbox import OpenSandbox, Refused, refusal, volume
from workspaces import DISK, HAS_LOOP_DEVICES


def ensure(client, **members):
    response = client.call("POST", "/v1/volumes/ensure", members)
    return response.status, response.json


def names(client):
    return [entry["name"] for entry in client.ok("GET", "/v1/volumes")["volumes"]]


@pytest.mark.store
@pytest.mark.conformance
def test_a_volume_outlives_its_sandboxes_and_nothing_else_does(server):
    client = server.daemon
    assert ensure(client, claimName="data") == (201, {"claimName": "data", "created": True})
    with server.create(volumes=[volume("data", createIfNotExists=False)]) as first:
        first.write("uploaded", "a"), first.sh("echo b >written; touch /tmp/own")
        response = client.call("DELETE", "/v1/volumes/data")
        assert response.status == 409 and first.id in response.json["error"]
    assert ensure(client, claimName="data") == (200, {"claimName": "data", "created": False})
    with server.create(volumes=[volume("data", deleteOnSandboxTermination=True)]) as second:
        assert second.sh("cat uploaded written; ls /tmp") == "ab"
    assert names(client) == ["data"] and names(client.project()) == []
    assert [client.call("DELETE", "/v1/volumes/data").status for _ in "12"] == [204, 204]
    with server.create(volumes=[volume("data", deleteOnSandboxTermination=True)]) as third:
        assert third.sh("ls -A") == ""
    assert names(client) == []
    if BACKEND != "native":
        assert refusal(server.create,
                       volumes=[volume("data", "/mnt")]) == (400, "SANDBOX::API_NOT_SUPPORTED")
        client.call("DELETE", "/v1/volumes/data")


def test_the_volume_manager_takes_both_forms_and_many_at_once(client):
    with ThreadPoolExecutor(8) as pool:
        replies = list(
            pool.map(lambda _: ensure(client, sessionId="App-01", storageSize="1.5Gi"), range(8)))
    assert {(status // 100, body["claimName"])
            for status, body in replies} == {(2, "fastgpt-session-app-01")}
    ensure(client, claimName="large", storageSize="20Gi")
    assert [entry["size_mib"]
            for entry in client.ok("GET", "/v1/volumes")["volumes"]] == [10240, 20480]
    for members in ({}, {"claimName": "a/b"}, {"sessionId": 1},
                    {"claimName": "a", "storageSize": "9Ti"}):
        status, body = ensure(client, **members)
        assert (status, body["error"]) == (400, "Invalid request body") and body["details"]
    for method, path in ("POST", "/ensure"), ("DELETE", "/large"), ("GET", ""):
        response = client.request(None, method, f"/v1/volumes{path}", {})
        assert (response.status, response.json) == (401, {"error": "Unauthorized"})
    assert client.project().call("DELETE", "/v1/volumes/large").status == 204
    assert client.call("DELETE", "/v1/volumes/App-01").status == 204
    assert names(client) == ["large"]


@pytest.mark.jail
def test_sandboxes_share_a_volume_whole_in_part_or_read_only(daemon):
    # Without the SDK, which is slow to load on an emulated CPU.
    def create(*volumes):
        request = {"image": {"uri": "any"}, "volumes": volumes}
        return daemon.ok("POST", "/v1/sandboxes", request)["id"]

    def output(sandbox, command):
        result = daemon.ok("POST", f"/v1/workspaces/{sandbox}/exec", {"command": command})
        return (result["stdout"] + result["stderr"]).split("\n")[:-1]

    writer = create(volume("shared", "/whole"))
    output(writer, "cd /whole; mkdir part; echo top >top; echo 1 >part/n")
    reader = create(volume("shared", "/data/new/in", subPath="made/too"),
                    volume("shared", "/data", subPath="part"),
                    volume("shared", "/all", readOnly=True))
    output(writer, "echo 2 >>/whole/part/n")
    assert output(reader, "echo 3 >/data/new/in/m; cat /data/n /all/top /data/../top; >/all/x") == [
        "1", "2", "top", "cat: /data/../top: No such file or directory",
        "bash: line 1: /all/x: Read-only file system"]
    assert output(writer, "cat /whole/made/too/m") == ["3"]
    assert daemon.call("DELETE", f"/v1/sandboxes/{writer}").status == 204
    assert output(reader, "echo 4 >>/data/n; tail -1 /all/part/n") == ["4"]
    for path in f"sandboxes/{reader}", "volumes/shared":
        assert daemon.call("DELETE", f"/v1/{path}").status == 204


@pytest.mark.jail
def test_no_link_that_a_guest_made_leads_a_mount_elsewhere(server):
    with server.create(volumes=[volume("links")]) as first:
        first.sh("ln -s / top; ln -s ../../image up; ln -s /proc proc")
    for volumes in ([volume("links", "/mnt", subPath="top/etc")],
                    [volume("links", "/mnt", subPath="up")],
                    [volume("links"), volume("links", "/workspace/proc")]):
        with pytest.raises(Refused, match="a directory, and no link"):
            server.create(volumes=volumes)
    assert server.daemon.ok("GET", "/v1/workspaces")["workspaces"] == []


@pytest.mark.parametrize("disk", ["image", "directory"])
def test_a_volume_is_held_to_its_size(start_daemon, opensandbox_sdk, disk):
    skip_unless(HAS_LOOP_DEVICES or disk == "directory", "no loop devices")
    daemon = start_daemon(runs_warm="python", workspaces_disk=disk, workspaces_disk_mib=32)
    sandbox = OpenSandbox(opensandbox_sdk, daemon).create(volumes=[volume("small", "/mnt")])
    result = sandbox.run("head -c 64M /dev/urandom >/mnt/big")
    if disk == "image":
        assert "No space left" in str(result)
    else:
        wait_until(
            lambda: (daemon.ok("GET", f"/v1/workspaces/{sandbox.id}")["last_stop"] or {}).get(
                "reason") == "disk", "it is stopped")


def test_directories_of_the_host_are_those_that_the_operator_names(start_daemon, opensandbox_sdk,
                                                                   tmp_path):
    for name in "open/sub", "open/fixed", "opener":
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "marker").write_text(name)
    (tmp_path / "open/link").symlink_to(tmp_path / "opener")
    os.chown(tmp_path / "open/sub", 1234, 1234)
    server = OpenSandbox(opensandbox_sdk, start_daemon(
        runs_warm="python", workspaces_disk=DISK,
        workspaces_host_paths=f"{tmp_path}/open/,{tmp_path}/open/fixed:RO"))

    def create(path, **members):
        return server.create(volumes=[{"name": "h", "host": {"path": f"{tmp_path}/{path}"},
                                       "mountPath": "/workspace", **members}])

    with create("open", subPath="sub") as sandbox:
        sandbox.write("uploaded", "in"), sandbox.sh("cp marker copy")
    assert [(tmp_path / "open/sub" / name).read_text()
            for name in ("uploaded", "copy")] == ["in", "open/sub"]
    assert (tmp_path / "open/sub").stat().st_uid == 1234
    with create("open/fixed", readOnly=True) as sandbox:
        assert sandbox.sh("cat marker; ! touch new") == "open/fixed"
        assert refusal(sandbox.write, "new", "") == (500, "RUNTIME_ERROR")
    refused = "opener", "open/../opener", "open/link", "open/fixed"
    assert [refusal(create, path)[0] for path in refused] == [400, 400, 400, 403]


def test_the_command_line_brings_a_volume_along(client, tmp_path):
    def command(*arguments):
        return sandlot("volume", "--url", f"{client.host}:{client.port}", *arguments,
                       api_key=client.key)

    (tmp_path / "old/sessions").mkdir(parents=True)
    (tmp_path / "old/sessions/表.txt").write_text("kept")
    assert command("import", "typo", tmp_path / "missing").returncode == 2
    assert command("import", "fastgpt-session-a", tmp_path / "old").returncode == 0
    assert [line.split()[0]
            for line in command("list").stdout.splitlines()] == ["NAME", "fastgpt-session-a"]
    assert command("export", "fastgpt-session-a", tmp_path / "out.tar.zst").returncode == 0
    subprocess.run(["zstd", "-qd", tmp_path / "out.tar.zst"], check=True)
    with tarfile.open(tmp_path / "out.tar") as archive:
        assert archive.extractfile("workspace/sessions/表.txt").read() == b"kept"
    assert command("rm", "fastgpt-session-a").returncode == 0
    for arguments in ("rm", "fastgpt-session-a"), ("export", "fastgpt-session-a", "-"):
        assert command(*arguments).stderr.startswith("sandlot: there is no volume")
    assert client.ok("GET", "/v1/workspaces")["workspaces"] == []
