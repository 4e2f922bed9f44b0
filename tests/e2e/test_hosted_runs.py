"""Runs on Lambda, and projects' own clouds. AWS is a second daemon; see aws.py."""

import contextlib
import datetime
import itertools
import json
import math
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from aws import QUICK, is_create, is_iam, is_invoke, is_lookup, stand_in, zip_in
from harness import (KEY, PATIENCE, ROOT, Daemon, answer, assert_refused, benchmark, failure,
                     fields, outputs, sandlot, skip_unless, wait_until)
from platforms import NODE, Lambda, Sdk
from rigs import passes

ECHO = "def run(i): return vars(i)"
VPC = {"subnet_ids": ["subnet-1"], "security_group_ids": ["sg-2"]}


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with stand_in(tmp_path_factory.mktemp("aws")) as started:
        yield started


@pytest.fixture
def aws(provider):
    provider.heal(), provider.requests.clear()
    return provider


@pytest.fixture(scope="module")
def hosted(provider, tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("hosted"), aws_retry_seconds=2, **provider.settings,
                **QUICK) as started:
        yield started


@pytest.fixture(scope="module")
def local(provider, tmp_path_factory):
    """Its own sandboxes are the shared ones, and its operator has accepted nothing."""
    with Daemon(tmp_path_factory.mktemp("local"), aws_url=provider.url, network_enabled="true",
                **QUICK) as started:
        yield started


def echo(client, **members):
    return answer(client.start("python", ECHO, {"n": 1}, **members))


def fresh_code():
    return f"{ECHO}  # {os.urandom(8).hex()}"


def test_conformance_with_faults_that_a_retry_may_mend(aws):
    def every(period, condition):
        turns = itertools.count()
        return lambda request: condition(request) and next(turns) % period == 0

    faults = [aws.deny(every(7, is_invoke), 429, "TooManyRequestsException", times=math.inf),
              aws.slow(every(9, is_invoke), 0.05, times=math.inf),
              aws.deny(every(11, is_lookup), 500, "ServiceException", times=math.inf),
              aws.drop(every(13, is_lookup), times=math.inf),
              aws.lose_reply(every(8, is_create), times=math.inf)]
    files = "cases console contract dify fastgpt files isolation lambda limits network".split()
    (count,) = passes(sys.executable, "-m", "pytest", "-q", "-m",
                      "conformance and not not_on_lambda",
                      *(f"tests/e2e/test_{name}.py" for name in files), **aws.settings)
    assert count >= 40 and all(fault.hits for fault in faults)


def test_a_function_is_reused_only_for_the_same_project_and_code(hosted, aws):
    ann, bob, code = hosted.project(), hosted.project(), fresh_code()
    for waiting in [ann.start("python", code, {"n": n}, timeout_seconds=20 + n) for n in range(3)]:
        assert "n" in outputs(answer(waiting).json)
    assert len(aws.seen(is_create)) == 1
    outputs(bob.python(code)), outputs(ann.python(code + "."))
    creations = [request.json for request in aws.seen(is_create)]
    assert len({creation["FunctionName"] for creation in creations}) == 3
    assert json.loads(zip_in(aws.seen(is_create)[0]).read("code.json")) == code
    assert creations[0].items() >= {"Runtime": "python3.13", "MemorySize": 384, "Timeout": 130,
                                    "Role": "arn:aws:iam::000000000000:role/sandlot-runs"}.items()


@pytest.mark.parametrize("language, code", [
    ("python", "import os\ndef run(i):\n print('got', os.environ['TOKEN'])\n"
               " open('out', 'w').write(open(i.given).read() * 2)\n"
               " return {'made': 'out', 'same': i.given} if i.works else 1 / 0"),
    ("javascript", "function main(given, works) {\nconst fs = require('fs');\n"
                   "console.log('got', process.env.TOKEN);\n"
                   "fs.writeFileSync('out', fs.readFileSync(given, 'utf8').repeat(2));\n"
                   "return works ? { made: 'out', same: given } : null.a }"),
], ids=["python", "javascript"])
def test_files_secrets_and_traces_reach_the_reply_and_the_history(hosted, aws, language, code):
    hosted.ok("PUT", "/v1/secrets/TOKEN", {"value": "a-long-secret"})
    given = hosted.upload("表.txt", b"ab")
    good, bad = (
        hosted.run(language, code, {"given": given, "works": works}, secrets=["TOKEN"],
                   input_fields=fields(given="file", works="boolean"),
                   output_fields=fields(made="file", same="file")) for works in (True, False))
    assert hosted.download(outputs(good)["made"]) == b"abab" and outputs(good)["same"] == given
    record = hosted.ok("GET", f"/v1/runs/{bad['id']}")
    error = failure(record, "exception")
    assert (error["line"], record["stdout"]) == (5, "got ***\n") and "main." in error["traceback"]
    assert min(record["usage"].values()) > 0 and record["usage"]["peak_memory_bytes"] > 5 << 20
    assert not any(b"a-long-secret" in request.body for request in aws.seen(is_create))


