import io
import json
import shutil
import zipfile

import pytest

from harness import ROOT, answer, assert_refused, fields, outputs, sandlot, sleeper, wait_until

EXAMPLES = ROOT / "examples"
REVENUE = {"North": 3000, "South": 800, "West": 495, "华东": 910}


def node(name, code="def run(i): return {'n': 1 + sum(vars(i).values())}", gives="integer",
         wants="integer", **sources):
    return {"id": name, "language": "python", "code": code, "output_fields": fields(n=gives),
            "input_fields": [{"name": n, "type": wants, "source": s} for n, s in sources.items()]}


def states(reply):
    return {name: report["status"] for name, report in reply["nodes"].items()}


def test_nodes_run_in_dependency_order_whatever_their_order_in_the_file(client):
    client.ok("PUT", "/v1/executions/e/variables/host", {"n": 100})
    nodes = [node("d", b="code-b.n", c="code-c.n"), node("b", a="code-a.n", h="host.n"),
             node("c", a="{{code-a.n}}"), node("a", x="inputs.x")]
    flow = {"execution_id": "e", "inputs": {"x": 5}, "nodes": nodes}
    reply = client.ok("POST", "/v1/flows", flow)
    assert reply["status"] == "ok" and outputs(reply["nodes"]["d"]) == {"n": 115}
    assert client.ok("GET", "/v1/executions/e/variables/code-d.n") == 115
    assert len(client.ok("GET", "/v1/runs?execution_id=e")["runs"]) == 4


def test_independent_nodes_run_at_once_and_hanging_up_stops_them(client):
    nodes = [{"id": n, "language": "python", "code": sleeper(940)} for n in range(3)]
    connection = client.send({"nodes": nodes}, path="/v1/flows")
    wait_until(lambda: len(client.find("sleep", "940")) == 3, "all three are running")
    connection.close()
    wait_until(lambda: not client.find("sleep", "940"), "they are gone")


def progress(client, execution="e"):
    response = client.call("GET", f"/v1/flows/{execution}")
    if response.status != 404:
        return [response.json["status"], *(node["status"] for node in response.json["nodes"])]


SLOW_FLOW = {"execution_id": "e", "nodes": [
    node("a"), node("b", sleeper(941).replace("()", "(i)").replace("held': True", "n': 1"),
                    a="code-a.n"), node("c", a="code-a.n", b="code-b.n")]}
HALFWAY = ["running", "ok", "running", "waiting"]


@pytest.mark.store
def test_a_flow_tells_how_far_it_has_come(client, daemon):
    connection = client.send(SLOW_FLOW, path="/v1/flows")
    wait_until(lambda: progress(client) == HALFWAY, "it is halfway")
    nodes = client.ok("GET", "/v1/flows/e")["nodes"]
    assert [(n["id"], n["depends_on"], n["attempts"]) for n in nodes] == [
        ("a", [], 1), ("b", ["a"], 1), ("c", ["a", "b"], 0)]
    assert client.ok("GET", f"/v1/runs/{nodes[1]['run_id']}")["status"] == "running"
    assert progress(daemon.project()) is None
    client.release(941)
    assert answer(connection).json["status"] == "ok" and progress(client) == ["ok"] * 4

    connection = client.send(SLOW_FLOW, path="/v1/flows")
    wait_until(lambda: progress(client) == HALFWAY, "the second is halfway")
    connection.close()
    wait_until(lambda: progress(client) == ["error", "ok", "error", "skipped"], "it is cut off")
    client.ok("DELETE", "/v1/executions/e")
    client.ok("PUT", "/v1/executions/e/variables/start", {})
    assert progress(client) is None


