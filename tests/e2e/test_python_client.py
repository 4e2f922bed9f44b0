"""clients/python, installed outside the checkout, against a real daemon."""

import asyncio
import dataclasses
import hashlib
import inspect
import io
import os
import pickle
import tracemalloc
import urllib.request
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from clients import RetryRules, address_of, assert_prints_its_comments, from_manual, succeed
from faults import FaultyProxy
from harness import sleeper, wait_until
from python_client import connect, package, python_project

ODD_NAMES = ["a b", "#1", "100%", "%2F", "why?", "a+b&c=d", "..x", "表😀", "e\u0301", "a\\b", "a\nb"]
MISUSES = """
from sandlot import AsyncSandlot, Sandlot


async def misuse(blocking: Sandlot, awaited: AsyncSandlot) -> None:
    blocking.runs.run("", timeout=1)  # type: ignore[call-arg]
    blocking.runs.submit("", output_fields={"n": "int"})  # type: ignore[dict-item]
    blocking.runs.run("").output  # type: ignore[attr-defined]
    blocking.workspaces.ensure("a", "u").exec("").stdout + 1  # type: ignore[operator]
    next(blocking.files.list()).size + ""  # type: ignore[operator]
    (await awaited.runs.run("", language="ruby"))  # type: ignore[arg-type]
    (await awaited.workspaces.get("")).stream("", shel="")  # type: ignore[call-arg]
"""


@pytest.fixture
def api(connect, client):
    return connect(*address_of(client).values())


@pytest.fixture
def box(api):
    made = api.workspaces.ensure("app", "ann", "chat #1")
    yield made
    made.delete()


def test_the_manuals_examples_run_and_type_check(python_project, client):
    source = from_manual("Python", "python")
    (python_project / "examples.py").write_text(source)
    printed = succeed("venv/bin/python", "-W", "error", "examples.py", cwd=python_project,
                      **address_of(client))
    assert_prints_its_comments(source, printed)
    (python_project / "misuses.py").write_text(MISUSES)
    (python_project / "mypy.ini").write_text("[mypy]\n[mypy-httpx.*]\nfollow_imports = skip\n")
    succeed("/usr/bin/mypy", "--strict", "--python-executable", "venv/bin/python", "examples.py",
            "misuses.py", "--cache-dir", os.devnull, cwd=python_project)


def test_both_clients_have_the_same_methods(package):
    def methods(name):
        return {method: list(inspect.signature(function).parameters) for method, function
                in inspect.getmembers(getattr(package, name), callable) if method[0] != "_"}

    for name in "Sandlot", "Runs", "Files", "Flows", "Workspaces", "Workspace", "WorkspaceFiles":
        assert methods(name) == methods(f"Async{name}")
    assert methods("Runs")["run"][:3] == ["self", "code", "inputs"]


def test_its_records_have_the_members_that_the_api_describes(package, python_project, daemon):
    description = daemon.ok("GET", "/openapi.json")
    for record, schemas in {
        "Run": "Run NodeResult", "File": "RunFile StoredFile", "Command": "Command", "Cell": "Cell",
        "CellResult": "TextResult TableResult ImageResult", "Failure": "RunError", "Entry": "Entry",
        "WorkspaceInfo": "Workspace", "Match": "Match", "Preview": "Preview", "FlowProgress": "Flow"
    }.items():
        assert {field.name for field in dataclasses.fields(getattr(package, record))} == {
            member for schema in schemas.split()
            for member in description["components"]["schemas"][schema]["properties"]}
    version = description["info"]["version"]
    (metadata,) = python_project.glob(f"venv/lib/*/site-packages/sandlot-{version}.dist-info")
    assert ["Apache License" in path.read_text() for path in metadata.rglob("LICENSE")] == [True]


def test_values_survive(api):
    values = {"big": 10**40 + 1, "text": "é\u2028😀\ud800", "flag": True, "half": 0.5,
              "nested": {"deep": [-2**70]}, "rows": [1], "bytes": bytes(range(256)),
              "moment": datetime(2025, 4, 30, 9, 30, 1, 123456, timezone(timedelta(hours=8))),
              "naive": datetime(2025, 4, 30, 9, 30)}
    types = dict(zip(values, "integer string boolean number object array binary date date".split()))
    code = """def run(inputs):
        assert (inputs.nothing, inputs.price, type(inputs.bytes)) == (None, 1.5, bytes)
        kept = {name: value for name, value in inputs.items() if name not in ("nothing", "price")}
        return kept | {"day": inputs.day.date()}"""
    values["day"], types["day"] = date(2025, 4, 30), "date"
    inputs = values | {"nothing": None, "price": Decimal("1.5")}
    assert api.runs.run(code, inputs, output_fields=types).check().outputs == values
    assert api.runs.wait(api.runs.submit(code, inputs, output_fields=types)).outputs == values
    for value, error in (float("nan"), ValueError), ({1}, TypeError):
        with pytest.raises(error, match="JSON"):
            api.runs.run("", {"value": value})


