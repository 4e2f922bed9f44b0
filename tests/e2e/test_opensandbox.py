"""Lifecycle, keys, ports and network policy."""

import asyncio
import datetime
import http.client
import os
import time

import pytest
import websockets

from harness import answer, sandlot, wait_until
from opensandbox import OpenSandbox, refusal, verdict, volume
from workspaces import DISK, OTHER_IMAGE, held_by

NOT_FOUND = 404, "DOCKER::SANDBOX_NOT_FOUND"
INVALID = 400, "SANDBOX::INVALID_PARAMETER"
UNSUPPORTED = 400, "SANDBOX::API_NOT_SUPPORTED"
IMAGE = {"image": {"uri": "any"}}


def soon(seconds):
    moment = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=seconds)
    return {"expiresAt": moment.isoformat()}


@pytest.mark.store
def test_sandboxes_are_found_by_their_metadata(server):
    first, second, third = (server.create(metadata=labels, timeoutSeconds=None) for labels in (
        {"team": "a_b", "a.io/env": "dev"}, {"team": "a_b"}, {"team": "A-B", "empty": ""}))
    with first, second, third:
        assert server.ids() == [third.id, second.id, first.id]
        assert server.ids(metadata={"team": "a_b"}) == [second.id, first.id]
        assert server.ids(metadata={"team": "a_b", "a.io/env": "dev"}) == [first.id]
        assert server.ids(metadata={"team": "%"}) == []
        page = server.call("listSandboxInfos", {"page": 2, "pageSize": 2})
        assert [item["id"] for item in page["items"]] == [first.id]
        assert page["pagination"] == {"page": 2, "pageSize": 2, "totalItems": 3, "totalPages": 2,
                                      "hasNextPage": False}
        patched = server.call("patchSandboxMetadata", first.id, {"team": None, "new": "1"})
        assert patched["metadata"] == first.call("getInfo")["metadata"] == {
            "a.io/env": "dev", "new": "1"}
        assert (patched["image"], patched["expiresAt"]) == (
            {"uri": "example.test/any/image:1"}, None)
        second.call("kill")
        assert server.ids() == [third.id, first.id] and not held_by(second.id)
        assert refusal(second.call, "getInfo") == refusal(second.run, "true") == NOT_FOUND


@pytest.mark.store
def test_a_sandbox_goes_when_it_expires_unless_it_is_renewed(server):
    with server.create(timeoutSeconds=60) as short, server.create(timeoutSeconds=60) as renewed:
        for sandbox in renewed, short:
            assert server.raw("POST", f"{sandbox.url}/renew-expiration", soon(3)).status == 200
            if sandbox is renewed:
                renewed.call("renew", 600)
        wait_until(lambda: len(server.daemon.ok("GET", "/v1/workspaces")["workspaces"]) == 1,
                   "its workspace is deleted")
        assert server.ids() == [renewed.id] and not held_by(short.id)
        response = server.raw("POST", f"{renewed.url}/renew-expiration", soon(-1))
        assert verdict(response) == (400, "DOCKER::INVALID_EXPIRATION")
    with server.create(timeoutSeconds=None) as lasting:
        assert refusal(lasting.call, "renew", 600) == (409, "DOCKER::INVALID_EXPIRATION")


def test_a_pause_freezes_it_and_nothing_but_a_resume_wakes_it(server, sandbox):
    sandbox.run("while :; do echo >>/tmp/beats; sleep 0.01; done", background=True)
    assert refusal(server.call, "resumeSandbox", sandbox.id) == (409, "DOCKER::SANDBOX_NOT_PAUSED")
    sandbox.call("pause")
    assert server.ids(states=["paused", "Failed"]) == [sandbox.id]
    assert server.ids(states=["Running"]) == [] and sandbox.call("isHealthy") is False
    assert refusal(sandbox.run, "true") == refusal(sandbox.call, "pause") == (
        409, "DOCKER::SANDBOX_NOT_RUNNING")
    server.call("resumeSandbox", sandbox.id)
    beats = sandbox.sh("cat /tmp/beats | wc -l")
    wait_until(lambda: sandbox.sh("wc -l </tmp/beats") != beats, "it goes on")


def test_resources_environment_and_entrypoint_apply(server):
    entrypoint = ["sh", "-c", 'echo "$A $0"; exec sleep 1000', "it's $(this)"]
    with server.create(resource={"cpu": "500m", "memory": "128Mi"}, env={"A": "表"},
                       entrypoint=entrypoint) as sandbox:
        wait_until(lambda: sandbox.sh("cat /tmp/entrypoint.log") == "表 it's $(this)", "it has run")
        result = sandbox.run("python -c 'b = b\"x\" * (200 << 20)'")
        assert result["exitCode"] == -1 and "128 MiB of memory" in result["error"]["traceback"][0]
        sandbox.run("python -c 'b = b\"x\" * (60 << 20)\nwhile 1: pass'", background=True)
        metrics = wait_until(lambda: (now := sandbox.call("getMetrics"))["memoryUsedMiB"] > 60
                             and now["cpuUsedPercentage"] > 10 and now, "it shows")
        assert (metrics["cpuCount"], metrics["memoryTotalMiB"]) == (0.5, 128)
        assert abs(metrics["timestamp"] / 1000 - time.time()) < 100


