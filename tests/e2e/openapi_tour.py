"""Uses every native route, with every parameter and member that one daemon can be shown."""

from urllib.parse import urlencode

from archives import zipped
from harness import sleeper
from workspaces import ROOT_KEY, Workspace

AS_ROOT = {"Authorization": f"Bearer {ROOT_KEY}"}
SETTINGS = {
    "backend": "native", "run_as": "root", "network": "none", "environment": {"A": "b", "N": 1},
    "limits": {"memory_mib": 512, "cpu_cores": 1.5, "processes": 100, "disk_mib": 200},
    "startup_script": "echo up", "startup_once": True, "startup_timeout_seconds": 60,
    "idle_seconds": 600, "skills": [], "image": None}


def gives(status, response):
    assert response.status == status, response.text


def download(api, path):
    tag = api.call("GET", path).getheader("ETag")
    gives(206, api.call("GET", path, Range="bytes=1-", If_Range=tag))
    gives(304, api.call("GET", path, If_None_Match=tag))
    gives(416, api.call("GET", path, Range="bytes=99999999-"))


def two_pages(api, path):
    cursor = api.ok("GET", f"{path}?limit=1")["next_cursor"]
    api.ok("GET", f"{path}?cursor={cursor}")


def files(api):
    kept, deleted = api.upload("a b.txt", b"abc"), api.upload("b", b"")
    two_pages(api, "/v1/files")
    download(api, kept["url"])
    api.ok("DELETE", deleted["url"])
    gives(413, api.call("POST", "/v1/files?name=big", bytes(2 << 20)))


def runs(api):
    api.ok("PUT", "/v1/secrets/TOKEN", {"value": "hush-hush"})
    request = {
        "language": "python", "inputs": {"sheet": api.upload("s.csv", b"1")},
        "code": "def run(i):\n open('o', 'w'); open('more', 'w'); return {'o': 'o'}",
        "input_fields": [{"name": "sheet", "type": "file"},
                         {"name": "n", "type": "integer", "default": 1, "source": "start.n"}],
        "output_fields": [{"name": "o", "type": "file"}], "timeout_seconds": 60,
        "fail_on_stderr": True, "network": "public", "cloud": "shared", "secrets": ["TOKEN"],
        "execution_id": "e", "node_id": 1}
    api.ok("PUT", "/v1/executions/e/variables/start", {"n": 2})
    for _ in "first", "replayed":
        done = api.ok("POST", "/v1/runs", request, Idempotency_Key="once")
    gives(409, api.call("POST", "/v1/runs", request | {"node_id": 2}, Idempotency_Key="once"))
    api.ok("GET", f"/v1/runs/{done['id']}")
    api.ok("GET", "/v1/executions/e/variables/code-1.o")
    api.ok("GET", "/v1/executions/e")
    api.ok("DELETE", "/v1/executions/e")
    api.ok("GET", "/v1/secrets")
    api.ok("DELETE", "/v1/secrets/TOKEN")
    for members in ({"code": "def run(): 1 / 0"},
                    {"code": "", "input_fields": [{"name": "n", "type": "date"}]}):
        failed = api.ok("POST", "/v1/runs", {"language": "python"} | members)
        api.ok("GET", f"/v1/runs/{failed['id']}")


def live_runs(api):
    talker = api.submit("import os; os.write(1, b'1'); os.write(2, b'2')\n" + sleeper(7341))
    with api.stream(f"{talker}/events") as events:
        assert {next(events)[0], next(events)[0]} == {"stdout", "stderr"}
        api.ok("GET", talker)
        queued = api.submit("")
        gives(429, api.call("POST", "/v1/runs", {"language": "python", "code": ""}))
        api.ok("POST", f"{queued}/cancel")
        api.ok("POST", f"{talker}/cancel")
        assert list(events)[-1][0] == "result"


def flows(api):
    flow = {"execution_id": "f", "inputs": {"n": 1}, "nodes": [
        {"id": "good", "language": "javascript", "code": "const main = () => ({})"},
        {"id": "bad", "language": "python", "code": "1 / 0", "retries": 1,
         "retry_delay_seconds": 0},
        {"id": 3, "language": "python", "code": "",
         "input_fields": [{"name": "x", "type": "string", "source": "code-bad.x"}]}]}
    assert api.ok("POST", "/v1/flows", flow, Idempotency_Key="f")["nodes"]["3"]["attempts"] == 0
    api.ok("GET", "/v1/flows/f")