def test_a_flow_does_not_seem_to_go_on_after_a_crash(start_daemon):
    daemon = start_daemon(history_enabled="false")
    connection = daemon.send(SLOW_FLOW, path="/v1/flows")
    wait_until(lambda: progress(daemon) == HALFWAY, "it is halfway")
    daemon.crash(), connection.close()
    daemon.query("UPDATE executions SET flow_seen_at = flow_seen_at - 31000000 RETURNING 1")
    assert progress(start_daemon()) == ["error", "ok", "error", "skipped"]


def test_a_flow_wider_than_the_queue_waits(start_daemon):
    daemon = start_daemon(runs_concurrency=2, runs_queue=0)
    reply = daemon.ok("POST", "/v1/flows", {"nodes": [node(str(n)) for n in range(8)]})
    assert reply["status"] == "ok"


def test_a_failed_node_skips_only_its_dependants(client):
    nodes = [node("bad", "1/0") | {"retries": 2}, node("good"), node("next", a="code-good.n"),
             node("child", a="code-bad.n", b="code-good.n"), node("grandchild", a="code-child.n"),
             node("typo", "def") | {"retries": 2}]
    reply = client.ok("POST", "/v1/flows", {"nodes": nodes})
    assert reply["status"] == "error" and states(reply) == {
        "bad": "error", "good": "ok", "next": "ok", "child": "skipped", "grandchild": "skipped",
        "typo": "error"}
    assert reply["nodes"]["grandchild"]["failed_dependency"] == "bad"
    assert [reply["nodes"][n]["attempts"] for n in ("bad", "typo", "child")] == [3, 1, 0]
    assert progress(client, reply["execution_id"]) == ["error", *states(reply).values()]
    runs = client.ok("GET", "/v1/runs?node_id=bad")["runs"]
    assert [run.get("attempt", 1) for run in runs] == [3, 2, 1]


def test_a_retry_can_succeed(client):
    code = "import os\ndef run(i):\n os.system(f'sleep {i.x}')\n return {'n': 1 // (i.x - 950)}"
    nodes = [node("a", code, x="host.x") | {"retries": 1, "retry_delay_seconds": 0.01},
             node("b", a="code-a.n")]
    client.ok("PUT", "/v1/executions/e/variables/host", {"x": 950})
    connection = client.send({"execution_id": "e", "nodes": nodes}, path="/v1/flows")
    wait_until(lambda: client.find("sleep", "950"), "the first attempt has its input")
    client.ok("PUT", "/v1/executions/e/variables/host", {"x": 951})
    client.release(950)
    client.release(951)
    reply = answer(connection).json
    assert reply["nodes"]["a"]["attempts"] == 2 and outputs(reply["nodes"]["b"]) == {"n": 2}


@pytest.mark.parametrize("nodes, cause", [
    ([node("a", x="code-b.n"), node("b", x="code-a.n")], 'cycle: "a" needs "b" needs "a"'),
    ([node("a", x="{{code-a.n}}0")], 'cycle: "a" needs "a"'),
    ([node("a", x="code-typo.n")], 'input "x": code-typo.n has no value'),
    ([node("a", x="code-fine.m")], 'declares no output "m"'),
    ([node("a", x="code-fine.n.deep")], '"n" is of type integer'),
    ([node("a", x="inputs.missing")], 'no "missing"'),
    ([node("a", x="inputs.text")], "expected an integer, got a string"),
    ([node("a", gives="string"), node("b", x="code-a.n")], "but code-a.n is of type string"),
    ([node("a", wants="file", x="code-fine.n")], "file, but code-fine.n is of type integer"),
    ([node("a", wants="file", x="inputs.text")], "no file"),
    ([node("a") | {"input_fields": fields(x="date")}], 'input "x": missing'),
    ([node("a") | {"secrets": ["NONE"]}], 'no secret "NONE"'),
    ([node("a") | {"timeout_seconds": 999}], 'node "a": timeout_seconds'),
    ([node("a") | {"retries": 11}], "nodes[1].retries"),
    ([node("a") | {"code_file": "/etc/passwd"}], 'unknown member "code_file"'),
    ([node("fine")], "another node has this id"),
])
def test_a_faulty_flow_is_refused_before_anything_runs(daemon, nodes, cause):
    flow = {"execution_id": "faulty", "inputs": {"text": "abc"}, "nodes": [node("fine"), *nodes]}
    assert_refused(daemon.call("POST", "/v1/flows", flow), 400, "invalid_request", cause)
    assert daemon.ok("GET", "/v1/runs?execution_id=faulty")["runs"] == []
    assert daemon.call("GET", "/v1/executions/faulty").status == 404


