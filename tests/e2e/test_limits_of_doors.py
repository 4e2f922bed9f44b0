"""Both sides of each limit of the doors for other products."""

import base64
import json
import os
import subprocess
import zipfile

import pytest

from archives import zipped
from fastgpt_app import Editor, FastGptApp
from harness import answer, wait_until
from limits import (MIB, TIME_CAP, Refused, Tried, accepted, assert_edge, assert_range, edge,
                    nested)
from opensandbox import volume
from platforms import Dify, FastGpt, Lambda
from test_devbox import Devbox
from test_execd import FORM, form, to

ECHO = {"index.js": "exports.handler = async (event) => event"}


@pytest.fixture(scope="module")
def app():
    with FastGptApp() as made:
        yield made


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, app):
    with Tried(tmp_path_factory.mktemp("doors"), fastgpt_request_mib=6, fastgpt_result_mib=1,
               dify_request_mib=1, lambda_memory_mib=200, lambda_timeout_seconds=60,
               workspaces_max_disk_mib=20480, **app.settings) as started:
        yield started


def fastgpt_value(daemon, *arguments, **members):
    reply = accepted(answer(FastGpt(daemon).start(*arguments, **members))).json
    if not reply["success"]:
        raise Refused(reply["message"])
    return reply["data"]["codeReturn"]


@edge(6 * MIB, "413", "max 6MB")
def test_fastgpts_request(daemon, n):
    body = json.dumps({"code": "const main = () => 1"}).ljust(n)
    assert daemon.ok("POST", "/sandbox/js", body)["data"]["codeReturn"] == 1


@edge(5 * MIB, "400", "5242880 characters")
def test_fastgpts_code(daemon, n):
    assert fastgpt_value(daemon, "js", "\nconst main = () => 1".rjust(n, "/")) == 1


@edge(128, "400", "128 characters")
def test_fastgpts_queue_id(daemon, n):
    assert fastgpt_value(daemon, "js", "const main = () => 1", queueId="é" * n) == 1


@pytest.mark.parametrize("language, code", [
    ("python", "def main(size): return 'x' * size"),
    ("js", "const main = ({ size }) => 'x'.repeat(size)")], ids=["python", "js"])
@edge(MIB, "1048576 bytes")
def test_fastgpts_result(daemon, language, code, n):
    size = n - len('{"codeReturn":"","log":""}')
    assert fastgpt_value(daemon, language, code, {"size": size}) == "x" * size


@pytest.mark.parametrize("language, code", [
    ("python", "def main(v): return v"), ("js", "const main = ({ v }) => v")], ids=["python", "js"])
@edge(1000, "400", "1000 deep")
def test_fastgpts_nesting(daemon, language, code, n):
    body = f'{{"code": "{code}", "variables": {{"v": {nested(n - 2)}}}}}'
    response = daemon.send(body, path=f"/sandbox/{language}").getresponse()
    response.text = response.read().decode()  # It is too deep to be parsed here.
    assert f'"codeReturn":{nested(n - 2)},' in accepted(response).text


@edge(MIB, "1 MiB (dify.request_mib)")
def test_difys_request(daemon, n):
    body = json.dumps({"language": "python3", "code": "print(1)"}).ljust(n)
    reply = daemon.ok("POST", "/v1/sandbox/run", body, X_Api_Key=daemon.key)
    if reply["code"] != 0:
        raise Refused(reply["message"])
    assert reply["data"]["stdout"] == "1\n"


@pytest.mark.parametrize("size", [30_000, 30_001])
def test_the_record_of_a_doors_console_is_cut(client, size):
    assert len(Dify(client).stdout("python3", f"print(end='é' * {size})")) == size
    (run,) = wait_until(lambda: client.ok("GET", "/v1/runs")["runs"], "it is on record")
    record = client.ok("GET", f"/v1/runs/{run['id']}")
    assert (record["stdout"], record["truncated"]) == ("é" * 30_000, size > 30_000)


class TriedLambda(Lambda):
    def call(self, operation, **members):
        reply = super().call(operation, **members)
        if "error" in reply or "FunctionError" in reply:
            raise Refused(reply)
        return reply


@pytest.fixture
def aws(sdk, daemon):
    first = Lambda(sdk, daemon).of_project(os.urandom(6).hex())
    return TriedLambda(sdk, daemon, *first.options["credentials"].values())


def assert_configured(aws, **settings):
    changed = aws.ok("UpdateFunctionConfiguration", FunctionName="f", **settings)
    assert changed.items() >= settings.items()