def history(api):
    gives(200, api.request({"code": "def main(): return {}", "variables": {}},
                           path="/sandbox/python"))
    two_pages(api, "/v1/runs")
    query = {"status": "error", "error_kind": "exception", "language": "python",
             "execution_id": "f", "node_id": "bad", "since": "2000-01-01T00:00:00Z",
             "until": "2200-01-01T00:00:00Z"}
    assert len(api.ok("GET", f"/v1/runs?{urlencode(query)}")["runs"]) == 2
    assert api.ok("GET", "/v1/stats")["steps"]


def server(api):
    for path in "/health", "/openapi.json":
        gives(200, api.without_key("GET", path))
    for name in "project", "capabilities?app=shop", "runtimes", "images", "usage":
        api.ok("GET", f"/v1/{name}")
    gives(200, api.call("GET", "/metrics"))
    gives(403, api.project().call("GET", "/metrics"))


def cloud(api):
    api.ok("PUT", "/v1/cloud", {
        "access_key_id": "TEST", "secret_access_key": "test", "region": "eu-west-1",
        "role": "arn:aws:iam::123456789012:role/runs", "memory_mib": 256,
        "vpc": {"subnet_ids": ["subnet-1"], "security_group_ids": ["sg-1"]}})
    api.ok("PUT", "/v1/cloud/default", {"cloud": "shared"})
    api.ok("GET", "/v1/cloud")
    api.ok("DELETE", "/v1/cloud")
    gives(404, api.call("GET", "/v1/cloud"))


def keys(api):
    made = api.ok("POST", "/v1/admin/keys", {"project": "shop", "label": "till"}, **AS_ROOT)
    api.ok("GET", "/v1/admin/keys", **AS_ROOT)
    api.ok("GET", "/v1/admin/projects", **AS_ROOT)
    api.ok("DELETE", f"/v1/admin/keys/{made['id']}", **AS_ROOT)


def apps(api):
    with Workspace(api, "shop") as workspace:
        api.ok("PUT", "/v1/apps/shop", {"image": "lost"})
        assert workspace.ensure()["upgrade_error"]
        assert api.ok("GET", "/v1/apps/shop/upgrade")["failures"]
    api.ok("PUT", "/v1/apps/shop", SETTINGS | {"name": "shop", "enabled": False})
    for path in "apps", "apps/shop", "capabilities?app=shop":
        api.ok("GET", f"/v1/{path}")
    gives(403, api.call("POST", "/v1/workspaces", {"app": "shop", "user": 1}))
    api.ok("DELETE", "/v1/apps/shop")


def lifecycle(api):
    with Workspace(api, "life", "ann", chat="c", scope="chat", **SETTINGS) as workspace:
        for route in "pause", "resume", "stop", "upgrade":
            api.ok("POST", f"{workspace.url}/{route}")
        workspace.get("/usage")
        exported = workspace.call("GET", "/export").bytes
        api.ok("POST", f"{workspace.url}/import?path=copy&chat=c", exported)
        api.ok("POST", f"{workspace.url}/archive")
        download(api, f"{workspace.url}/export")
        assert api.ok("GET", "/v1/workspaces?app=life&user=ann&chat=c&state=archived")["workspaces"]
        api.ok("POST", "/v1/admin/consolidate", {"project": "default", "app": "life"}, **AS_ROOT)
        for_real = {"dry_run": False, "stream": True}
        with api.stream("/v1/admin/consolidate", for_real, ROOT_KEY) as events:
            assert list(events)[-1][1]["merged"] == 1
        assert workspace.get()["merged_into"]
        two_pages(api, "/v1/workspaces")
        api.ok("GET", "/v1/apps/life/upgrade")