def test_what_is_missing_or_too_large_is_named(hosted, aws):
    assert "no pandas" in failure(hosted.python("import absent"), "exception")["message"]
    code = "def run(i): return {'text': i.text * i.times}"
    reply = hosted.python(code, {"text": "x" * 6_200_000, "times": 0})
    assert outputs(reply) == {"text": ""}
    assert len(outputs(hosted.python(code, {"text": "x", "times": 4_700_000}))["text"]) == 4_700_000
    reply = hosted.python(code, {"text": "x", "times": 4_800_000})
    assert "Lambda's reply of 6 MiB" in failure(reply, "invalid_output")["message"]
    aws.requests.clear()
    assert_refused(answer(hosted.start("python", code, {"text": "x" * (6 << 20)})), 413,
                   "too_large", "at most 6 MiB")
    assert aws.requests == []
    assert "never finished" in failure(
        hosted.javascript("const main = () => new Promise(() => {})"), "exception")["message"]


def test_it_waits_for_a_role_and_for_a_pending_function(hosted, aws):
    aws.refuse(is_iam, 404, b"<ErrorResponse><Error><Code>NoSuchEntity</Code></Error>"
                            b"</ErrorResponse>")
    aws.deny(is_create, 400, "InvalidParameterValueException",
             "The role defined for the function cannot be assumed by Lambda.")
    aws.states += [{"State": "Pending"}, {"LastUpdateStatus": "InProgress"}]
    outputs(hosted.python(fresh_code()))
    assert b"Action=CreateRole" in aws.seen(is_iam)[1].body
    assert [request.status for request in aws.requests[-5:]] == [201, 200, 200, 200, 200]
    assert aws.seen(is_invoke) == aws.requests[-1:]


def test_a_function_that_failed_or_vanished_is_made_again(hosted, aws, sdk):
    code = fresh_code()
    aws.states.append({"State": "Failed", "StateReason": "no such subnet"})
    assert_refused(answer(hosted.start("python", code)), 503, "unavailable", "no such subnet")
    outputs(hosted.python(code))
    name = aws.seen(is_create)[0].json["FunctionName"]
    Lambda(sdk, aws.daemon).ok("DeleteFunction", FunctionName=name)
    outputs(hosted.python(code))
    assert [request.status for request in aws.seen(is_create)] == [201] * 3


def test_a_refusal_that_comes_before_the_code_is_tried_again(hosted, aws):
    before = aws.invocations()
    faults = [aws.deny(is_invoke, 429, "TooManyRequestsException", times=2),
              aws.deny(is_invoke, 409, "ResourceConflictException"),
              aws.deny(is_invoke, 502, "ResourceNotReadyException")]
    assert outputs(echo(hosted).json) == {"n": 1}
    assert [fault.hits for fault in faults] == [2, 1, 1] and aws.invocations() == before + 1
    aws.refuse(is_invoke, 429, {"message": "Rate Exceeded."}, {"Retry-After": "60"})
    assert_refused(echo(hosted), 429, "busy", "Rate Exceeded.")


@pytest.mark.parametrize("fault", ["lose_reply", "drop", "fail"])
def test_code_that_may_have_run_is_never_run_again(hosted, aws, fault):
    outputs(echo(hosted).json)  # So that the connection is one that is reused.
    before = aws.invocations()
    aws.requests.clear()
    if fault == "fail":
        aws.deny(is_invoke, 500, "ServiceException")
    else:
        getattr(aws, fault)(is_invoke)
    request = {"language": "python", "code": ECHO}
    first, second = (hosted.call("POST", "/v1/runs", request, Idempotency_Key=fault) for _ in "12")
    assert_refused(first, 503, "unavailable", "may have run")
    assert second.status == 409 and len(aws.seen(is_invoke)) == 1
    assert aws.invocations() == before + (fault == "lose_reply")