@pytest.mark.parametrize("name, least, most", [("Timeout", 1, 900), ("MemorySize", 128, 10240)])
def test_a_functions_numbers(daemon, aws, name, least, most):
    aws.create("f", ECHO)
    assert_range(daemon, lambda n: assert_configured(aws, **{name: n}), least, most,
                 f"from {least} to {most}")


@pytest.mark.parametrize("settings, most, words", [
    (lambda n: {"Description": "x" * n}, 2048, "2048 bytes"),
    (lambda n: {"Environment": {"Variables": {"A" * n: ""}}}, 256, "up to 256"),
    (lambda n: {"Environment": {"Variables": {"A": "x" * (n - len('{"A":""}'))}}}, 64 << 10,
     "65536 bytes")], ids=["text", "variable's name", "environment"])
def test_a_functions_settings(daemon, aws, settings, most, words):
    aws.create("f", ECHO)
    assert_edge(daemon, lambda n: assert_configured(aws, **settings(n)), most, words)
    assert aws.result("f", 1) == 1


@edge(64, "up to 64")
def test_a_functions_name(aws, n):
    aws.create("f" * n, ECHO)
    assert aws.result("f" * n, 1) == 1


def test_a_functions_memory_is_capped(aws):
    aws.create("f", {"index.py": "def handler(e, context): return int(context.memory_limit_in_mb)"})
    for size in 199, 200, 201:
        assert_configured(aws, MemorySize=size)
        assert aws.result("f") == min(size, 200)


def test_a_page_of_functions(aws):
    for names, marker in (range(50), None), (["last"], "9"):
        for name in names:
            aws.create(str(name), ECHO)
        page = aws.ok("ListFunctions", MaxItems=1000)
        assert (len(page["Functions"]), page.get("NextMarker")) == (50, marker)


@edge(14, "Signature expired", beyond=16)
def test_the_clock_of_a_signature(sdk, daemon, n):
    TriedLambda(sdk, daemon, systemClockOffset=-n * 60_000).ok("ListFunctions")


@pytest.mark.parametrize("files, start", [
    ({"index.js": "exports.handler = async (n) => 'x'.repeat(n - 2)"}, '"x'),
    ({"index.py": """def handler(n, _): return b'"' * n"""}, '""')], ids=["js", "python's bytes"])
def test_a_functions_result(daemon, aws, files, start):
    def attempt(n):
        payload = aws.invoke("f", n)["Payload"]
        assert (payload[:2], len(payload)) == (start, n)

    aws.create("f", files)
    assert_edge(daemon, attempt, 6 * MIB + 100, "6291556 bytes")


def with_a_handler(files, **options):
    handler = "import os\ndef handler(name, _): return os.stat(f'/sandbox/task/{name}').st_size"
    return zipped({"index.py": handler.ljust(100)} | files, **options)


@pytest.fixture
def size_in(aws):
    """Of a file in a zip, as a function finds it. The SDK takes seconds over a large one."""
    def size_in(package, name):
        reply = subprocess.run(
            ["curl", "-s", "--fail-with-body", "--noproxy", "*", "-X", "PUT", "--data-binary", "@-",
             "--aws-sigv4", "aws:amz:us-east-1:lambda",
             "-u", ":".join(aws.options["credentials"].values()),
             f"{aws.options['endpoint']}/2015-03-31/functions/f/code"],
            input=b'{"ZipFile": "%s"}' % base64.b64encode(package), capture_output=True,
            timeout=TIME_CAP)
        if reply.returncode != 0:
            raise Refused(reply.stdout)
        return aws.result("f", name)

    aws.create("f", with_a_handler({}), Runtime="python3.13")
    yield size_in
    aws.ok("DeleteFunction", FunctionName="f")


@pytest.mark.costly
@edge(50 * MIB, "50 MiB")
def test_a_zip(size_in, n):
    size = n - len(with_a_handler({"a": b""}, compression=zipfile.ZIP_STORED))
    assert size_in(with_a_handler({"a": bytes(size)}, compression=zipfile.ZIP_STORED), "a") == size


@pytest.mark.costly
@edge(250 * MIB, "250 MiB")
def test_a_zip_unpacked(size_in, n):
    assert size_in(with_a_handler({"a": bytes(n - 100)}), "a") == n - 100