def test_a_failed_run_is_returned_and_check_raises(api, package):
    run = api.runs.run("\nfunction main() { throw Error('no') }", language="javascript")
    assert (run.status, run.error.kind, run.error.line) == ("error", "exception", 2)
    with pytest.raises(package.CodeFailedError, match=r"exception: .*no \(line 2\)") as raised:
        run.check()
    assert raised.value.result is run
    fields = {"n": "integer", "m": package.Field("string", default=None)}
    assert [f.name for f in api.runs.run("", {"n": "x"}, input_fields=fields).error.fields] == ["n"]


def test_runs_are_followed_cancelled_and_listed(api, package):
    code = "import os; os.write(1, b'up\\n')\n" + sleeper(7343)
    started = api.runs.submit(code, execution_id="e@1")
    events = api.runs.follow(started)
    assert next(events) == package.Output("stdout", "up\n")
    assert api.runs.get(started.id).status == "running"
    assert api.runs.cancel(started).error.kind == "cancelled"
    assert [event.error_kind for event in events] == ["cancelled"]
    assert next(api.runs.follow(started)).text == "up\n"
    ids = [api.runs.run("def run(): return {}", idempotency_key=key).id for key in "aab"]
    assert [run.id for run in api.runs.list(page_size=1)] == [ids[2], ids[0], started.id]
    assert [run.id for run in api.runs.list(execution_id="e@1", status="error")] == [started.id]
    in_the_east = started.created_at.astimezone(timezone(timedelta(hours=8)))
    assert list(api.runs.list(until=in_the_east - timedelta(seconds=1))) == []
    assert len(list(api.runs.list(since=in_the_east - timedelta(seconds=1)))) == 3


def test_files_go_in_and_come_out(api, package, tmp_path):
    (tmp_path / "a #1.txt").write_bytes(b"path")
    opened = io.BytesIO(b"..opened")
    opened.seek(2)
    files = [api.files.upload(tmp_path / "a #1.txt"), api.files.upload("téxt", "t"),
             api.files.upload(opened, "o"), api.files.upload(iter([b"it", b"", b"er"]), "i"),
             api.files.upload(b"", "empty")]
    assert [api.files.read(f) for f in files] == [b"path", "téxt".encode(), b"opened", b"iter", b""]
    assert [file.name for file in api.files.list(page_size=2)][::-1] == [f.name for f in files]
    assert [api.files.upload(b"", name).name for name in ODD_NAMES] == ODD_NAMES
    run = api.runs.run("def run(i): open('more', 'w'); return {'same': i.f}", {"f": files[0]},
                       output_fields={"same": "file"}).check()
    assert [file.path for file in run.files] == ["more"]
    saved = tmp_path / "saved"
    api.files.download(run.outputs["same"], saved)
    api.files.delete(files[1].id)
    with pytest.raises(package.NotFoundError):
        api.files.download(files[1], saved)
    assert saved.read_bytes() == b"path" and len(os.listdir(tmp_path)) == 2
    with pytest.raises(ValueError, match="pass a Path"):
        api.files.upload("sales.csv")


