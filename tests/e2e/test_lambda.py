"""The Lambda and IAM door, through the real AWS SDK and SmythOS's own connector."""

import base64
import hashlib
import io
import json
import os
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from archives import zipped
from harness import BACKEND, PATIENCE, Daemon, wait_until
from packages import mirror
from platforms import NODE, SDK, Lambda

ECHO = {"index.mjs": "export const handler = async (event) => event;"}


@pytest.fixture
def aws(sdk, daemon):
    return Lambda(sdk, daemon).of_project(os.urandom(6).hex())


def zip_of(*entries):
    """Each is a name, a mode and the content."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as writer:
        for name, mode, text in entries:
            entry = zipfile.ZipInfo(name)
            entry.external_attr, entry.compress_type = mode << 16, zipfile.ZIP_DEFLATED
            writer.writestr(entry, text)
    return content.getvalue()


@pytest.mark.store
def test_the_life_of_a_function(sdk, start_daemon):
    aws = Lambda(sdk, start_daemon(runs_warm="python"))
    assert aws.refusal("GetFunction", FunctionName="f")[:2] == (404, "ResourceNotFoundException")
    role = aws.ok("GetRole", RoleName="smyth-f-role")["Role"]
    assert role["Arn"].endswith(":role/smyth-f-role") and role["AssumeRolePolicyDocument"]
    role = aws.ok("CreateRole", RoleName="r", AssumeRolePolicyDocument="{}")["Role"]
    assert role["RoleName"] == "r"
    made = aws.create("f", ECHO, Layers=[], Tags={"a": "b"},
                      Environment={"Variables": {"TOKEN": "a-long-secret"}})
    assert aws.result(made["FunctionArn"], {"a": "é"}) == {"a": "é"}
    assert aws.refusal("CreateFunction", **aws.creation("f", ECHO))[:2] == (
        409, "ResourceConflictException")

    code = zipped({"index.js": b"exports.handler = async () => process.env.TOKEN"})
    aws.ok("UpdateFunctionCode", FunctionName="f", ZipFile=code)
    assert aws.result("f") == "a-long-secret"
    aws.ok("UpdateFunctionConfiguration", FunctionName="f",
           Environment={"Variables": {"TOKEN": "another-one"}})
    aws.daemon.stop()
    assert b"another-one" not in aws.daemon.stored_bytes()
    assert b"a-long-secret" not in aws.daemon.stored_bytes()

    aws = Lambda(sdk, start_daemon(runs_warm="python"))
    assert aws.result("f") == "another-one"
    found = aws.ok("GetFunction", FunctionName="f")["Configuration"]
    assert (found["LastUpdateStatus"], found["MemorySize"], found["CodeSha256"]) == (
        "Successful", 256, base64.b64encode(hashlib.sha256(code).digest()).decode())
    aws.create("e", ECHO)
    first = aws.ok("ListFunctions", MaxItems=1)
    last = aws.ok("ListFunctions", MaxItems=1, Marker=first["NextMarker"])
    assert [page["Functions"][0]["FunctionName"] for page in (first, last)] == ["e", "f"]
    assert "NextMarker" not in last and len(aws.daemon.blobs("functions")) == 2
    for name in "ef":
        aws.ok("DeleteFunction", FunctionName=name)
        assert aws.refusal("Invoke", FunctionName=name)[0] == 404
    assert aws.daemon.blobs("functions") == os.listdir(aws.daemon.directory / "data/unpacked") == []


@pytest.mark.conformance
@pytest.mark.jail
def test_its_files_are_read_only_and_each_invocation_is_fresh(aws):
    aws.create("f", zip_of(
        ("index.mjs", 0o600, """
            import fs from "node:fs"; import lodash from "lodash";
            import { execSync } from "child_process";
            let calls = 0;
            export async function handler() {
              const isFresh = !fs.existsSync("/tmp/seen");
              fs.writeFileSync("/tmp/seen", "");
              const refusal = await fs.promises.writeFile("index.mjs", "").catch((e) => e.code);
              return [++calls, isFresh, lodash, refusal, `${execSync("node_modules/.bin/tool")}`,
                      fs.existsSync("/sandbox/folders")];
            }"""),
        ("node_modules/lodash/index.js", 0o644, "module.exports = 'its own'"),
        ("node_modules/lodash/tool", 0o755, "#!/bin/sh\necho ran"),
        ("node_modules/.bin/tool", 0o120777, "../lodash/tool")))
    refusal = "EROFS" if BACKEND in ("native", "lambda") else "EACCES"
    for _ in range(2):
        assert aws.result("f") == [1, True, "its own", refusal, "ran\n", False]


@pytest.mark.parametrize("handler, files, expected", [
    ("index.handler", {
        "index.js": "exports.handler = (e, c, done) => setTimeout(done, 20, null, e.a)"}, 1),
    ("index.handler", {"index.cjs": """exports.handler = (e, context, done) => {
        context.callbackWaitsForEmptyEventLoop = false;
        setInterval(() => {}, 9); done(null, 2) }"""}, 2),
    ("src/app.in.side", {
        "src/app.js": "exports.in = { side: (e, context) => context.succeed(3) }"}, 3),
    ("index.handler", {"package.json": '{"type": "module"}',
                       "index.js": "const n = await 4; export const handler = async () => n"}, 4),
    ("index.handler", {"index.js": "exports.handler = () => 5"}, None),
    ("index.handler", {
        "index.mjs": "export async function handler() { setInterval(() => {}, 9) }"}, None),
    ("index.handler", {"index.js": """exports.handler = async (_, c) => [
        c.functionName, c.memoryLimitInMB, process.env.AWS_REGION,
        Math.ceil(c.getRemainingTimeInMillis() / 5000), process.cwd() === __dirname]"""},
     ["f", "256", "eu-west-3", 3, True]),
], ids=range(7))
def test_node_handlers(sdk, any_node, handler, files, expected):
    aws = Lambda(sdk, any_node).of_project(os.urandom(6).hex())
    aws.create("f", files, Handler=handler)
    assert aws.result("f", {"a": 1}) == expected


@pytest.mark.conformance
def test_python_handlers_and_the_tail_of_the_log(aws):
    aws.create("f", {"yaml/__init__.py": "WHOSE = 'its own'", "main.py": """
        import decimal, logging, os, yaml
        logging.getLogger().setLevel(logging.INFO)
        def go(event, context):
            print("é" * event), logging.info("noted"), print(os.environ["TOKEN"])
            return [yaml.WHOSE, decimal.Decimal("1.5"), context.function_name]
    """}, Handler="main.go", Environment={"Variables": {"TOKEN": "a-long-secret"}})
    reply = aws.invoke("f", 1, LogType="Tail")
    request = reply["$metadata"]["requestId"]
    log = base64.b64decode(reply["LogResult"]).decode()
    start, printed, logged, token, end, report = log.splitlines()
    assert json.loads(reply["Payload"]) == ["its own", 1.5, "f"]
    assert start == f"START RequestId: {request} Version: $LATEST"
    assert end == f"END RequestId: {request}"
    assert (printed, token) == ("é", "a-long-secret") and "Memory Size: 256 MB" in report
    assert logged.startswith("[INFO]") and logged.endswith(f"{request}\tnoted")
    tail = base64.b64decode(aws.invoke("f", 50_000, LogType="Tail")["LogResult"])
    assert 4094 < len(tail) <= 4096 and "noted" in tail.decode()
    assert "LogResult" not in aws.invoke("f", 1)


@pytest.mark.parametrize("name, code, error_type, message", [
    ("index.mjs", "export const handler = async () => null.a", "TypeError", "Cannot read"),
    ("index.js", "exports.handler = (e, c, done) => done('no')", "string", "no"),
    ("index.mjs", "export const", "Runtime.UserCodeSyntaxError", "SyntaxError"),
    ("index.mjs", "import 'absent'", "Runtime.ImportModuleError", "absent"),
    ("other.js", "", "Runtime.ImportModuleError", "index"),
    ("index.js", "", "Runtime.HandlerNotFound", "index.handler is undefined or not exported"),
    ("index.js", "exports.handler = () => { Promise.reject(new Error('lost')) }",
     "Runtime.UnhandledPromiseRejection", "Error: lost"),
    ("index.js", "exports.handler = () => process.exit(3)", "Runtime.ExitError", "exit status 3"),
    ("index.js", "exports.handler = () => process.abort()", "Runtime.ExitError", "SIGABRT"),
    ("index.js", "exports.handler = async () => 'x'.repeat(6291555)",
     "Function.ResponseSizeTooLarge", "6291556 bytes"),
    ("index.js", "exports.handler = async () => 'x'.repeat(1e7)",
     "Function.ResponseSizeTooLarge", ""),
    ("index.py", "def handler(e, c): {}['k']", "KeyError", "'k'"),
    ("index.py", "def handler(e, c): return {1}", "Runtime.MarshalError", "set is not JSON"),
    ("index.py", "def", "Runtime.UserCodeSyntaxError", "Syntax error in module 'index'"),
    ("index.py", "import absent", "Runtime.ImportModuleError", "No module named 'absent'"),
    ("index.py", "", "Runtime.HandlerNotFound", "Handler 'handler' missing on module 'index'"),
    ("index.py", "def handler(e, c): exit()", "Runtime.ExitError", "without providing a reason"),
], ids=range(17))
def test_errors_take_lambdas_shapes(aws, name, code, error_type, message):
    aws.create("f", {name: code})
    error = aws.error("f")
    assert error["errorType"] == error_type and message in error["errorMessage"], error
    assert "/opt/sandlot" not in json.dumps(error)
    if error_type in ("TypeError", "KeyError"):
        assert name in str(error.get("trace") or error["stackTrace"])


@pytest.mark.jail
def test_memory_is_the_functions_own(sdk, start_daemon):
    # An emulated CPU can take longer than the usual cap to fill that much.
    aws = Lambda(sdk, start_daemon(lambda_timeout_seconds=120)).of_project("own")
    aws.create("f", {
        "index.py": "def handler(mib, _): return len(bytearray(b'x') * (mib << 20)) >> 20"},
        Timeout=120)
    for memory, fits, is_too_much in (512, 400, 520), (128, 100, 140), (256, 200, 270):
        aws.ok("UpdateFunctionConfiguration", FunctionName="f", MemorySize=memory)
        assert aws.result("f", fits) == fits
        assert aws.error("f", is_too_much)["errorType"] == "Runtime.OutOfMemory"


def test_nodes_garbage_is_collected_within_a_small_functions_memory(aws):
    aws.create("f", {"index.js": """exports.handler = async () => {
        let kept;
        for (let i = 0; i < 40; i++) kept = Array.from({ length: 3e5 }, (_, n) => ({ n }));
        return kept.length }"""}, MemorySize=128)
    assert aws.result("f") == 300_000


def test_timeouts_are_capped_and_a_shutdown_runs_nothing_twice(sdk, start_daemon):
    aws = Lambda(sdk, start_daemon(lambda_timeout_seconds=2, server_shutdown_seconds=0))
    waiting = {"index.py": "import os\ndef handler(e, c): os.system('sleep 721')"}
    for name, timeout, told in ("f", 1, "1.00"), ("g", 900, "2.00"):
        aws.create(name, waiting, Timeout=timeout)
        error = aws.error(name)
        assert error["errorType"] == "Sandbox.Timedout"
        assert error["errorMessage"].endswith(f"Task timed out after {told} seconds")
    with ThreadPoolExecutor() as threads:
        wait_until(lambda: not aws.daemon.find("sleep", "721"), "the last has gone")
        error = threads.submit(aws.error, "g")
        wait_until(lambda: aws.daemon.find("sleep", "721"), "it sleeps")
        aws.daemon.stop()
        assert error.result()["errorType"] == "Sandbox.Failure"


def test_other_kinds_of_invocation(aws):
    aws.create("f", ECHO, Environment={"Variables": {"TOKEN": "a-long-secret"}})
    assert aws.invoke("f", InvocationType="DryRun")["StatusCode"] == 204
    assert aws.invoke("f", ["a-long-secret"], InvocationType="Event")["StatusCode"] == 202
    key_id = aws.options["credentials"]["accessKeyId"]
    project = aws.daemon.cli("key", "list").split(key_id)[1].split()[0]
    client = aws.daemon.project(project)
    (run,) = client.ok("GET", "/v1/runs")["runs"]
    record = client.result(f"/v1/runs/{run['id']}")
    assert (record["via"], record["outputs"]) == ("lambda:f", {"payload": ["***"]})
    assert aws.ok("Invoke", FunctionName="f", Qualifier="$LATEST")["Payload"] == "{}"
    assert aws.refusal("Invoke", FunctionName="f:1")[0] == 404
    assert aws.refusal("Invoke", FunctionName="f", Payload="{")[:2] == (
        400, "InvalidRequestContentException")
    assert aws.result("f", "x" * (6 * 2 ** 20 - 2))
    assert aws.refusal("Invoke", FunctionName="f", Payload="1" * (6 * 2 ** 20 + 1))[:2] == (
        413, "RequestTooLargeException")


@pytest.mark.parametrize("files, settings, cause", [
    (b"not a zip", {}, "not a zip"),
    (zip_of(("index.js", 0o644, "x" * 9999))[:-30], {}, "cannot be read"),
    (zip_of(("../outside", 0o644, "")), {}, "../outside"),
    (zip_of(("/outside", 0o644, "")), {}, "/outside"),
    (zip_of(("a", 0o120777, "/tmp"), ("a/outside", 0o644, "")), {}, "beneath a file or a link"),
    (zip_of(("x" * 300, 0o644, "")), {}, "too long"),
    ("bomb", {}, "more than 250 MiB"),
    (ECHO, {"Runtime": "java21"}, "java21"),
    (ECHO, {"Timeout": 901}, "Timeout"),
    (ECHO, {"Layers": ["a"]}, "layers"),
    (ECHO, {"FunctionName": "a/b"}, "FunctionName"),
    (ECHO, {"Code": {"S3Bucket": "a"}}, "ZipFile"),
    (ECHO, {"Environment": {"Variables": {"A=B": ""}}}, "A=B"),
], ids=range(13))
def test_a_bad_function_is_refused_at_once_and_leaves_nothing(aws, files, settings, cause):
    if files == "bomb":
        files = zip_of(("a", 0o644, bytes(251 << 20)))
    unpacked = aws.daemon.directory / "data/unpacked"
    aws.create("good", ECHO)
    before = os.listdir(unpacked), aws.daemon.blobs("functions")
    status, error, message = aws.refusal("CreateFunction", **aws.creation("f", files, **settings))
    assert (status, error) == (400, "InvalidParameterValueException") and cause in message
    if isinstance(files, bytes):
        assert aws.refusal("UpdateFunctionCode", FunctionName="good", ZipFile=files)[0] == 400
    assert (os.listdir(unpacked), aws.daemon.blobs("functions")) == before
    assert aws.result("good", 1) == 1


def test_unpacked_code_is_a_cache(sdk, start_daemon):
    aws = Lambda(sdk, start_daemon(lambda_unpacked_mib=1, runs_warm="python"))
    for name in "abc":
        aws.create(name, {"index.py": f"handler = lambda *_: {name!r}", "pad": "x" * 600_000})
    assert [aws.result(name) for name in "abca"] == list("abca")
    assert len(os.listdir(aws.daemon.directory / "data/unpacked")) == 1


@pytest.mark.store
def test_signatures_and_projects(sdk, aws):
    daemon, (key_id, secret) = aws.daemon, aws.options["credentials"].values()
    aws.create("f", ECHO)
    assert aws.of_project("other").refusal("Invoke", FunctionName="f")[0] == 404
    assert secret.encode() not in daemon.stored_bytes()
    wrong = Lambda(sdk, daemon, key_id, "wrong")
    assert wrong.refusal("Invoke", FunctionName="f")[:2] == (403, "InvalidSignatureException")
    assert wrong.refusal("GetRole", RoleName="r")[:2] == (403, "SignatureDoesNotMatch")
    late = Lambda(sdk, daemon, key_id, secret, systemClockOffset=-16 * 60_000)
    assert "Signature expired" in late.refusal("ListFunctions")[2]
    assert daemon.call("GET", "/2015-03-31/functions/f").status == 403

    def curl(secret, *options):
        """It does not send the body's digest, as boto3 does not."""
        return subprocess.check_output(
            ["curl", "-s", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:lambda", "-u",
             f"{key_id}:{secret}", "-d", "[1]", *options,
             f"{aws.options['endpoint']}/2015-03-31/functions/f/invocations"], text=True)

    assert curl(secret) == "[1]" and "does not match" in curl("wrong")
    of_another_body = hashlib.sha256(b"[2]").hexdigest()
    assert "does not match" in curl(secret, "-H", f"x-amz-content-sha256: {of_another_body}")
    daemon.cli("key", "revoke", key_id)
    assert aws.refusal("Invoke", FunctionName="f")[:2] == (403, "UnrecognizedClientException")


