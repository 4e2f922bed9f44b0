"""MCP: the official clients on both transports, then the protocol and the tools by plain POSTs."""

import base64
import json
import os
import re
import socket
import subprocess
import urllib.request
from urllib.parse import urlencode

import pytest

from archives import zipped
from harness import SANDLOT, answer, environment, sandlot, skip_unless, wait_until
from platforms import NODE, SDK
from workspaces import Workspace

TOOLS = {"run_code", "shell", "read_file", "write_file", "edit_file", "grep", "find", "ls",
         "get_file_url", "list_skills"}
LIBRARIES = ["sdk", "client"]
NEWEST = "2026-07-28"
DECLARED = {"_meta": {"io.modelcontextprotocol/protocolVersion": NEWEST,
                      "io.modelcontextprotocol/clientCapabilities": {}}}


def message(method, params=None, id=1):
    return {"jsonrpc": "2.0", "method": method, "params": params or {}} | ({"id": id} if id else {})


def tool_call(name, id=1, /, **arguments):
    return message("tools/call", {"name": name, "arguments": arguments}, id)


def text_of(result):
    text = "".join(part.get("text", "") for part in result["content"])
    assert len(text.encode()) <= 50 << 10 and len(text.splitlines()) <= 2000
    return text


class Tools:
    def ok(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert not result["isError"], result
        return text_of(result)

    def error(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert result["isError"], result
        return text_of(result)


class Plain(Tools):
    """Sends no handshake, and no header but the key."""

    def __init__(self, daemon, **query):
        self.daemon = daemon
        self.path = f"/mcp?{urlencode(query)}"

    def start(self, body, **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.daemon.send(body if isinstance(body, str) else json.dumps(body), path=self.path,
                                headers={"Authorization": f"Bearer {self.daemon.key}"} | named)

    def post(self, body, **headers):
        return answer(self.start(body, **headers))

    def call(self, name, /, **arguments):
        return self.post(tool_call(name, **arguments)).json["result"]


class Official(Tools):
    def __init__(self, **connection):
        skip_unless(NODE.exists() and (SDK / "node_modules").exists(),
                    "the MCP SDK needs what scripts/test installs")
        self.process = subprocess.Popen([NODE, SDK / "mcp.mjs", json.dumps(connection)], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def send(self, request):
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, params=None, **options):
        self.send({"method": method, "params": params or {}, **options})
        return self.receive()

    def call(self, name, /, **arguments):
        return self.ask("callTool", {"name": name, "arguments": arguments})["result"]


@pytest.fixture
def mcp(workspace):
    return Plain(workspace.client, **workspace.identity)


@pytest.fixture(params=[f"{library} {way}" for library in LIBRARIES for way in ("http", "stdio")])
def official(request, workspace):
    library, way = request.param.split()
    daemon, names = workspace.client, workspace.identity | {"chat": "c 1"}
    url = f"http://127.0.0.1:{daemon.port}"
    connection = {
        "http": {"url": f"{url}/mcp?{urlencode(names)}",
                 "headers": {"Authorization": f"Bearer {daemon.key}"}},
        "stdio": {"command": SANDLOT, "env": environment(api_key=daemon.key, url=url),
                  "args": ["mcp", *(f"--{name}={value}" for name, value in names.items())]}}[way]
    client = Official(library=library, **connection)
    yield client
    client.process.communicate(timeout=60)
    assert client.process.returncode == 0


def test_an_official_client_gets_a_computer(official, workspace):
    tools = {tool["name"]: tool for tool in official.ask("listTools")["result"]["tools"]}
    assert set(tools) == TOOLS
    assert tools["grep"]["annotations"]["readOnlyHint"]
    assert not tools["shell"]["annotations"]["readOnlyHint"]
    for tool in tools.values():
        assert not {"app", "user", "chat"} & set(tool["inputSchema"]["properties"])

    official.ok("write_file", path="src/a.py", content="n = 20\n")
    official.ok("edit_file", path="src/a.py", old_text="20", new_text="21")
    assert workspace.read("src/a.py", chat="c 1") == b"n = 21\n"
    assert official.ok("read_file", path="src/a.py") == "n = 21\n"
    assert official.ok("ls") == "src/\n"
    assert official.ok("find", pattern="*.py") == "src/a.py\n"
    assert official.ok("grep", pattern=r"\d+") == "src/a.py:1:n = 21\n"
    assert official.ok("shell", command="pwd") == "/workspace/sessions/c 1\n"
    assert official.ok("list_skills") == "No skills are installed."
    url = re.search(r"http\S+", official.ok("get_file_url", path="src/a.py"))[0]
    assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read() \
        == b"n = 21\n"
    official.ok("run_code", code="from src.a import n")
    assert official.ok("run_code", code="print('é'); n * 2") == "é\n42"
    (image,) = official.call(
        "run_code", code="from PIL import Image; Image.new('RGB', (3, 3))")["content"]
    assert base64.b64decode(image["data"]).startswith(b"\x89PNG")
    assert "nothing was changed" in official.error("edit_file", path="src/a.py", old_text="20",
                                                   new_text="")
    assert official.ask("callTool", {"name": "fly", "arguments": {}})["error"]["code"] == -32602

    nap = {"name": "shell", "arguments": {"command": "sleep 1.2; echo up"}}
    slow = official.ask("callTool", nap, timeout=60_000)
    assert slow["progress"] >= 1 and text_of(slow["result"]) == "up\n"

    official.send({"method": "callTool",
                   "params": {"name": "shell", "arguments": {"command": "sleep 8201"}}})
    sleeper = workspace.sleeper(8201)
    assert official.ok("shell", command="echo beside") == "beside\n"
    official.send("abort")
    assert "error" in official.receive()
    wait_until(lambda: not sleeper.alive, "the cancelled command has ended")


def test_revisions_are_negotiated(daemon):
    mcp = Plain(daemon)
    for asked, agreed in [("2024-11-05",) * 2, ("2025-06-18",) * 2, ("1999", "2025-11-25")]:
        result = mcp.post(message("initialize", {"protocolVersion": asked})).json["result"]
        assert (result["protocolVersion"], result["capabilities"]) == (agreed, {"tools": {}})
    noted = mcp.post(message("notifications/initialized", id=None))
    assert (noted.status, noted.bytes) == (202, b"")
    assert mcp.post(message("ping", id="é")).json == {"jsonrpc": "2.0", "id": "é", "result": {}}

    found = mcp.post(message("server/discover", DECLARED)).json["result"]
    assert found["supportedVersions"][0] == NEWEST and "/workspace" in found["instructions"]
    listed = mcp.post(message("tools/list", DECLARED), Mcp_Method="tools/list").json["result"]
    assert listed["resultType"] == "complete" and listed["ttlMs"] > 0
    refused = mcp.post(message("tools/list"), MCP_Protocol_Version="2099-01-01")
    assert (refused.status, refused.json["error"]["code"]) == (400, -32022)
    assert refused.json["error"]["data"]["supported"] == found["supportedVersions"]

    batch = [message("ping"), message("notifications/initialized", id=None), message("no", id=2)]
    assert {reply["id"]: "error" in reply for reply in mcp.post(batch).json} == {1: False, 2: True}


def test_bad_messages_get_errors_of_json_rpc(daemon):
    mcp = Plain(daemon)
    for body, headers, status, code in [
            ("{", {}, 400, -32700),
            ("7", {}, 400, -32600),
            ([], {}, 400, -32600),
            ([message("ping")] * 33, {}, 400, -32600),
            (message("tools/call", id=None), {}, 400, -32600),
            (message("prompts/list"), {}, 200, -32601),
            (message("prompts/list", DECLARED), {}, 404, -32601),
            (tool_call("fly"), {}, 200, -32602),
            (tool_call("shell", command="true"), {"Mcp_Name": "ls"}, 400, -32020),
            (message("ping", DECLARED), {"MCP_Protocol_Version": "2025-11-25"}, 400, -32020),
            (message("ping"), {"Authorization": "Bearer wrong"}, 401, -32600),
            (message("ping"), {"Authorization": ""}, 401, -32600),
            (message("ping"), {"Origin": "http://localhost.example"}, 403, -32600),
            (message("ping"), {"Origin": "http://a.example", "Host": "a.example"}, 403, -32600)]:
        response = mcp.post(body, **headers)
        assert (response.status, response.json["error"]["code"]) == (status, code), body
    assert mcp.post(message("ping"), Origin="http://localhost:3000").status == 200
    assert [daemon.call(method, "/mcp").status for method in ("GET", "DELETE")] == [405, 405]


def test_the_connection_picks_the_workspace(client):
    def where(**query):
        return Plain(client, **query).ok("shell", command="echo . >>$PWD/n; pwd; wc -l <n").split()

    assert [where(), where()] == [["/workspace", "1"], ["/workspace", "2"]]
    assert where(chat="c") == ["/workspace/sessions/c", "1"]
    assert where(chat="c", scope="chat") == where(user="ann") == ["/workspace", "1"]
    by_header = Plain(client).post(tool_call("read_file", path="n"), X_Sandlot_User="ann")
    assert text_of(by_header.json["result"]) == ".\n"
    assert "no parameter" in Plain(client).error("read_file", path="n", user="ann")
    for query in {"usr": "ann"}, {"user": ""}, {"scope": "chat"}:
        assert Plain(client, **query).post(message("ping")).status == 400
    assert Plain(client, user="a").post(message("ping"), X_Sandlot_User="b").status == 400

    made = client.ok("GET", "/v1/workspaces")["workspaces"]
    assert {(w["app"], w["user"], w["chat"]) for w in made} == {
        ("mcp", "default", None), ("mcp", "default", "c"), ("mcp", "ann", None)}
    for each in made:
        client.ok("DELETE", f"/v1/workspaces/{each['id']}")
    client.ok("PUT", "/v1/apps/mcp", {"enabled": False})
    assert "turned off" in Plain(client).error("ls")


def test_only_its_own_client_cancels_a_call(mcp, workspace):
    calls = {name: mcp.start(tool_call("shell", 5, command=f"sleep {marker}"), Mcp_Session_Id=name)
             for name, marker in [("a", 8202), ("b", 8203)]}
    first, second = workspace.sleeper(8202), workspace.sleeper(8203)
    mcp.post(message("notifications/cancelled", {"requestId": 5}, None), Mcp_Session_Id="a")
    assert answer(calls["a"]).status == 202
    wait_until(lambda: not first.alive, "the cancelled command has ended")
    assert second.alive
    calls["b"].close()
    wait_until(lambda: not second.alive, "the dropped command has ended")


def test_failures_tell_the_model_what_to_do(mcp):
    assert mcp.error("shell", command="echo a; echo b >&2; echo c; exit 3") == \
        "a\nb\nc\nCommand exited with code 3"
    assert "syntax error" in mcp.error("shell", command="if then")
    assert "timed out" in mcp.error("shell", command="sleep 9", timeout="0.1")
    assert mcp.ok("shell", command="true") == "(no output)"
    text = mcp.error("run_code", code="print('before')\nmissing")
    assert re.match(r"before\nTraceback.*line 2.*NameError.*context is new", text, re.DOTALL)
    assert "keeps its variables" in mcp.error("run_code", code="while 1: pass", timeout=0.1)
    assert "variables are lost" in mcp.error("run_code", code="import os; os._exit(1)")
    assert "Earlier variables were lost" in mcp.ok("run_code", code="1")
    assert mcp.ok("run_code", language="javascript", code="console.error('e'); 1") == \
        "[stderr]\ne\n1"

    mcp.ok("shell", command="printf 'a\\na\\n' >two; head -c 9 /dev/zero >zeros")
    mcp.ok("write_file", path="empty", content="")
    assert mcp.ok("read_file", path="empty") == "(the file is empty)"
    for name, arguments, advice in [
            ("read_file", {}, "path is missing"),
            ("read_file", {"path": 1}, "must be a string"),
            ("read_file", {"path": "none"}, "Use ls or find"),
            ("read_file", {"path": "/etc/passwd"}, "Use shell"),
            ("read_file", {"path": "/var/log/sandlot/../../../etc/passwd"}, '".."'),
            ("read_file", {"path": "zeros"}, "binary"),
            ("read_file", {"path": "two", "offset": 3}, "has 2 lines"),
            ("read_file", {"path": "two", "limit": 0}, "1 or more"),
            ("edit_file", {"path": "two", "old_text": "b", "new_text": "c"}, "must match exactly"),
            ("edit_file", {"path": "two", "old_text": "a", "new_text": "c"}, "set replace_all"),
            ("grep", {"pattern": "("}, "parenthesis"),
            ("ls", {"path": "none"}, "No such file"),
            ("get_file_url", {"path": "."}, "whole workspace"),
            ("get_file_url", {"paths": ["two", "none"]}, "none"),
            ("run_code", {"code": "1", "language": "ruby"}, "python or javascript"),
            ("shell", {"command": "true", "timeout": 120_000}, "in seconds")]:
        assert advice in mcp.error(name, **arguments)
    assert mcp.ok("edit_file", path="two", old_string="a", new_string="c", replace_all=True) == \
        "Replaced 2 occurrences in two"


def read_all(mcp, name, **arguments):
    """Follows the notes at the end of each part."""
    whole = ""
    while note := re.search(r"\[[^\n]*Continue with offset=(\d+)[^\n]*\]$",
                            text := mcp.ok(name, **arguments)):
        whole += text[:note.start()]
        arguments["offset"] = int(note[1])
    return whole + text


@pytest.mark.parametrize("lines, width", [(2001, 1), (300, 200), (3000, 100)])
def test_long_output_says_where_the_rest_is(mcp, lines, width):
    code = f"for n in range({lines}): print(f'{{n:é>{width}}}')"
    expected = "".join(f"{n:é>{width}}\n" for n in range(lines))
    for text in mcp.ok("run_code", code=code), mcp.ok("shell", command=f'python -c "{code}"'):
        shown, note = text.rsplit("\n", 1)
        assert expected.endswith(f"\n{shown}\n")
        assert read_all(mcp, "read_file", path=re.search(r"is in (\S+)", note)[1]) == expected
        assert "The full output" in note


def test_long_files_and_lists_come_in_parts(mcp, workspace):
    content = "".join(f"line {n}\n" for n in range(5000))
    mcp.ok("write_file", path="long", content=content)
    assert read_all(mcp, "read_file", path="long") == content
    assert mcp.ok("read_file", path="/workspace/long", offset=3, limit=1).startswith("line 2\n[")
    assert len(read_all(mcp, "grep", pattern="line", limit=9999).splitlines()) == 5000
    assert mcp.ok("grep", pattern="LINE 7$", ignore_case=True, context=1) == \
        "long-7-line 6\nlong:8:line 7\nlong-9-line 8\n--\n"
    workspace.write("wide", ("表" * 30_000 + "\nend").encode())
    assert re.fullmatch(r"表+\n\[Line 1 is truncated.*offset=2.\]", mcp.ok("read_file", path="wide"))
    assert re.match(r"表+\nend\n\[Output truncated", mcp.ok("shell", command="cat wide"))

    workspace.sh("mkdir -p many/node_modules; cd many; touch {1..1200}.txt node_modules/x.txt")
    assert len(set(read_all(mcp, "find", pattern="*.txt").splitlines())) == 1200
    assert len(set(read_all(mcp, "ls", path="many").splitlines())) == 1201


@pytest.mark.conformance
def test_a_chat_has_its_directory_skills_and_pictures(client):
    skill = "---\nname: notes\ndescription: Keeps notes\n---\nWrite it down.\n"
    client.ok("POST", "/v1/skills", zipped({"SKILL.md": skill}))
    with Workspace(client, skills=["notes"]) as workspace:
        mcp = Plain(client, chat="new", **workspace.identity)
        assert mcp.ok("ls") == "(empty directory)"
        listed = mcp.ok("list_skills")
        path = re.fullmatch(r"notes: Keeps notes\n  Instructions: (\S+)\n", listed)[1]
        assert mcp.ok("read_file", path=path) == skill
        assert mcp.ok("find", pattern="SKILL.md", path="/workspace") == f"{path}\n"
        picture = b"\xff\xd8\xff" + os.urandom(300_000)
        workspace.write("a.jpg", picture, chat="new")
        (image,) = mcp.call("read_file", path="a.jpg")["content"]
        assert (image["mimeType"], base64.b64decode(image["data"])) == ("image/jpeg", picture)


def test_stdio_answers_all_that_it_was_sent(daemon, workspace):
    lines = [json.dumps(tool_call("shell", n, command=f"echo {n}")) for n in range(1, 21)]
    options = ["mcp", "--url", f"127.0.0.1:{daemon.port}", "--app", "app",
               "--user", workspace.identity["user"]]
    done = sandlot(*options, stdin="\n".join([*lines, "", "{"]), api_key=daemon.key)
    replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
    assert (done.returncode, done.stderr, replies.pop(None)["error"]["code"]) == (0, "", -32700)
    assert {n: text_of(r["result"]) for n, r in replies.items()} == \
        {n: f"{n}\n" for n in range(1, 21)}
    refused = json.loads(sandlot(*options, stdin=lines[0], api_key="wrong").stdout)
    assert refused["id"] == 1 and "key" in refused["error"]["message"]


def test_stdio_says_when_no_daemon_runs():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        done = sandlot("mcp", "--url", f"127.0.0.1:{unheard.getsockname()[1]}", api_key="key",
                       stdin=json.dumps(message("initialize")))
    assert done.returncode == 1 and "sandlot serve" in done.stderr
    assert "sandlot serve" in json.loads(done.stdout)["error"]["message"]