def test_large_files_are_streamed(api, box, package, tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.write(os.urandom(1 << 20) * 24)
    tracemalloc.start()
    try:
        api.files.download(api.files.upload(tmp_path / "large"), tmp_path / "stored")
        box.files.write("large", tmp_path / "stored")
        box.files.download("large", tmp_path / "back")
        assert tracemalloc.get_traced_memory()[1] < 6 << 20
    finally:
        tracemalloc.stop()
    assert len({hashlib.md5(file.read_bytes()).digest() for file in tmp_path.iterdir()}) == 1

    cut_short = box.files.stream("large")
    next(cut_short)
    box.stop()
    with pytest.raises(package.ConnectionFailedError):
        list(cut_short)


def test_flows(api, package):
    Node, Field = package.Node, package.Field
    api.flows.set_variables("执行:1", "start", {"a?b/c": 2**70})
    flow = api.flows.run({
        "a": Node("def run(i): return {'b': open(i.f, 'rb').read() + b'%d' % i.n}",
                  input_fields={"f": Field("file", "inputs.f"),
                                "n": Field("integer", 'start["a?b/c"]')},
                  output_fields={"b": "binary"}),
        "bad": Node("1 / 0", retries=1),
        "after": Node("", input_fields={"x": Field("string", source="code-bad.x")}),
    }, {"f": api.files.upload(b"\xff", "f")}, execution_id="执行:1")
    assert flow.nodes["a"].outputs == {"b": b"\xff%d" % 2**70}
    assert (flow.nodes["bad"].attempts, flow.skipped) == (2, {"after": "bad"})
    with pytest.raises(package.CodeFailedError, match="node bad: exception: ZeroDivision"):
        flow.check()
    assert [node.status for node in api.flows.get("执行:1").nodes] == ["ok", "error", "skipped"]
    assert api.flows.get_variable("执行:1", 'start["a?b/c"]') == 2**70


def test_commands_and_cells(box, package, client):
    done = box.exec("pwd; cat; echo $A >&2; exit 3", stdin="in", environment={"A": "a"})
    assert (done.stdout, done.exit_code) == ("/workspace/sessions/chat #1\nin", 3)
    with pytest.raises(package.CodeFailedError, match="^exit code 3: a$"):
        done.check()
    *pieces, last = box.stream("print('é\u2028' * 200_000)", language="python")
    assert "".join(piece.text for piece in pieces) == "é\u2028" * 200_000 + "\n" and last.truncated

    events = box.stream("echo up >&2; sleep 7344")
    assert next(events) == package.Output("stderr", "up\n")
    sleep = wait_until(lambda: client.find("sleep", "7344"), "it sleeps")[0]
    events.close()
    wait_until(lambda: not sleep.alive, "it is killed")

    started = box.start("echo up; sleep 999")
    events = box.follow(started)
    assert next(events).text == "up\n" and box.get_command(started.id).exit_code is None
    box.kill(started, "TERM")
    assert list(events)[-1].exit_code == 143

    cell = box.run_cell("import PIL.Image; PIL.Image.new('1', (1, 1))").check()
    assert cell.results[0].data.startswith(b"\x89PNG") and cell.context.cells == 1

    events = box.stream("echo up; sleep 999")
    next(events)
    box.stop()
    with pytest.raises(package.ConflictError):
        list(events)


def test_cancelling_a_task_kills_its_command(package, client):
    async def scenario():
        async with package.AsyncSandlot(*address_of(client).values()) as api:
            box = await api.workspaces.ensure("app", "ann")
            task = asyncio.create_task(box.exec("sleep 7345"))
            (sleep,) = await asyncio.to_thread(
                wait_until, lambda: client.find("sleep", "7345"), "it sleeps")
            task.cancel()
            await asyncio.to_thread(wait_until, lambda: not sleep.alive, "it is killed")
            await box.delete()
            assert task.cancelled()

    asyncio.run(scenario())


def test_a_workspaces_files(box, package):
    for name in ODD_NAMES:
        assert box.files.write(f"{name}/{name}", name).path == f"sessions/chat #1/{name}/{name}"
        assert box.files.read(f"./{name}//{name}") == name.encode()
        assert box.files.stat(name).name == name
        box.files.delete(name, recursive=True)
    for path in "../x", "a/../b", "../../../stop":
        with pytest.raises(package.InvalidRequestError, match=r'has "\.\."'):
            box.files.write(path, "")
    for path in "..", ".", "":
        with pytest.raises(ValueError):
            box.files.delete(path)
    assert box.files.write("/workspace/top", "One\ntwo\n", mode=0o700).mode == "700"
    assert box.files.mkdir("d/e").type == "directory"
    assert box.files.move("/workspace/top", "d/f").name == "f"
    for content in None, {}, io.StringIO():
        with pytest.raises(TypeError, match="content|binary"):
            box.files.write("d/f", content)
    assert box.files.replace("d/f", "two", "2") == 1
    (match,) = box.files.grep("one", ignore_case=True, context=1)
    assert (match.line, match.after) == (1, ["2"])
    assert [entry.name for entry in box.files.list(depth=2, exclude=["e"])] == ["d", "f"]
    assert urllib.request.urlopen(box.preview("d/f").url).read() == b"One\n2\n"
    box.exec("touch d/e/{1..1005}.n").check()
    assert len({entry.name for entry in box.files.glob("*.n")}) == 1005


def test_a_workspaces_life(api, package):
    made = api.workspaces.ensure("a/b", "表 ?", "c", scope="chat", settings={"idle_seconds": 99})
    assert api.workspaces.get(made.id).info.settings == {"idle_seconds": 99}
    again = api.workspaces.ensure("a/b", "表 ?", "c", scope="chat", settings={"idle_seconds": None})
    assert (again.id, made.refresh().settings) == (made.id, {})
    assert [step().state for step in (made.pause, made.resume, made.stop, made.archive)] == [
        "paused", "running", "stopped", "archived"]
    assert [info.id for info in api.workspaces.list(user="表 ?", state="archived")] == [made.id]
    assert made.delete().state == made.info.state == "deleted"
    with pytest.raises(package.NotFoundError):
        made.refresh()


def test_refusals_are_typed(api, connect, package):
    with pytest.raises(package.InvalidRequestError, match="timeout_seconds") as raised:
        api.runs.run("", timeout_seconds=-1)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.status, copy.kind) == (400, "invalid_request")
    with pytest.raises(package.ForbiddenError):
        api.request("GET", "/metrics")
    with pytest.raises(package.UnauthorizedError):
        connect(api.url, "wrong").files.upload(bytes(1 << 20), "f")
    assert api.request("put", "/v1/secrets/S", {"value": "v"})["name"] == "S"