def commands(api):
    with Workspace(api, startup_script="echo nonsense >$SANDLOT_ENV") as workspace:
        workspace.sh("cat; seq 100000; seq 100000 >&2", stdin="in", chat="c", directory="/tmp",
                     environment={"A": "b"}, language="shell", shell="main", timeout_seconds=60)
        api.ok("DELETE", f"{workspace.url}/shells/main")
        talk = "echo out; echo error >&2"
        with api.stream(f"{workspace.url}/exec", {"command": talk, "stream": True}) as events:
            assert list(events)[-1][0] == "result"
        command = "/commands/" + workspace.exec(f"{talk}; sleep 999", background=True)["id"]
        with api.stream(f"{workspace.url}{command}/events") as events:
            assert {next(events)[0] for _ in range(3)} == {"start", "stdout", "stderr"}
            workspace.post(f"{command}/kill", signal="KILL")
            assert list(events)[-1][0] == "result"
        workspace.get(command)
        workspace.get("/commands")
        for stream in "stdout", "stderr":
            gives(200, workspace.call("GET", f"{command}/{stream}"))
            gives(206, workspace.call("GET", f"{command}/{stream}", Range="bytes=1-"))
        gives(101, workspace.call(
            "GET", "/terminal?chat=c&directory=.&command=true&columns=100&rows=30",
            Connection="Upgrade", Upgrade="websocket", Sec_WebSocket_Version="13",
            Sec_WebSocket_Key="AAAAAAAAAAAAAAAAAAAAAA=="))
        with api.stream(f"{workspace.url}/exec", {"command": "sleep 9", "stream": True}) as events:
            api.ok("POST", f"{workspace.url}/stop")
            assert list(events)[-1][0] == "error"


def workspace_files(api):
    with Workspace(api) as workspace:
        place = {"path": "d", "chat": "c"}
        workspace.post("/mkdir", **place)
        with api.stream(f"{workspace.url}/watch?path=d&chat=c&exclude=a,b") as events:
            assert next(events)[0] == "start"
            workspace.write("d/a #1", b"one\ntwo\nthree\n", chat="c", mode="600")
            assert next(events)[0] == "change"
        workspace.post("/move", **{"from": "d/a #1", "to": "d/b"}, overwrite=True, chat="c")
        workspace.post("/replace", path="d/b", old="two", new="2", all=True, chat="c")
        gives(409, workspace.call("POST", "/replace", place | {"path": "d/b", "old": "x",
                                                               "new": ""}))
        workspace.sh("ln -s b d/link", chat="c")
        workspace.get("/stat", **place)
        workspace.get("/list", **place, depth=2, exclude="x,y", limit=1, offset=1)
        search = place | {"exclude": ["x"], "limit": 1, "offset": 0}
        assert workspace.post("/glob", pattern="*", **search)["next_offset"]
        assert workspace.post("/grep", pattern="2", glob="*", literal=True, ignore_case=True,
                              context=1, **search)["matches"]
        download(api, f"{workspace.url}/files/d/b?chat=c")
        api.ok("POST", f"{workspace.url}/uploads?chat=c&name=n", b"bytes")
        workspace.post("/previews", **place, whole_workspace=False, ttl_seconds=60)
        workspace.post("/previews", port=8000)
        gives(200, workspace.file("DELETE", "d", chat="c", recursive="true"))


def contexts(api):
    with Workspace(api) as workspace:
        def cell(code, **members):
            return workspace.post("/contexts/python", code=code, chat="c", name="n", **members)

        assert cell("import os; os._exit(1)", reset=True, timeout_seconds=60)["context"]["lost"]
        shown = cell("import pandas, PIL.Image, sys\n"
                     "for stream in sys.stdout, sys.stderr: print('x' * 300_000, file=stream)\n"
                     "display(pandas.Series([1])); display(PIL.Image.new('1', (1, 1))); 42")
        assert [result["type"] for result in shown["results"]] == ["table", "image", "text"]
        cell("1 / 0")
        assert workspace.get("/contexts")["contexts"]
        api.ok("DELETE", f"{workspace.url}/contexts/python?chat=c&name=n")


def skills(api):
    package = {"SKILL.md": "---\nname: notes\ndescription: Keeps\n---\n", "entrypoint.sh": "true"}
    api.ok("POST", "/v1/skills?name=notes&encoding=cp932", zipped(package))
    with Workspace(api, skills=["notes"]) as workspace:
        assert workspace.get("/skills")["skills"]
    api.ok("POST", "/v1/skills/notes/workspace", {"idle_seconds": 60})
    api.ok("POST", "/v1/skills/notes/publish")
    for path in "skills", "skills/notes", "skills/notes/upgrade":
        api.ok("GET", f"/v1/{path}")
    api.ok("DELETE", "/v1/skills/notes")


TOUR = [files, runs, live_runs, flows, history, server, cloud, keys, apps, lifecycle, commands,
        workspace_files, contexts, skills]
