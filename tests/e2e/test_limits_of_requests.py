"""Both sides of each limit on runs, files, secrets, variables and flows."""

import json
import socket

import pytest

from harness import failure, fields, outputs, sleeper
from limits import (MIB, TIME_CAP, Refused, Tried, assert_edge, assert_range, edge, nested,
                    succeeded, within_caps)
from workspaces import ROOT_KEY

ECHO = {"python": "def run(i): return vars(i)", "javascript": "const main = (all) => all"}
NOTHING = {"language": "python", "code": "def run(): return {}"}
DEEPEST = 400  # That limits.nesting_depth can be.
both_languages = pytest.mark.parametrize("language", ECHO)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Tried(tmp_path_factory.mktemp("requests"), workspaces_enabled="false", root_key=ROOT_KEY,
               limits_request_mib=1, limits_result_mib=1, limits_file_mib=1, limits_files=3,
               limits_disk_mib=2, limits_nesting_depth=DEEPEST, history_value_kib=1,
               network_enabled="true") as started:
        yield started


def read(daemon, *sources, code=ECHO["python"]):
    declared = [{"name": f"v{index}", "type": "string", "source": source}
                for index, source in enumerate(sources)]
    return succeeded(daemon.python(code, input_fields=declared, execution_id="e"))


@pytest.mark.parametrize("head, around", [
    ("GET /health?{} HTTP/1.0\r\n\r\n", len("GET /health? HTTP/1.0\r\n")),
    ("GET /health HTTP/1.0\r\nX: {}\r\n\r\n", len("X: \r\n\r\n"))], ids=["line", "headers"])
@edge(32 << 10, "413", "32768 bytes")
def test_the_head_of_a_request(daemon, head, around, n):
    with socket.create_connection((daemon.host, daemon.port), TIME_CAP) as client:
        client.sendall(head.format("x" * (n - around)).encode())
        reply = client.makefile().read()
    if not reply.startswith("HTTP/1.1 200"):
        raise Refused(reply)


@edge(MIB, "413", "1 MiB (limits.request_mib)")
def test_a_body_in_chunks(daemon, n):
    body = json.dumps(NOTHING).ljust(n).encode()
    assert outputs(daemon.ok("POST", "/v1/runs", iter([body[:9], body[9:]]))) == {}


@edge(120, "400", "120 (limits.max_timeout_seconds)", beyond=120.001)
def test_the_timeout_that_is_asked_for(daemon, n):
    assert outputs(daemon.ok("POST", "/v1/runs", NOTHING | {"timeout_seconds": n})) == {}


@both_languages
@edge(DEEPEST, "400 deep (limits.nesting_depth)")
def test_the_deepest_nesting_that_can_be_set(daemon, language, n):
    value = json.loads(nested(n).replace("[]", "[1]"))
    # NaN keeps Python from its quicker encoder.
    code = ECHO[language].replace("vars(i)", "vars(i) | {'slow': float('nan')}")
    assert succeeded(daemon.run(language, code, {"v": value}))["v"] == value


@both_languages
@pytest.mark.parametrize("side", ["input_fields", "output_fields"])
@edge(10_000, "413", "more than 10000 fields")
def test_fields(daemon, language, side, n):
    values = {f"v{index}": index for index in range(n)}
    declared = {side: fields(**dict.fromkeys(values, "integer"))}
    assert succeeded(daemon.run(language, ECHO[language], values, **declared)) == values


@pytest.mark.parametrize("language, code", [
    ("python", "def run(i): return {'v': 'x' * i.size}"),
    ("javascript", "const main = (size) => ({ v: 'x'.repeat(size) })")], ids=ECHO)
@edge(MIB, "invalid_output", "1 MiB (limits.result_mib)")
def test_outputs_as_json(daemon, language, code, n):
    size = n - len('{"v":""}')
    assert succeeded(daemon.run(language, code, {"size": size})) == {"v": "x" * size}


@pytest.mark.parametrize("size", [4000, 4001])
def test_a_message_is_cut(daemon, size):
    message = "Exception: ".ljust(size, "é")
    error = failure(daemon.python(f"raise Exception({message[11:]!r})"), "exception")
    assert error["message"] == message[:4000] + "..." * (size > 4000)