@pytest.mark.parametrize("body, is_error, kind, words", [
    ({"errorType": "Runtime.OutOfMemory"}, True, "memory", "limits.memory_mib"),
    ({"errorType": "Sandbox.Timedout"}, True, "timeout", "timeout_seconds"),
    ({"errorType": "Function.ResponseSizeTooLarge"}, True, "invalid_output", "6 MiB"),
    ({"errorType": "Runtime.ExitError", "errorMessage": "x" * 9999}, True, "crash", "ExitError"),
    (b"\xff[", False, "crash", "not its handler's"),
    ({"status": 0, "result": "!", "stdout": [], "cpu_ms": 1e300, "wall_ms": -1,
      "peak_bytes": 1e300}, False, "memory", "limits.memory_mib"),
])
def test_errors_of_the_function_and_replies_that_are_not_the_handlers(
        hosted, aws, body, is_error, kind, words):
    aws.refuse(is_invoke, 200, body, {"X-Amz-Function-Error": "Unhandled"} if is_error else {})
    reply = echo(hosted).json
    message = failure(reply, kind)["message"]
    assert words in message and len(message) < 4100
    assert all(0 <= value <= 384 << 20 for value in reply["usage"].values())


def test_a_cancelled_run_stops_waiting(hosted, aws):
    aws.states += [{"State": "Pending"}] * 1000
    url = hosted.submit(fresh_code())
    wait_until(lambda: len(aws.states) < 1000, "it waits")
    failure(hosted.ok("POST", f"{url}/cancel"), "cancelled")
    aws.states.clear()
    outputs(echo(hosted).json)
    name = aws.seen(is_create)[0].json["FunctionName"]
    assert not [request for request in aws.seen(is_invoke) if name in request.path]


class Signer(Sdk):
    script = "signer.mjs"


def test_the_usual_variables_sign_as_the_sdk_does_and_a_command_leaves_nothing(aws, tmp_path):
    (tmp_path / "a.py").write_text("def run(): return {'n': 1}")
    before, token = aws.functions(), "a/session+token=="
    command = ["run", tmp_path / "a.py", "--backend", "lambda"]
    with pytest.MonkeyPatch.context() as variables:
        for name, value in {"ENDPOINT_URL_LAMBDA": aws.url, "ENDPOINT_URL_IAM": aws.url,
                            "ACCESS_KEY_ID": "default", "SECRET_ACCESS_KEY": KEY,
                            "SESSION_TOKEN": token, "REGION": "sa-east-1"}.items():
            variables.setenv(f"AWS_{name}", value)
        assert "aws.accept_open_network" in sandlot(*command).stderr
        done = sandlot(*command, aws_accept_open_network="true")
        assert json.loads(done.stdout) == {"n": 1} and aws.functions() == before
        aws.deny(is_lookup, 403, "InvalidSignatureException", f"signed with {token} and {KEY}")
        assert "with *** and ***" in sandlot(*command, aws_accept_open_network="true").stderr
    assert {request.method for request in aws.requests} == {"GET", "POST", "DELETE"}
    with Signer() as signer:
        for request in aws.requests:
            kept = {name: value for name, value in request.headers.items()
                    if name in ("host", "content-type", "content-length")}
            time = datetime.datetime.fromisoformat(request.headers["x-amz-date"]).isoformat()
            signed = signer.call(
                credentials={"accessKeyId": "default", "secretAccessKey": KEY,
                             "sessionToken": token},
                region="sa-east-1", service="iam" if is_iam(request) else "lambda", time=time,
                request={"method": request.method, "path": request.path, "headers": kept,
                         "body": request.body.decode()})
            assert signed.items() <= request.headers.items() and "authorization" in signed
            assert "transfer-encoding" not in request.headers


