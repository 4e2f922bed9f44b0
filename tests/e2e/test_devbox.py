"""The Sealos Devbox API, called as FastGPT's client calls it."""

import os
import re
import socket
from urllib.parse import urlencode

import pytest

from harness import cut_off, wait_until

NAME = "app-0123456789abcdef"
WORK = "/home/devbox/workspace"


class Devbox:
    def __init__(self, client):
        self.client = client

    def call(self, method, path="", body=None):
        response = self.client.call(method, f"/api/v1/devbox/{NAME}{path}", body)
        assert response.json["code"] == response.status and response.json["message"]
        return response.json

    def create(self, **members):
        return self.client.call("POST", "/api/v1/devbox", {
            "name": NAME, "upstreamID": NAME, "image": "example.test/devbox:1", "cpu": "1",
            "memory": "2048Mi", "storageLimit": "1Gi",
            "env": {"FASTGPT_WORKDIR": WORK, "IDE_AGENT_ENABLED": "true"}} | members).json

    def exec(self, script, **members):
        return self.call("POST", "/exec",
                         {"command": ["sh", "-lc", f"cd '{WORK}' && {script}"]} | members)["data"]

    def phase(self):
        return self.call("GET")["data"]["state"]["phase"]


@pytest.fixture
def devbox(client):
    made = Devbox(client)
    assert made.create()["code"] == 200
    yield made
    made.call("DELETE")


def test_its_life_from_create_to_delete(devbox):
    info = devbox.call("GET")["data"]
    (workspace,) = devbox.client.ok("GET", "/v1/workspaces?app=devbox")["workspaces"]
    assert (info["name"], info["state"]) == (NAME, {"phase": "Running"})
    assert f"ws_{info['gateway']['uniqueID']}" == workspace["id"]
    assert "-gateway." in info["gateway"]["url"]
    assert len(devbox.exec("echo kept >a; cat ~/.fastgpt-ide-agent-password")["stdout"]) == 43
    for action, phase in ("pause", "Paused"), ("resume", "Running"):
        assert [devbox.call("POST", f"/{action}")["code"] for _ in "12"] == [200, 200]
        assert devbox.phase() == phase
    assert devbox.create()["code"] == 200
    devbox.client.ok("POST", f"/v1/workspaces/{workspace['id']}/archive")
    assert devbox.phase() == "Paused"
    assert devbox.exec("pwd -P; cat a /workspace/a")["stdout"] == f"{WORK}\nkept\nkept\n"
    assert devbox.call("DELETE")["code"] == 200
    for method, path in ("GET", ""), ("POST", "/pause"), ("DELETE", ""):
        assert devbox.call(method, path) == {"code": 404, "message": "devbox not found"}


def test_a_command_gives_exact_text_and_any_exit_code(devbox):
    result = devbox.exec(r"printf 'a\r\n\n\0'; printf 'it'\''s' >&2; exit 3")
    assert [result[name] for name in ("stdout", "stderr", "exitCode")] == ["a\r\n\n\0", "it's", 3]
    assert devbox.exec("cat", stdin="表")["stdout"] == "表"
    tail = "".join(f"{n}\n" for n in range(400000, 500001))
    assert devbox.exec("seq 500000")["stdout"].endswith(tail)
    result = cut_off(lambda limit: devbox.exec("echo before; sleep 100", timeoutSeconds=limit),
                     lambda result: result["stdout"], seconds=1)
    assert (result["stdout"], result["exitCode"]) == ("before\n", 124)
    assert re.search(r"more than \d+ s", result["stderr"])


def test_files_go_in_and_out_of_any_directory(devbox):
    client, content = devbox.client, os.urandom(2 << 20)
    for path in f"{WORK}/new/a b+$HOME", "/opt/new/a":
        query = urlencode({"path": path, "mode": "0750"})
        assert devbox.call("POST", f"/files/upload?{query}",
                           iter([content]))["data"]["sizeBytes"] == 2 << 20
        assert devbox.exec(f"stat -c %a '{path}'")["stdout"] == "750\n"
        assert client.call("GET", f"/api/v1/devbox/{NAME}/files/download?{query}").bytes == content
    with socket.create_connection((client.host, client.port)) as leaving:
        leaving.sendall(f"POST /api/v1/devbox/{NAME}/files/upload?path=/opt/new/b HTTP/1.1\r\n"
                        f"Authorization: Bearer {client.key}\r\nContent-Length: 99999999\r\n\r\n"
                        .encode() + content * 8)
    wait_until(lambda: devbox.exec("ls -A /opt/new")["stdout"] == "a\n", "no draft is left")
    assert devbox.call("GET", "/files/download?path=/missing")["code"] == 404
    assert devbox.call("POST", "/files/upload", b"x")["code"] == 400


def test_refusals_have_the_envelope_and_only_absence_says_not_found(devbox):
    stranger, keyless = Devbox(devbox.client.project()), Devbox(devbox.client.project())
    keyless.client.key = "wrong"
    for method, path in (("GET", ""), ("DELETE", ""), ("POST", "/pause"), ("POST", "/resume"),
                         ("POST", "/exec"), ("POST", "/files/upload?path=/a"),
                         ("GET", "/files/download?path=/etc/passwd")):
        assert stranger.call(method, path, {"command": ["true"]})["code"] == 404
        assert keyless.call(method, path)["code"] == 401
    assert keyless.create()["code"] == 401
    for members in {"name": ""}, {"memory": "Not Found"}, {"env": {"FASTGPT_WORKDIR": "relative"}}:
        reply = stranger.create(**members)
        assert reply["code"] == 400 and "not found" not in reply["message"].lower()
    assert devbox.call("POST", "/exec", {"command": "true"})["code"] == 400
    assert devbox.call("GET", "/other")["code"] == 400 and devbox.phase() == "Running"


def test_the_gateway_reaches_a_port_only_with_that_devboxs_token(devbox):
    def get(token, port=8000):
        return devbox.client.request(None, "GET", "/health", {
            "Host": f"devbox-{gateway['uniqueID']}-{port}.invalid",
            "Authorization": f"Bearer {token}"})

    gateway = devbox.call("GET")["data"]["gateway"]
    devbox.exec("echo own >health; python -m http.server 8000 >/dev/null 2>&1 &")
    assert wait_until(lambda: (got := get(gateway["token"])).status == 200 and got,
                      "it listens").text == "own\n"
    other = Devbox(devbox.client.project())
    others = other.create()["data"]["gateway"]["token"]
    other.call("DELETE")
    assert [get(token).status for token in ("", "x", others, devbox.client.key)] == [401] * 4
    assert [get(gateway["token"], port).status for port in (0, 3128, "a-b")] == [400] * 3