@pytest.mark.costly
@edge(200_000, "200000 entries")
def test_a_zips_entries(size_in, n):
    files = dict.fromkeys(map(str, range(n - 1)), "")
    assert size_in(with_a_handler(files, compression=zipfile.ZIP_STORED), "199998") == 0


def create_sandbox(daemon, **members):
    return daemon.ok("POST", "/v1/sandboxes", {"image": {"uri": "any"}} | members)


@pytest.fixture(scope="module")
def sandbox(daemon):
    return f"/v1/sandboxes/{create_sandbox(daemon)['id']}"


@pytest.fixture
def execd(daemon, sandbox):
    return lambda method, path, *body, **headers: daemon.call(
        method, f"{sandbox}/proxy/44772{path}", *body, **headers)


def printed(response):
    events = map(json.loads, response.text.split("\n\n")[:-1])
    return [event["text"] for event in events if event["type"] == "stdout"]


@pytest.mark.parametrize("mounts, most, words", [
    (lambda n: [volume("v", f"/m{index}") for index in range(n)], 16, "16 mounts"),
    (lambda n: [volume("v", "/".ljust(n, "m"))], 255, "255 bytes"),
    (lambda n: [volume("v", "/m", subPath="s" * n)], 255, "255 bytes"),
    (lambda n: [volume("v" * n, "/m")], 253, "1 to 253"),
], ids=["count", "path", "sub-path", "name"])
def test_a_sandboxs_volumes(daemon, mounts, most, words):
    def attempt(n):
        made = create_sandbox(daemon, volumes=mounts(n))["id"]
        listed = daemon.ok("POST", f"/v1/workspaces/{made}/exec", {"command": "cat /proc/mounts"})
        assert all(f" {mount['mountPath']} " in listed["stdout"] for mount in mounts(n))
        daemon.call("DELETE", f"/v1/sandboxes/{made}")

    assert_edge(daemon, attempt, most, "400", words)


@edge(20480, "400", "20480 MiB (workspaces.max_disk_mib)")
def test_a_volumes_size(client, n):
    client.call("POST", "/v1/volumes/ensure", {"claimName": "v", "storageSize": f"{n}Mi"})
    assert client.ok("GET", "/v1/volumes")["volumes"][0]["size_mib"] == n


@edge(60, "400", "at least 60 seconds", beyond=59)
def test_a_sandboxs_shortest_life(daemon, n):
    daemon.call("DELETE", f"/v1/sandboxes/{create_sandbox(daemon, timeout=n)['id']}")


@pytest.mark.parametrize("labels, most, words", [
    (lambda n: dict.fromkeys(map(str, range(n)), "v"), 256, "256 labels"),
    (lambda n: {"a": "v" * n}, 63, "up to 63"), (lambda n: {"a" * n: "v"}, 63, "up to 63"),
], ids=["count", "value", "name"])
def test_a_sandboxs_labels(daemon, sandbox, labels, most, words):
    def attempt(n):
        assert daemon.ok("PATCH", f"{sandbox}/metadata", labels(n))["metadata"] == labels(n)

    assert_edge(daemon, attempt, most, "400", words)
    assert daemon.ok("GET", sandbox)["metadata"] == labels(most)
    daemon.ok("PATCH", f"{sandbox}/metadata", dict.fromkeys(labels(most)))


def test_a_page_of_sandboxes(daemon):
    assert_range(daemon, lambda n: daemon.ok("GET", f"/v1/sandboxes?pageSize={n}"), 1, 200,
                 "400", "1 to 200")


@edge(32, "400", "32 deep")
def test_the_nesting_of_a_providers_request(execd, n):
    body = {"command": "echo ran", "more": json.loads(nested(n - 1))}
    assert printed(execd("POST", "/command", body)) == ["ran"]


@edge(1000, "400", "1000 rules")
def test_a_network_policy(daemon, sandbox, n):
    rules = [{"action": "deny", "target": f"h{index}.test"} for index in range(n)]
    daemon.call("PATCH", f"{sandbox}/proxy/18080/policy", json.dumps(rules))
    assert daemon.ok("GET", f"{sandbox}/proxy/18080/policy")["policy"]["egress"] == rules


@pytest.mark.parametrize("size, lines", [(8 * MIB - 1, 1), (9 * MIB, 2)])
def test_a_line_of_output_is_split(execd, size, lines):
    texts = printed(execd("POST", "/command", {"command": f"printf '%{size}s\\n'"}))
    assert len(texts) == lines and "".join(texts) == " " * size


