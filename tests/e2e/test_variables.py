from urllib.parse import quote

import pytest

from harness import assert_refused, fields, outputs, problems, wait_until

ECHO = "def run(inputs): return vars(inputs)"
VALUES = {"rows": [{"name": "甲", "a.b": 1}], "big": 2 ** 70, "text": "{{start.big}}", "none": None}


@pytest.fixture(scope="module")
def host(daemon):
    client = daemon.project()
    client.ok("PUT", "/v1/executions/e/variables/start", VALUES)
    return client


def read(host, source, wanted="string", inputs=None, **more):
    field = {"name": "v", "type": wanted, "source": source} | more
    return host.python(ECHO, inputs, input_fields=[field], execution_id="e")


@pytest.mark.parametrize("source, wanted, value", [
    ("start.rows[0].name", "string", "甲"), ("start.rows.0.name", "string", "甲"),
    ('start.rows[0]["a.b"]', "integer", 1), ("start.big", "integer", 2 ** 70),
    ("start", "object", VALUES), ("{{ start.rows }}", "array", VALUES["rows"]),
    ("{{start.rows[0].name}}={{start.big}}!", "string", f"甲={2 ** 70}!"),
    ("<{{start.text}}>", "string", "<{{start.big}}>"),
    ('{"n": {"m": {{start.big}}}}', "object", {"n": {"m": 2 ** 70}}),
    ("{{{start.big}}}", "string", f"{{{2 ** 70}}}"),
])
def test_references_and_templates(host, source, wanted, value):
    assert outputs(read(host, source, wanted)) == {"v": value}


@pytest.mark.parametrize("source, cause", [
    ("code-9.n", 'no node "code-9"'), ("start.rows[1]", 'no "1" in an array'),
    ("start.big.x", "in a number"), ("a {{start.none}}", "it is null"),
])
def test_a_missing_value_takes_the_default_or_is_named(host, source, cause):
    assert cause in problems(read(host, source), "invalid_input")["v"]
    assert outputs(read(host, source, default="d")) == {"v": "d"}


def test_an_input_that_is_given_wins_and_a_wrong_type_is_refused(host):
    assert outputs(read(host, "start.text", inputs={"v": "given"})) == {"v": "given"}
    reply = read(host, "start.rows", "number")
    assert "expected a number" in problems(reply, "invalid_input")["v"]


@pytest.mark.parametrize("members, cause", [
    ({"node_id": "a"}, "needs an execution_id"),
    ({"input_fields": [{"name": "v", "type": "string", "source": "a.b"}]}, "needs an execution_id"),
    ({"execution_id": "a/b"}, "execution_id is"), ({"execution_id": "e", "node_id": "a.b"}, "a.b"),
    *(({"execution_id": "e", "input_fields": [{"name": "v", "type": "string", "source": source}]},
       "input_fields[0].source") for source in ["a..b", "a[x]", "a[", 'a["', "{{a", "{{}}", "a b"]),
])
def test_what_cannot_be_meant_is_refused(host, members, cause):
    request = {"language": "python", "code": ECHO} | members
    assert_refused(host.request(request), 400, "invalid_request", cause)


@pytest.mark.store
def test_outputs_and_files_pass_from_node_to_node_and_out_to_the_host(client):
    first = client.javascript("""
        function main() {
          for (const name of ["a.txt", "extra.txt"]) require("fs").writeFileSync(name, name);
          return { file: "a.txt", day: new Date(0) };
        }
    """, output_fields=fields(file="file", day="date"), execution_id=7, node_id=1)
    sources = {"a": ("file", "code-1.file"), "b": ("file", "code-1.files[0]"),
               "name": ("string", "code-1.file.name"), "day": ("date", "code-1.day")}
    client.python(
        "def run(i): return {'all': [open(i.a).read(), open(i.b).read(), i.name, i.day.year]}",
        input_fields=[{"name": n, "type": t, "source": s} for n, (t, s) in sources.items()],
        execution_id="7", node_id="二")
    client.python("1/0", execution_id="7", node_id="failed")

    expected = {"all": ["a.txt", "extra.txt", "a.txt", 1970]}
    assert client.ok("GET", "/v1/executions/7")["variables"] == {
        "code-1": first["outputs"] | {"files": first["files"]}, "code-二": expected}
    assert client.ok("GET", f"/v1/executions/7/variables/{quote('code-二.all[3]')}") == 1970
    client.ok("DELETE", "/v1/executions/7")
    assert client.call("GET", "/v1/executions/7/variables/code-1").status == 404


def test_a_node_that_left_no_other_files_has_an_empty_list(client):
    client.python(ECHO, execution_id="e", node_id="a")
    assert outputs(read(client, "code-a.files", "array")) == {"v": []}


def test_the_record_of_a_run_whose_caller_left_agrees_with_what_was_stored(client):
    code = "def run():\n for n in range(300): open(str(n), 'w').write('x')\n return {'v': 1}"
    stored = set((client.directory / "data/files").iterdir())
    connection = client.start("python", code, execution_id="e", node_id="a")
    wait_until(lambda: set((client.directory / "data/files").iterdir()) - stored, "it is storing")
    connection.close()
    (run,) = client.ok("GET", "/v1/runs")["runs"]
    assert outputs(client.result(f"/v1/runs/{run['id']}")) == {"v": 1}
    assert client.ok("GET", "/v1/executions/e/variables/code-a.v") == 1


def test_a_template_cannot_outgrow_a_request(client):
    client.ok("PUT", "/v1/executions/e/variables/n", {"mib": "x" * (1 << 20)})
    assert "limits.request_mib" in problems(read(client, "{{n.mib}}" * 33), "invalid_input")["v"]
    assert len(outputs(read(client, "{{n.mib}}" * 2))["v"]) == 2 << 20


@pytest.mark.store
def test_variables_survive_a_crash_and_then_expire(start_daemon):
    daemon = start_daemon()
    daemon.python("def run(): return {'n': 1}", execution_id="kept", node_id="a")
    daemon.crash()
    daemon = start_daemon(variables_expiry_seconds=1)
    daemon.ok("PUT", "/v1/executions/brief/variables/a", {"n": 1})
    wait_until(lambda: daemon.call("GET", "/v1/executions/brief").status == 404, "it expires")
    assert daemon.ok("GET", "/v1/executions/kept/variables/code-a.n") == 1