@pytest.mark.parametrize("count", [1000, 1001])
def test_undeclared_names_are_cut(daemon, count):
    given = dict.fromkeys(map(str, range(count + 1)), 1)
    reply = daemon.python("", given, input_fields=fields(**{"0": "integer"}))
    assert len(failure(reply, "invalid_input")["fields"]) == 1000


@pytest.mark.parametrize("size", [1024, 1025])
def test_values_in_the_history(daemon, size):
    values = {"v": "x" * (size - len('{"v":""}'))}
    request = NOTHING | {"code": f"{ECHO['python']}#".ljust(size), "inputs": values}
    reply = daemon.ok("POST", "/v1/runs", json.dumps(request, separators=",:"))
    record = daemon.ok("GET", f"/v1/runs/{reply['id']}")
    kept = {name: record[name] for name in ("code", "inputs", "outputs", "omitted")
            if name in record}
    assert kept == ({"code": request["code"], "inputs": values, "outputs": values} if size == 1024
                    else {"omitted": ["code", "inputs", "outputs"]})


@edge(255, "400", "255 bytes")
def test_an_idempotency_key(daemon, n):
    first, again = (daemon.ok("POST", "/v1/runs", NOTHING, Idempotency_Key="k" * n) for _ in "ab")
    assert first == again


def test_a_runs_open_files(daemon):
    code = """
        import os
        def run():
            try:
                while True: last = os.dup(0)
            except OSError as error: return {"count": last + 1, "cause": error.strerror}"""
    assert outputs(daemon.python(code)) == {"count": 4096, "cause": "Too many open files"}


@pytest.mark.parametrize("count", [10, 11])
def test_the_last_refusals_of_the_network(daemon, count):
    code = """
        import http.client, socket
        def run(i):
            for host in i.hosts:
                proxy = http.client.HTTPConnection("127.0.0.1", 3128)
                proxy.request("GET", f"http://{host}:{i.port}/")
                assert proxy.getresponse().status == 403
            return {}"""
    hosts = [f"127.0.0.{100 + index}" for index in range(count)]
    servers = [socket.create_server((hosts[0], 0))]
    port = servers[0].getsockname()[1]
    servers += [socket.create_server((host, port)) for host in hosts[1:]]
    reply = daemon.python(code, {"hosts": hosts, "port": port}, network="public")
    for server in servers:
        server.close()
    assert [cause.split()[0] for cause in reply["network"]["refusals"]] == hosts[-10:]


@edge(255, "400", "255 bytes")
def test_a_files_name(daemon, n):
    name = "é" * 100 + "x" * (n - 200)
    code = "import os\ndef run(i): return {'name': os.path.basename(i.f), 'text': open(i.f).read()}"
    reply = daemon.python(code, {"f": daemon.upload(name, b"a")}, input_fields=fields(f="file"))
    assert outputs(reply) == {"name": name, "text": "a"}


def size_of_inputs(daemon, files):
    given = {f"f{index}": file for index, file in enumerate(files)}
    code = "def run(i): return {'size': sum(len(open(f, 'rb').read()) for f in i.values())}"
    declared = fields(**dict.fromkeys(given, "file"))
    return succeeded(daemon.python(code, given, input_fields=declared))["size"]


def test_input_files(daemon):
    byte, mib = daemon.upload("byte", b"x"), daemon.upload("mib", bytes(MIB))
    less = daemon.upload("less", bytes(MIB - 8192))  # The code takes some of the disk.

    def by_count(n):
        assert size_of_inputs(daemon, [byte] * n) == n

    def by_size(files):
        assert size_of_inputs(daemon, files) == sum(file["size"] for file in files)

    assert_edge(daemon, by_count, 3, "invalid_input", "3 files (limits.files)")
    assert_edge(daemon, by_size, [mib, less], "invalid_input", "2 MiB (limits.disk_mib)",
                beyond=[mib, mib, byte])


# The sandbox's own directories take a few of the 512.
@edge(500, "disk", "2 MiB", "limits.disk_mib", beyond=513)
def test_one_file_for_each_4_kib_of_disk(daemon, n):
    code = "def run(i): return {'n': len([open(f'/tmp/{n}', 'w').close() for n in range(i.n)])}"
    assert succeeded(daemon.python(code, {"n": n})) == {"n": n}