@pytest.mark.store
def test_a_project_chooses_its_own_cloud_and_usage_keeps_the_two_apart(local, aws):
    ann, bob, cloud = local.project(), local.project(), aws.new_account("ann")
    secret = cloud["secret_access_key"]
    shown = {"access_key_id": cloud["access_key_id"], "region": "eu-west-3", "memory_mib": 512}
    assert ann.ok("PUT", "/v1/cloud", cloud | shown) == shown | {"default": "shared"}
    assert_refused(bob.call("GET", "/v1/cloud"), 404, "not_found", "no cloud")
    assert_refused(echo(bob, cloud="aws"), 400, "invalid_request", "PUT /v1/cloud")
    assert_refused(echo(ann, cloud="aws"), 400, "unsupported", "aws.accept_open_network")
    shared = [echo(ann).json]
    assert aws.requests == []
    own = [echo(ann, cloud="aws", network="public").json]
    assert ann.ok("PUT", "/v1/cloud/default", {"cloud": "aws"}) == ann.ok("GET", "/v1/cloud") \
        == shown | {"default": "aws"}
    own.append(ann.python("import os\ndef run(): return dict(os.environ)", network="public"))
    assert not [name for name in outputs(own[1]) if "AWS" in name or "proxy" in name]
    shared.append(echo(ann, cloud="shared").json)
    assert aws.seen(is_create)[0].json["MemorySize"] == 512 and aws.functions("ann") == 2
    assert [run.get("cloud") for run in ann.ok("GET", "/v1/runs?status=ok")["runs"]] == [
        None, "aws", "aws", None]
    totals = ann.ok("GET", "/v1/usage")
    for name, replies in ("shared", shared), ("aws", own):
        usages = [reply["usage"] for reply in replies]
        assert totals[name] == pytest.approx({
            "runs": 2, "cpu_ms": sum(usage["cpu_ms"] for usage in usages),
            "memory_mib_seconds": sum(usage["peak_memory_bytes"] / 2 ** 20 * usage["wall_ms"] / 1000
                                      for usage in usages)}, abs=0.01)
    assert bob.ok("GET", "/v1/usage")["aws"]["runs"] == 0
    assert ann.ok("GET", "/v1/secrets") == {"secrets": []}
    assert secret.encode() not in local.stored_bytes() + local.log_path.read_bytes()
    assert not any(secret.encode() in request.head + request.body for request in aws.requests)

    ann.ok("PUT", "/v1/cloud", cloud | {"role": "arn:aws:iam::1:role/r", "vpc": VPC})
    assert_refused(echo(ann, network="public"), 400, "unsupported", "no VPC")
    ann.ok("DELETE", "/v1/cloud")
    assert aws.functions("ann") == 0 and outputs(echo(ann).json) == {"n": 1}


def test_a_role_and_a_vpc_are_passed_on_and_a_wrong_key_is_named(hosted, aws):
    client, cloud = hosted.project(), aws.new_account("vpc")
    client.ok("PUT", "/v1/cloud", cloud | {"secret_access_key": "wrong"})
    assert_refused(echo(client, cloud="aws"), 403, "forbidden", "InvalidSignatureException")
    client.ok("PUT", "/v1/cloud", cloud | {"role": "arn:aws:iam::1:role/r", "vpc": VPC})
    outputs(echo(client, cloud="aws").json)
    (creation,) = aws.seen(is_create)
    assert creation.json.items() >= {"Role": "arn:aws:iam::1:role/r", "VpcConfig": {
        "SubnetIds": ["subnet-1"], "SecurityGroupIds": ["sg-2"]}}.items()
    assert "/eu-west-3/lambda/" in creation.headers["authorization"] and not aws.seen(is_iam)


@pytest.mark.parametrize("change, cause", [
    ({"region": "a.test/us-east-1"}, "region"), ({"url": "http://a.test"}, "url"),
    ({"access_key_id": "a\r\nb"}, "access_key_id"), ({"secret_access_key": None}, "secret"),
    ({"role": "r"}, "ARN"), ({"vpc": VPC}, "needs a role"), ({"memory_mib": 64}, "128"),
    ({"vpc": VPC | {"subnet_ids": []}}, "vpc.subnet_ids")])
def test_a_faulty_cloud_is_refused(local, change, cause):
    cloud = {"access_key_id": "A", "secret_access_key": "s", "region": "us-east-1"}
    assert_refused(local.call("PUT", "/v1/cloud", cloud | change), 400, "invalid_request", cause)
    assert_refused(local.call("PUT", "/v1/cloud/default", {"cloud": "aws"}), 404, "not_found", "no")
    assert_refused(echo(local, cloud="gcp"), 400, "invalid_request", '"shared" or "aws"')


def test_a_key_from_the_vault_and_the_removal_of_unused_functions(start_daemon, aws):
    daemon = start_daemon(aws_url=aws.url, **QUICK)
    daemon.ok("PUT", "/v1/cloud", aws.new_account("operator")), daemon.stop()
    settings = aws.settings | QUICK | {"backend_key": "vault:default"}
    daemon = start_daemon(**settings)
    outputs(echo(daemon).json), daemon.stop()
    assert aws.functions("operator") == 3  # With those of the self-check.
    aws.requests.clear()
    with start_daemon(**settings) as daemon:
        assert not aws.seen(is_create) and daemon.ok("GET", "/v1/usage")["shared"]["runs"] == 1
    daemon = start_daemon(aws_idle_seconds=1, **settings)
    wait_until(lambda: daemon.query("SELECT count(*) FROM deployments") == "0", "all are removed")
    assert aws.functions("operator") == 0 and outputs(echo(daemon).json) == {"n": 1}