def test_the_longest_flow(daemon):
    chain = [node("0"), *(node(str(n), x=f"code-{n - 1}.n") for n in range(1, 501))]
    assert_refused(daemon.call("POST", "/v1/flows", {"nodes": chain}), 413, "too_large", "500")
    reply = daemon.ok("POST", "/v1/flows", {"nodes": chain[:500]})
    assert outputs(reply["nodes"]["499"]) == {"n": 500}


def test_the_sales_report_from_a_spreadsheet_over_http(client):
    folder = EXAMPLES / "sales-report"
    convert = "import pandas\ndef run(i):\n pandas.read_csv(i.csv).to_excel('销售.xlsx')\n return {}"
    csv = client.upload("sales.csv", (folder / "sales.csv").read_bytes())
    (sheet,) = client.python(convert, {"csv": csv}, input_fields=fields(csv="file"))["files"]
    flow = json.loads((folder / "flow.json").read_text()) | {"inputs": {"sales": sheet}}
    for step in flow["nodes"]:
        step["code"] = (folder / step.pop("code_file")).read_text()
    clean, chart = map(outputs, client.ok("POST", "/v1/flows", flow)["nodes"].values())
    assert (clean["kept"], clean["dropped"], chart["revenue"]) == (5, 2, REVENUE)
    assert zipfile.ZipFile(io.BytesIO(client.download(clean["cleaned"]))).testzip() is None
    assert client.download(chart["chart"]).startswith(b"\x89PNG")


def test_the_sales_report_locally_with_files_as_windows_saves_them(tmp_path):
    folder = shutil.copytree(EXAMPLES / "sales-report", tmp_path / "my report")
    for path in folder.iterdir():
        path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    done = sandlot("flow", folder / "flow.json", "--input", f"sales=@{folder}/sales.csv",
                   "--out-dir", tmp_path / "out")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["chart"]["revenue"] == REVENUE
    assert (tmp_path / "out/chart/revenue.png").read_bytes().startswith(b"\x89PNG")


def test_the_log_digest(tmp_path):
    folder = EXAMPLES / "log-digest"
    flow = ["flow", folder / "flow.json", "--out-dir", tmp_path, "--input"]
    assert sandlot(*flow, f"log=@{folder}/access.txt").returncode == 0
    assert (tmp_path / "digest/digest.txt").read_text() == (
        'Median: 120 ms\nSlow: ["/checkout","/search"]\nServer errors: {"/checkout":2}\n')

    failed = sandlot(*flow, "log=@/dev/null")
    assert failed.returncode == 1 and list(json.loads(failed.stdout)) == ["parse", "errors"]
    assert "node speed:9: exception: StatisticsError" in failed.stderr
    assert "node digest: skipped, since speed failed" in failed.stderr


@pytest.mark.parametrize("content, cause", [
    ("{}".encode("utf-16"), "not UTF-8"), (b'{\n\n"nodes": [],\n}', "line 4"), (b"{}", "one node"),
    (b'{"nodes": [{"id": 1, "language": "python", "code_file": "none.py"}]}', "none.py"),
])
def test_a_flow_file_that_cannot_be_read_names_its_cause(tmp_path, content, cause):
    (tmp_path / "flow.json").write_bytes(content)
    done = sandlot("flow", tmp_path / "flow.json")
    assert done.returncode == 2 and cause in done.stderr