@pytest.mark.parametrize("route", ["files", "runs"])
def test_a_page(daemon, route):
    assert_range(daemon, lambda n: daemon.ok("GET", f"/v1/{route}?limit={n}"), 1, 1000,
                 "400", "from 1 to 1000")


def test_a_page_has_50_unless_it_is_told(client):
    for count, is_last in (50, True), (1, False):
        for _ in range(count):
            client.upload("a", b"")
        page = client.ok("GET", "/v1/files")
        assert (len(page["files"]), page["next_cursor"] is None) == (50, is_last)


@edge(64, "400", "up to 64")
def test_a_projects_name(daemon, n):
    made = daemon.ok("POST", "/v1/admin/keys", {"project": "p" * n},
                     Authorization=f"Bearer {ROOT_KEY}")
    assert daemon.ok("GET", "/v1/project", Authorization=f"Bearer {made['key']}")["name"] == "p" * n


def assert_passed_on(client, secrets):
    code = "import os\ndef run(i): return {name: os.environ[name] for name in i.names}"
    names = list(secrets)
    assert succeeded(client.python(code, {"names": names}, secrets=names)) == secrets


@edge(64 << 10, "413", "65536 bytes")
def test_a_secrets_value(client, n):
    client.ok("PUT", "/v1/secrets/A", {"value": "é" * 100 + "x" * (n - 200)})
    assert_passed_on(client, {"A": "é" * 100 + "x" * (n - 200)})


@edge(128, "400", "up to 128")
def test_a_secrets_name(client, n):
    client.ok("PUT", f"/v1/secrets/{'A' * n}", {"value": "v"})
    assert_passed_on(client, {"A" * n: "v"})


def test_the_secrets_of_a_project_and_of_a_run(client):
    secrets = {f"S{n}": f"the-same-start-{n}" for n in range(1, 1001)}

    def store(n):
        client.ok("PUT", f"/v1/secrets/S{n}", {"value": f"the-same-start-{n}"})

    for n in range(1, 1001):
        store(n)
    assert_edge(client, store, 1000, "413", "1000 secrets")
    assert_edge(client, lambda named: assert_passed_on(client, named), secrets, "400", "1000 names",
                beyond=secrets | {"MORE": ""})


def test_how_short_a_text_is_masked(client):
    long = "0123456789abcdefghijklmnopqrstuvwxyzABCD"
    for name, value in {"SEVEN": "7 bytes", "EIGHT": "8 bytes!", "LONG": long}.items():
        client.ok("PUT", f"/v1/secrets/{name}", {"value": value})
    reply = client.python(f"print('7 bytes', '8 bytes!', '{long[:31]}', '{long[:32]}')",
                          execution_id="e")
    assert reply["stdout"] == f"7 bytes *** {long[:31]} ***\n"


@pytest.mark.parametrize("member, most", [("execution_id", 200), ("node_id", 200 - len("code-"))])
def test_ids(daemon, member, most):
    def attempt(n):
        ids = {"execution_id": "e", "node_id": "n", member: "x" * n}
        daemon.python(ECHO["python"], {"v": 1}, **ids)
        route = "/v1/executions/{execution_id}/variables/code-{node_id}.v".format(**ids)
        assert daemon.ok("GET", route) == 1

    assert_edge(daemon, attempt, most, "400", "200 bytes")


@edge(1000, "400", "1000 references")
def test_the_references_of_a_template(daemon, n):
    daemon.ok("PUT", "/v1/executions/e/variables/a", {"v": "x"})
    assert read(daemon, "{{a.v}}" * n) == {"v0": "x" * n}


@edge(DEEPEST, "400 steps")
def test_the_steps_of_a_reference(daemon, n):
    daemon.ok("PUT", "/v1/executions/e/variables/a", f'{{"v": {nested(DEEPEST)}}}')
    assert daemon.ok("GET", f"/v1/executions/e/variables/a.v{'.0' * (n - 1)}") == []