def test_smythos_deploys_and_runs_with_its_own_connector(sdk, tmp_path):
    code = """
        import word from "@acme/shout";
        async function main(b, a = 9) { if (!b) throw new Error("no b"); return { word, a, b }; }"""
    for folder in "mirror", "home":
        (tmp_path / folder).mkdir()
    with (Daemon(tmp_path, runs_warm="python") as daemon,
          mirror(tmp_path / "mirror", "127.0.0.1") as url):
        endpoint = f"http://127.0.0.1:{daemon.port}"
        printed = subprocess.check_output(
            [NODE, SDK / "smythos.mjs", daemon.key, code, '{"b": [2]}', '{"b": 0}'], text=True,
            cwd=tmp_path / "home", timeout=PATIENCE, stdin=subprocess.DEVNULL,
            env={"PATH": f"{NODE.parent}:/usr/bin:/bin", "HOME": tmp_path / "home",
                 "AWS_ENDPOINT_URL_LAMBDA": endpoint, "AWS_ENDPOINT_URL_IAM": endpoint,
                 "npm_config_registry": f"{url}/npm", "npm_config_audit": "false",
                 "npm_config_update_notifier": "false"})
    good, bad = json.loads(printed.splitlines()[-1])
    assert (good["success"], good["output"]) == (True, {"word": "b", "a": 9, "b": [2]})
    assert not bad["success"] and json.loads(bad["errors"][0])["errorMessage"] == "no b"