def test_its_settings(package, client, monkeypatch):
    import httpx  # Here, since every rig collects this file, and one emulates its CPU.

    for name in address_of(client):
        monkeypatch.delenv(name, raising=False)
    assert package.Sandlot(api_key="k").url == "http://127.0.0.1:7263"
    for url, key, cause in ((None, None, "SANDLOT_API_KEY"), ("ftp://x", "k", "not an address"),
                            (None, "a\nb", "printable")):
        with pytest.raises(ValueError, match=cause):
            package.Sandlot(url, key)
    with FaultyProxy(client.port) as proxy, httpx.Client(headers={"X-Mine": "1"}) as mine:
        monkeypatch.setenv("SANDLOT_URL", f"127.0.0.1:{proxy.port}/")
        monkeypatch.setenv("SANDLOT_API_KEY", f"\ufeff{client.key}\r\n")

        async def as_in_a_notebook():
            with package.Sandlot(retries=0, http_client=mine) as api:
                return api.runs.run("def run(): return {}").status

        assert asyncio.run(as_in_a_notebook()) == "ok" and not mine.is_closed
        assert proxy.requests[0].headers.keys() & {"x-mine", "idempotency-key"} == {"x-mine"}


def follow(api, id):
    printed = ""
    for event in api.runs.follow(id):
        if not printed:
            api.request("GET", "/v1/usage")
        printed += event.text if hasattr(event, "text") else event.status
    return printed


class TestRetries(RetryRules):
    @pytest.fixture
    def attempt(self, connect, package, tmp_path):
        code, command = "def run(): return {}", "echo >>ran"
        (tmp_path / "content").write_bytes(bytes(1 << 20))

        def attempt(name, url, key, id):
            api = connect(url, key, retries=2)

            def box():
                return api.workspaces.get(id)

            calls = {
                "run": lambda: api.runs.run(code).id,
                "submit": lambda: api.runs.submit(code).id,
                "flow": lambda: api.flows.run({"a": package.Node(code)}).nodes["a"].id,
                "follow": lambda: follow(api, id),
                "upload": lambda: api.files.upload(b"bytes", "name").id,
                "exec": lambda: box().exec(command).exit_code,
                "stream": lambda: list(box().stream(command)),
                "start": lambda: box().start(command),
                "cell": lambda: box().run_cell(f"import os; os.system('{command}')"),
                "move": lambda: box().files.move("ran", "moved"),
                "write": lambda: box().files.write("written", tmp_path / "content").size,
                "write_stream": lambda: box().files.write("written", iter([b"a", b"b"])).size}
            try:
                return {"value": calls[name]()}
            except package.SandlotError as error:
                return {"error": type(error).__name__} | {
                    name: value for name, value in vars(error).items()
                    if name in ("kind", "retry_after", "may_have_run")}

        return attempt