@edge(MIB, "invalid_input", "1 MiB (limits.request_mib)")
def test_what_sources_give_together(daemon, n):
    sizes = {"a": MIB // 2 - len('""'), "b": n - MIB // 2 - len('""')}
    for node, size in sizes.items():
        daemon.ok("PUT", f"/v1/executions/e/variables/{node}", {"v": "x" * size})
    assert read(daemon, "a.v", "b.v", code="def run(i): return {'a': len(i.v0), 'b': len(i.v1)}") \
        == sizes


@edge(4 * MIB, "413", "four times limits.result_mib")
def test_an_execution_that_is_read_whole(client, n):
    sizes = dict(zip("abcde", [800_000] * 4 + [n - 3_200_000]))
    nodes = {node: {"v": "x" * (size - len('{"v": ""}'))} for node, size in sizes.items()}
    for node, values in nodes.items():
        client.ok("PUT", f"/v1/executions/e/variables/{node}", values)
    assert client.ok("GET", "/v1/executions/e")["variables"] == nodes


@edge(10, "400", "retries must be from 0 to 10")
def test_a_nodes_retries(daemon, n):
    flow = {"nodes": [NOTHING | {"id": "a", "code": "1 / 0", "retries": n}]}
    assert daemon.ok("POST", "/v1/flows", flow)["nodes"]["a"]["attempts"] == n + 1


@edge(60, "400", "retry_delay_seconds must be from 0 to 60", beyond=60.001)
def test_a_nodes_delay(daemon, n):
    flow = {"nodes": [NOTHING | {"id": "a", "retry_delay_seconds": n}]}
    assert daemon.ok("POST", "/v1/flows", flow)["status"] == "ok"


@pytest.mark.parametrize("count", [50, 51])
def test_a_flows_faults_are_cut(daemon, count):
    flow = {"nodes": [NOTHING | {"id": "a"}] * (count + 1)}
    with pytest.raises(Refused) as refusal:
        daemon.ok("POST", "/v1/flows", flow)
    assert str(refusal.value).count("another node has this id") == 50


def test_many_references_to_many_outputs(daemon):
    names = [f"v{index:04}" for index in range(10_000)]
    templates = [{"name": str(index), "type": "string", "source": "{{code-a.v9999}}" * 1000}
                 for index in range(30)]
    nodes = [{"id": "a", "code": "def run(): return {f'v{n:04}': 'x' for n in range(10_000)}",
              "output_fields": fields(**dict.fromkeys(names, "string"))},
             {"id": "b", "code": ECHO["python"], "input_fields": templates}]
    with within_caps(daemon):
        reply = daemon.ok("POST", "/v1/flows", {"nodes": [NOTHING | node for node in nodes]})
    assert list(outputs(reply["nodes"]["b"]).values()) == ["x" * 1000] * 30


def with_vpc(subnets=1, groups=1):
    return {"role": "arn:aws:iam::1:role/r", "vpc": {
        "subnet_ids": ["subnet-a"] * subnets, "security_group_ids": ["sg-a"] * groups}}


@pytest.mark.parametrize("members, least, most", [
    (lambda n: {"memory_mib": n}, 128, 10240), (lambda n: with_vpc(subnets=n), 1, 16),
    (lambda n: with_vpc(groups=n), 1, 5)], ids=["memory", "subnets", "groups"])
def test_a_cloud(client, members, least, most):
    def attempt(n):
        cloud = {"access_key_id": "A", "secret_access_key": "s", "region": "us-east-1"}
        assert client.ok("PUT", "/v1/cloud", cloud | members(n)).items() >= members(n).items()

    assert_range(client, attempt, least, most, "400", f"{least} to {most}")


def test_the_bytes_of_a_queue(tmp_path):
    def queue(n):
        """It counts the code and the whole request."""
        body = json.dumps(NOTHING | {"inputs": {}, "async": True}).ljust(n - len(NOTHING["code"]))
        run = daemon.ok("POST", "/v1/runs", body)
        assert run["status"] == "queued"
        daemon.ok("POST", f"/v1/runs/{run['id']}/cancel")

    with Tried(tmp_path, workspaces_enabled="false", runs_concurrency=1, runs_queue_mib=1,
               server_shutdown_seconds=0) as daemon:
        daemon.submit(sleeper(7301), timeout_seconds=120)
        assert_edge(daemon, queue, MIB, "429", "1 MiB (runs.queue_mib)")