def test_after_a_crash_it_is_there_with_its_files_and_an_expired_one_goes(
        start_daemon, opensandbox_sdk):
    settings = {"runs_warm": "python", "workspaces_disk": DISK}
    server = OpenSandbox(opensandbox_sdk, start_daemon(**settings))
    kept = server.create(entrypoint=["sh", "-c", "echo >>/starts"], volumes=[volume("kept")])
    expired = server.create(volumes=[volume("own", deleteOnSandboxTermination=True)])
    kept.write("a", "volume"), kept.write("/etc/b", "root")
    wait_until(lambda: kept.sh("sync; cat /starts || :"), "it has started")
    kept.call("pause"), server.daemon.crash()
    server.daemon.query(
        f"UPDATE sandboxes SET expires_at = 1 WHERE id = '{expired.id}' RETURNING 1")

    server = OpenSandbox(opensandbox_sdk, start_daemon(**settings))
    server.call("resumeSandbox", kept.id)
    kept = server.connect(kept.id)
    assert server.ids(states=["Running"]) == [kept.id] and kept.sh("cat a /etc/b") == "volumeroot"
    wait_until(lambda: kept.sh("wc -l </starts") == "2", "its entrypoint has run again")
    wait_until(lambda: server.daemon.query("SELECT count(*) FROM sandboxes") == "1", "it is swept")
    assert len(list((server.daemon.directory / "data/workspaces").iterdir())) == 2


def test_an_image_is_one_imported_under_its_name_or_else_the_default(
        start_daemon, opensandbox_sdk, two_images):
    os.symlink(OTHER_IMAGE, f"{two_images['image_directory']}/name-custom")
    assert "custom" in sandlot("image", "list", **two_images).stdout
    server = OpenSandbox(opensandbox_sdk, start_daemon(runs_warm="python", **two_images))
    for image, is_custom in ("example.test:5000/team/custom:2", True), ("custom2@sha256:0", False):
        with server.create(image=image) as sandbox:
            assert (sandbox.run(f"test -d /{OTHER_IMAGE}")["exitCode"] == 0) == is_custom


@pytest.mark.parametrize("members, expected", [
    ({"image": None}, INVALID), ({"image": "text"}, INVALID), ({"timeout": 59}, INVALID),
    ({"resourceLimits": {"memory": "lots"}}, INVALID),
    ({"resourceLimits": {"memory": "1Ti"}}, INVALID), ({"env": {"A B": "c"}}, INVALID),
    ({"entrypoint": [1]}, INVALID), ({"networkPolicy": {"defaultAction": "maybe"}}, INVALID),
    ({"networkPolicy": {"egress": [{"action": "allow", "target": "a/b"}]}}, INVALID),
    ({"volumes": [volume("v", "/proc/x")]}, INVALID), ({"volumes": [volume("v", "/")]}, INVALID),
    ({"volumes": [volume("v", subPath="a/../..")]}, INVALID),
    ({"volumes": [volume("v"), volume("w")]}, INVALID), ({"volumes": [volume("a/b")]}, INVALID),
    ({"volumes": [volume("v", f"/m{i}") for i in range(17)]}, INVALID),
    ({"volumes": [volume("v", createIfNotExists=False)]}, (400, "VOLUME::PVC_NOT_FOUND")),
    ({"volumes": [{"host": {"path": "/tmp"}, "mountPath": "/m"}]},
     (400, "VOLUME::HOST_PATH_NOT_ALLOWED")),
    ({"metadata": {"a": "b c"}}, (400, "SANDBOX::INVALID_METADATA_LABEL")),
    ({"metadata": {"opensandbox.io/a": "b"}}, (400, "SANDBOX::INVALID_METADATA_LABEL")),
    ({"snapshotId": "s"}, UNSUPPORTED), ({"resourceLimits": {"gpu": "1"}}, UNSUPPORTED),
])
def test_a_bad_create_is_refused_and_leaves_nothing(server, members, expected):
    assert verdict(server.raw("POST", "/v1/sandboxes", IMAGE | members)) == expected
    assert server.daemon.ok("GET", "/v1/workspaces")["workspaces"] == []
    assert server.daemon.ok("GET", "/v1/volumes")["volumes"] == []