@pytest.mark.parametrize("size", [8 * MIB, 8 * MIB + 1])
def test_a_reply_with_a_log_is_cut(execd, size):
    started = execd("POST", "/command", {"command": f"printf %{size}s", "background": True})
    command = json.loads(started.text.split("\n\n")[0])["text"]
    wait_until(lambda: not execd("GET", f"/command/status/{command}").json["running"], "it ends")
    logs = [execd("GET", f"/command/{command}/logs?cursor={at}").text for at in (0, 8 * MIB)]
    assert logs == [" " * (8 * MIB), " " * (size - 8 * MIB)]


@pytest.mark.costly
@edge(10_000, "400", "10000 paths")
def test_the_paths_of_a_request(execd, n):
    execd("POST", "/directories", {f"/dev/shm/{index}": {} for index in range(n)})
    assert printed(execd("POST", "/command", {"command": "ls /dev/shm | wc -l"})) == [str(n)]


@pytest.mark.parametrize("route", ["/directories", "/files/permissions"])
@pytest.mark.parametrize("count, words", [(10_000, "/etc/passwd/0"), (10_001, "10000 paths")])
def test_paths_are_counted_before_the_first_is_tried(execd, route, count, words):
    with pytest.raises(Refused, match=words):
        execd("POST", route, {f"/etc/passwd/{index}": {} for index in range(count)})


def with_head(size):
    """The second part's head, from the end of its boundary to the start of its content."""
    start, end = form(to("/run/f"), ("file", "x")).rsplit('filename="f"', 1)
    usual = len('\r\nContent-Disposition: form-data; name="file"; filename=""\r\n\r\n')
    return f'{start}filename="{"f" * (size - usual)}"{end}'


@pytest.mark.parametrize("upload, most, words", [
    (lambda n: (form(("metadata", to("/run/f")[1].ljust(n)), ("file", "x")), "B"), 64 << 10,
     "64 KiB"),
    (lambda n: (form(*[to("/run/f")] * n, *[("file", "x")] * n), "B"), 1000, "up to 1000"),
    (lambda n: (with_head(n), "B"), 16 << 10, "16 KiB"),
    (lambda n: (form(to("/run/f"), ("file", "x")).replace("--B", "--" + "B" * n), "B" * n), 200,
     "200 bytes"),
], ids=["metadata", "announced", "a part's head", "boundary"])
def test_an_upload(daemon, execd, upload, most, words):
    def attempt(n):
        body, boundary = upload(n)
        execd("POST", "/files/upload", body, Content_Type=FORM["Content-Type"][:-1] + boundary)

    assert_edge(daemon, attempt, most, "400", words)
    assert printed(execd("POST", "/command", {"command": "cat /run/f; rm /run/f"})) == ["x"]


def test_a_devboxs_command(client):
    devbox = Devbox(client)
    devbox.create()
    for size in MIB, MIB + 1:
        text = devbox.exec(f"head -c {size} /dev/zero | tr '\\0' @")["stdout"]
        assert (text.count("@"), "1 earlier bytes left out" in text) == (MIB, size > MIB)
    assert_edge(client, lambda n: devbox.exec("true", timeoutSeconds=n), 86400, "400", "to 86400")


@pytest.fixture
def ask(daemon, app, workspace):
    def ask(method, **params):
        if "error" in (reply := editor.ask(method, **params)):
            raise Refused(reply["error"])
        return reply["result"]

    with Editor(daemon.port, app.ticket(workspace)) as editor:
        yield ask


@edge(MIB, "-32603", "1 MiB")
def test_an_editors_params(ask, n):
    assert ask("read_dir", path=".", more="x" * (n - len('path"."more""'))) == []


@pytest.mark.costly
@edge(100_000, "-32603", "100000 entries")
def test_an_editors_listing(ask, workspace, n):
    # Links are the cheapest to make, and a file can have 65,000.
    workspace.sh(f"""mkdir -p d; cd d; touch 1 2
                     perl -e 'link 1 + $_ % 2, $_ for {3 if n == 100_000 else n}..{n}'""")
    assert len({entry["name"] for entry in ask("read_dir", path="d")}) == n


@pytest.mark.parametrize("asked", [50, 51])
def test_the_levels_of_an_editors_tree_are_cut(ask, workspace, asked):
    workspace.sh(f"mkdir -p {'d/' * 60}")
    nodes = ask("read_dir_recursive", maxDepth=asked)["files"]
    while nodes[0]["loaded"]:
        nodes = nodes[0]["children"]
    assert nodes[0]["level"] == 50