def test_a_database_of_the_sixth_schema_opens_whole(start_daemon, aws, tmp_path):
    (tmp_path / "data").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "data/sandlot.db")) as database:
        database.executescript((ROOT / "tests/e2e/formats/schema-6.sql").read_text())
    daemon = start_daemon(vault_key="v" * 32, aws_url=aws.url, aws_accept_open_network="true",
                          aws_idle_seconds=1, **QUICK)
    assert daemon.ok("GET", "/v1/cloud") == {
        "access_key_id": "default", "region": "eu-west-3", "memory_mib": 256, "default": "aws"}
    wait_until(lambda: aws.seen(lambda request: request.method == "DELETE"), "its function goes")
    outputs(echo(daemon).json)
    assert [total["runs"] for total in daemon.ok("GET", "/v1/usage").values()] == [1, 2]


LITTER = {
    "python": """
        import os, subprocess, sys
        def run(i):
            if i.fails: raise ValueError("as asked")
            seen = [hasattr(sys, "mark"), os.listdir("/tmp"), os.listdir(), sorted(os.environ),
                    subprocess.getoutput("cat /proc/*/comm").count("sleep")]
            sys.mark = subprocess.Popen(["sleep", "600"], start_new_session=True)
            os.system("mkdir -p /tmp/a/b; touch /tmp/a/b/c left; chmod 0 /tmp/a/b /tmp/a")
            return {"seen": seen}""",
    "javascript": """
        import { execSync, spawn } from "child_process"; import fs from "fs"; import qs from "qs";
        function main(fails) {
          if (fails) throw new Error("as asked");
          const seen = ["mark" in qs, fs.readdirSync("/tmp"), fs.readdirSync("."),
            Object.keys(process.env), `${execSync("cat /proc/*/comm")}`.split("sleep").length - 1];
          qs.mark = spawn("sleep", ["600"], { detached: true, stdio: "inherit" });
          execSync("mkdir -p /tmp/a/b; touch /tmp/a/b/c left; chmod 0 /tmp/a/b /tmp/a");
          return { seen };
        }""",
}
# The handler kills what it finds and empties /tmp, so both must be its own.
AN_ENVIRONMENT = """bwrap --unshare-all --cap-drop ALL --die-with-parent --ro-bind /usr /usr
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc
    --dev /dev --tmpfs /tmp --chdir /var/task""".split()
CALL_THRICE = {
    "python": ["/usr/bin/python3", "-c", """
import base64, handler, json, sys
for event in json.load(sys.stdin):
    print(base64.b64decode(handler.handle(event, None)["result"]).split(b"\\0")[0].decode())"""],
    "javascript": ["/var/lang/bin/node", "-e", """(async () => {
        for (const event of JSON.parse(fs.readFileSync(0))) {
          const { result } = await require("./handler").handle(event);
          console.log(atob(result).split("\\0")[0]);
        }})()"""],
}


@pytest.mark.parametrize("language", LITTER)
def test_an_environment_that_is_reused_shows_nothing_of_the_last_run(
        hosted, aws, tmp_path, language):
    """The door never reuses one, so the handler is called here, where no file of the image is."""
    skip_unless(shutil.which("bwrap") and NODE.exists(), "it needs what scripts/test installs")
    for fails in False, False, True:
        hosted.run(language, LITTER[language], {"fails": fails})
    with zip_in(aws.seen(is_create)[0]) as deployed:
        deployed.extractall(tmp_path)
        assert not [name for name in deployed.namelist() if "lodash" in name or ".so" in name]
    printed = subprocess.check_output(
        [*AN_ENVIRONMENT, "--ro-bind", tmp_path, "/var/task", "--ro-bind", NODE.parents[1],
         "/var/lang", *CALL_THRICE[language]],
        input=json.dumps([request.json for request in aws.seen(is_invoke)]), text=True,
        env={"PATH": "/usr/bin", "AWS_SECRET_ACCESS_KEY": "of the role"}, timeout=PATIENCE)
    first, second, third = map(json.loads, printed.splitlines())
    is_marked, in_tmp, in_work, variables, sleepers = second["outputs"]["seen"]
    assert (is_marked, in_tmp, in_work, sleepers) == (False, ["run"], [], 0) and first == second
    assert "HOME" in variables and "AWS_SECRET_ACCESS_KEY" not in variables
    assert third["error"]["message"].endswith("Error: as asked")


def test_the_figure_is_measured():
    rows = [line.split("|") for line in benchmark("lambda").splitlines()[-2:]]
    assert [row[1].strip() for row in rows] == ["trivial Python", "trivial Node"]
    assert all(float(row[2]) > 0 and float(row[3]) > 0 for row in rows)