def test_every_route_needs_a_key_of_the_sandboxs_project(server, sandbox, opensandbox_sdk):
    own = [f"{method} {sandbox.url}{path}" for method, path in map(str.split, (
        "POST /pause", "POST /resume", "POST /renew-expiration", "PATCH /metadata",
        "GET /endpoints/80", "GET /proxy/80", "POST /proxy/80/a", "GET /proxy/18080/policy",
        "PATCH /proxy/18080/policy", "DELETE /proxy/18080/policy", "GET ?", "DELETE ?"))]
    own += [route.replace(" ", f" {sandbox.execd}") for route in (
        "GET /ping", "POST /command", "DELETE /command", "GET /command/status/a",
        "GET /command/a/logs", "POST /session", "POST /session/a/run", "DELETE /session/a",
        "GET /metrics", "GET /metrics/watch", "GET /files/info", "GET /files/download",
        "GET /files/search", "POST /files/upload", "DELETE /files", "POST /files/mv",
        "POST /files/permissions", "POST /files/replace", "GET /directories/list",
        "POST /directories", "DELETE /directories")]
    stranger = OpenSandbox(opensandbox_sdk, server.daemon.project())
    for method, path in map(str.split, own + ["GET /sandboxes", "POST /v1/sandboxes"]):
        assert verdict(server.daemon.request(None, method, path, {})) == (401, "MISSING_API_KEY")
        wrong = server.raw(method, path, **{"OPEN-SANDBOX-API-KEY": "x", "X-Request-ID": "r1"})
        assert verdict(wrong) == (401, "INVALID_API_KEY")
        assert wrong.getheader("X-Request-ID") == "r1"
    for method, path in map(str.split, own):
        assert verdict(stranger.raw(method, path)) == NOT_FOUND, path
    assert stranger.ids() == [] and sandbox.state() == "Running"


def test_what_it_does_not_have_is_refused_in_its_own_shape(server, sandbox):
    workspace = server.daemon.ok("POST", "/v1/workspaces", {"app": "a", "user": "u"})["id"]
    for unknown in "ws_0", "%00", workspace:
        assert refusal(server.connect, unknown) == NOT_FOUND
    for path in f"{sandbox.url}/snapshots", "/v1/snapshots", f"{sandbox.execd}/code":
        assert verdict(server.raw("POST", path, {})) == UNSUPPORTED
    assert verdict(server.raw("POST", "/sandboxes", "{")) == INVALID
    assert verdict(server.raw("GET", "/sandboxes?pageSize=201")) == INVALID
    assert verdict(server.raw("GET", "/sandboxes?metadata=a")) == (400, "INVALID_METADATA_FORMAT")
    # Only a door may name a disk.
    response = server.daemon.call("POST", "/v1/workspaces", {"app": "a", "user": "u", "mounts": []})
    assert response.status == 400
    server.daemon.ok("DELETE", f"/v1/workspaces/{workspace}")


ECHO_SERVER = """
const server = require("http").createServer(async (request, response) => {
  let size = 0;
  for await (const piece of request) size += piece.length;
  const line = `${request.method} ${request.url}`;
  response.end(JSON.stringify({ line, size, ...request.headers }));
});
server.on("upgrade", (request, socket) => {
  const accept = require("crypto").createHash("sha1").update(request.headers["sec-websocket-key"] +
    "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").digest("base64");
  socket.write(`HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\n` +
    `Sec-WebSocket-Accept: ${accept}\\r\\n\\r\\n`);
  socket.once("data", (frame) => socket.end(Buffer.from([0x81, 1, 48 + (frame[1] & 127)])));
});
server.listen(8000);"""


def test_a_port_is_reached_with_the_key_or_by_a_signed_endpoint(server, sandbox):
    host, path = sandbox.call("getEndpoint", 8000)["endpoint"].split("/", 1)
    assert (host, path) == (server.connection["domain"], f"sandboxes/{sandbox.id}/proxy/8000")
    assert verdict(server.raw("GET", f"/{path}")) == (502, "RUNTIME_ERROR")
    sandbox.write("server.js", ECHO_SERVER), sandbox.run("node server.js", background=True)
    wait_until(lambda: server.raw("GET", f"/{path}?a").status == 200, "it listens")
    response = server.raw("PUT", f"/{path}/a%20b?c=d", bytes(3 << 20), Cookie="c", X_Own="kept")
    assert '"line":"PUT /a%20b?c=d","size":3145728' in response.text and "kept" in response.text
    assert server.daemon.key not in response.text and "cookie" not in response.text
    assert response.getheader("Content-Security-Policy").startswith("sandbox")

    async def talk():
        async with websockets.connect(f"ws://{host}/{path}/ws", close_timeout=0, extra_headers={
                "OPEN-SANDBOX-API-KEY": server.daemon.key}) as socket:
            await socket.send("four")
            return await socket.recv()

    assert asyncio.run(talk()) == "4"
    other, link = sandbox.call("getSignedEndpoint", 8000,
                               int(time.time()) + 60)["endpoint"].split("/", 1)
    connection = http.client.HTTPConnection(other)
    connection.request("GET", f"/{link}/open")
    assert other != host and '"GET /open"' in answer(connection).text
    assert refusal(sandbox.call, "getSignedEndpoint", 44772, int(time.time()) + 60) == UNSUPPORTED
    assert refusal(sandbox.call, "getEndpoint", 3128) == INVALID
