"""The door for FastGPT's code node."""

import base64
import hmac
import json
import re
from urllib.parse import unquote

import pytest

from harness import Daemon, answer, wait_until
from platforms import FastGpt


@pytest.fixture
def fastgpt(daemon):
    return FastGpt(daemon)


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    variables = {
        "SANDBOX_TOKEN": "t*k!n@:", "SANDBOX_MAX_TIMEOUT": "1000", "SANDBOX_MAX_MEMORY_MB": "64",
        "SANDBOX_MAX_OUTPUT_MB": "1", "SANDBOX_API_MAX_BODY_MB": "1", "SANDBOX_MAX_TMP_MB": "4",
        "SANDBOX_JS_ALLOWED_MODULES": "qs, child_process", "SANDBOX_PYTHON_ALLOWED_MODULES": "os"}
    with Daemon(tmp_path_factory.mktemp("tight"), "--as", "fastgpt", variables=variables,
                runs_warm="python") as started:
        started.key = variables["SANDBOX_TOKEN"]
        yield FastGpt(started)


@pytest.mark.parametrize("code, expected", [
    ("function main(v) { return v }", {"a": 1, "b": [2]}),
    ("const main = async ({ a, b }) => a + b[0]", 3),
    ("var main = function () { return variables.a }", 1),
    ("let main = (a, extra) => [a.a, extra === undefined, typeof b]", [1, True, "undefined"]),
    ("function main() { try { loose = 1 } catch { return 'strict' } }", "strict"),
    ("function main() {}", None),
    ("const main = () => [undefined, NaN, new Date(0), new Map(), new Error('x'), { f() {} }]",
     [None, None, "1970-01-01T00:00:00.000Z", {}, {}, {}]),
    ("const main = () => [typeof fetch, typeof module, process.env, process.cwd(), atob('YQ==')]",
     ["undefined", "undefined", {}, "/sandbox", "a"]),
    ("const main = () => [countToken('12345'), strToBase64('é', 'x:'), Object.keys(SystemHelper)]",
     [2, "x:w6k=", ["httpRequest"]]),
    ("const main = () => [require('lodash').sum([1, 2]), require('qs').stringify({ a: 1 }),"
     " typeof require.cache]", [3, "a=1", "undefined"]),
    ("async function main() { setInterval(() => {}, 5); await delay(10); return 1 }", 1),
    # None of these works on FastGPT's own sandbox.
    ("const main = () => eval('1') + new Function('return 2')()", 3),
    ("const main = async () => (await import('dayjs')).default(0).year()", 1970),
    ("class E extends Error { constructor() { super(); this.name = 'E' } }\n"
     "const delay = 4, URL = 5, main = () => [new E().name, delay + URL]", ["E", 9]),
])
def test_javascript(any_node, code, expected):
    assert FastGpt(any_node).value("js", code, {"a": 1, "b": [2]}) == expected


@pytest.mark.parametrize("code, expected", [
    ("def main(): return [q, variables['r'], math.floor(1.5), json.dumps(1), time.time() > 0]",
     [5, 6, 1, "1", True]),
    ("def main(q): return q", 5),
    ("def main(z=0): return z", {"q": 5, "r": 6, "json": 7}),
    ("def main(z=0, r=1): return [z, r]", [0, 6]),
    ("def main(*args): return args[0]['q']", 5),
    ("import functools\n@functools.cache\ndef main(r, *, q): return r - q", 1),
    ("def main(): pass\nif __name__ == '__main__': raise SystemExit", None),
    ("import datetime, decimal\n"
     "def main(): return [(1,), {1: 2, None: 3}, datetime.datetime(2020, 2, 3, 4, 5, 6), {7}, b'k',"
     " decimal.Decimal('2.50')]",
     [[1], {"1": 2, "null": 3}, "2020-02-03 04:05:06", "{7}", "b'k'", "2.50"]),
    ("def main(): return [count_token('12345'), str_to_base64('é', prefix='x:'), delay(1),"
     " SystemHelper is system_helper, SystemHelper.httpRequest == http_request]",
     [2, "x:w6k=", None, True, True]),
    ("import io, zlib, html, datetime\n"
     "def main(): return datetime.datetime.strptime('2020', '%Y').year", 2020),
    ("def main():\n open(task_tmpdir + '/a', 'w').write('x')\n"
     " return ['task-' in task_tmpdir, open(task_tmpdir + '/a').read()]", [True, "x"]),
    # None of these works on FastGPT's own sandbox.
    ("def main(**kw): return kw['q']", 5),
    ("def main(q, /, *rest, **kw): return [q, kw['r']]", [5, 6]),
    ("async def main(q): return q", 5),
    ("def main(): return [float('nan'), 'NaN']", [None, "NaN"]),
    ("class A(dict):\n def __init__(self): super().__init__(a=eval('1'))\n"
     "def main(): return [A(), getattr(A(), '__cl' + 'ass__').__name__]", [{"a": 1}, "A"]),
])
def test_python(any_python, code, expected):
    assert FastGpt(any_python).value("python", code, {"q": 5, "r": 6, "json": 7}) == expected


def test_numpy_and_matplotlib(fastgpt):
    assert fastgpt.value("python", """
        import numpy as np, pandas as pd, matplotlib.pyplot as plt
        def main():
            plt.plot([1, 2]), plt.savefig(task_tmpdir + "/a.png")
            return [np.float64(1.5), np.int64(7), np.bool_(True), np.array([7, 8]),
                    pd.DataFrame({"a": [1]}), open(task_tmpdir + "/a.png", "rb").read(4)[1:]]
    """) == [1.5, "7", "True", "[7 8]", "   a\n0  1", "b'PNG'"]


@pytest.mark.parametrize("language, code", [
    ("python", "def main(n): return [str(n[0]), *n, 4.0, 1e16]"),
    ("js", "const main = ({ n }) => [String(n[0]), ...n, 4.0, 1e16]")])
def test_numbers_are_javascripts_both_ways(fastgpt, language, code):
    reply = answer(fastgpt.start(language, code, {"n": [2.0, 2.5, 12345678901234567891]}))
    assert '["2",2,2.5,12345678901234567000,4,10000000000000000]' in reply.text


def test_logs(fastgpt):
    assert fastgpt.data("js", """
        async function main() {
          console.error("%s", 1, { a: [1] }, null, undefined, new Error("x"));
          setTimeout(() => { throw new Error("late") });
          await delay(20);
          console.log("x".repeat(2 ** 20)), console.table([1]);
        }""")["log"] == '%s 1 {"a":[1]} null undefined {}\nlate\n[1]'
    assert fastgpt.data("python", """
        import logging
        def main():
            print("a", 1, None, sep="-", end="!"), logging.error("no")
            print("x" * 2 ** 20), print()
    """)["log"] == "a 1 None\n"
    assert fastgpt.data("js", "const main = () => 0") == {"codeReturn": 0, "log": ""}


@pytest.mark.parametrize("language, code, escaped", [
    ("js", "const main = () => createHmac('sha256', 'k')", "+/="),
    ("python", "def main(): return create_hmac('sha256', 'k')", "+=")])
def test_hmac(fastgpt, language, code, escaped):
    made = fastgpt.value(language, code)
    digest = hmac.digest(b"k", f"{made['timestamp']}\nk".encode(), "sha256")
    assert unquote(made["sign"]) == base64.b64encode(digest).decode()
    assert re.fullmatch(r"\d{13}", made["timestamp"]) and not set(escaped) & set(made["sign"])


@pytest.mark.parametrize("language, code, message", [
    ("js", "\r\n\t", "Code cannot be empty"),
    ("js", "const a = 1", "main is not defined"),
    ("js", "const main = 1", "main is not a function"),
    ("js", "function main() { console.log(1); throw new TypeError('bad') }", "bad"),
    ("js", "function main() { throw 42 }", "42"),
    ("js", "function main() { return ) }", "Unexpected token ')'"),
    ("js", "const main = () => 1n",
     "Failed to serialize output: Do not know how to serialize a BigInt"),
    ("js", "const main = () => require('fs')", "Module 'fs' is not allowed in sandbox"),
    ("js", "const main = () => require.resolve('lodash/get')",
     "Module 'lodash/get' is not allowed in sandbox"),
    ("js", "const main = () => import('node:url')", "Module 'node:url' is not allowed in sandbox"),
    ("js", "const main = () => delay(10001)", "Delay must be <= 10000ms"),
    ("js", "const main = () => setTimeout('1')", "setTimeout expects a function"),
    ("js", "const main = () => httpRequest('http://site.test')",
     "this server gives runs no network (network.enabled)"),
    ("js", "const main = () => globalThis.process.kill(globalThis.process.pid, 9)",
     "Worker crashed during execution (exit code: null, signal: SIGKILL)"),
    ("python", "x = 1", "No 'main' function defined"),
    ("python", "def main(a, b=1): pass", "Missing required argument: 'a'"),
    ("python", "def main(): return {}['k']", "'k'"),
    ("python", "def main(): raise SystemExit('bye')", "bye"),
    ("python", "def main(:", "invalid syntax (main.py, line 1)"),
    ("python", "import os", "Module 'os' is not in the allowlist."),
    ("python", "from urllib.parse import quote", "Module 'urllib.parse' is not in the allowlist."),
    ("python", "import requests", "Module 'requests' is not in the allowlist."),
    ("python", "def main(): delay(10001)", "Delay must be <= 10000ms"),
    ("python", "def main(): return {(1,): 2}",
     "Failed to serialize output: keys must be str, int, float, bool or None, not tuple"),
])
def test_failures(fastgpt, language, code, message):
    assert fastgpt.message(language, code) == message


def test_the_history_has_what_the_caller_is_not_told(client):
    assert FastGpt(client).message("python", "def main():\n print('got here')\n 1 / 0")
    (run,) = wait_until(lambda: client.ok("GET", "/v1/runs")["runs"], "it is on record")
    record = client.ok("GET", f"/v1/runs/{run['id']}")
    assert (run["via"], record["stdout"], record["error"]["line"]) == ("fastgpt", "got here\n", 3)


@pytest.mark.parametrize("body, message", [
    ("", "Request body is empty"), ("{", "Invalid JSON body: "), ("[]", "Invalid request: code"),
    ('{"code":""}', "Invalid request: code"), ('{"code":1}', "Invalid request: code"),
    ('{"code":"1","variables":null}', "Invalid request: variables"),
    ('{"code":"1","variables":[]}', "Invalid request: variables"),
    ('{"code":"1","queueId":1}', "Invalid request: queueId"),
    (json.dumps({"code": "1", "queueId": "q" * 129}), "Invalid request: queueId"),
    ("[" * 100_000, "Invalid JSON body: "),
], ids=range(10))
def test_bad_requests(daemon, body, message):
    response = daemon.request(body, path="/sandbox/js")
    assert (response.status, response.json["success"]) == (400, False)
    assert response.json["message"].startswith(message)


@pytest.mark.conformance
def test_the_doors_limits_are_not_the_native_ones(fastgpt):
    long_code = "#" * 2 ** 20 + "\ndef main(): return len(bytearray(b'x') * (270 << 20))"
    assert fastgpt.value("python", long_code) == 270 << 20
    too_much = "def main(): bytearray(b'x') * (320 << 20)"
    assert fastgpt.message("python", too_much).startswith("Memory")
    hog = "def run(): return {'n': len(bytearray(b'x') * (270 << 20))}"
    assert fastgpt.daemon.python(hog)["error"]["kind"] == "memory"


def test_its_own_token_opens_this_door_and_no_other(tight):
    daemon = tight.daemon
    for header in {}, {"Authorization": "Bearer wrong"}, {"Authorization": daemon.key}:
        response = daemon.request(None, "GET", "/sandbox/modules", header)
        assert (response.status, response.text) == (401, "Unauthorized")
        assert response.getheader("WWW-Authenticate") == 'Bearer error="invalid_token"'
    assert daemon.call("GET", "/sandbox/modules", Authorization=f"bEARER  {daemon.key}").json == {
        "success": True, "data": {"js": ["qs", "child_process"], "python": ["os"],
                                  "builtinGlobals": ["SystemHelper.httpRequest"]}}
    assert daemon.call("GET", "/v1/runs").status == 401
    assert daemon.call("POST", "/v1/sandbox/run", X_Api_Key=daemon.key).status == 401
    assert FastGpt(daemon.project()).value("js", "const main = () => 1") == 1


def test_timeouts(tight):
    cases = {
        ("js", "const main = () => new Promise(() => {})"): " after 1000ms",
        ("js", "function main() { for (;;); }"): " after 1000ms",
        ("python", "def main(): time.sleep(9)"): "",
        ("python", "def main():\n while True:\n  try: time.sleep(9)\n  except OSError: pass"):
            " (forced)",
        ("python", "def main(): sum(range(10 ** 12))"): " after 1000ms"}
    caught = "def main():\n try: time.sleep(9)\n except TimeoutError: return 'caught'"
    for (case, ending), connection in [(item, tight.start(*item[0])) for item in cases.items()]:
        assert answer(connection).json["message"] == f"Script execution timed out{ending}", case
    assert tight.value("python", caught) == "caught"


def test_limits_on_size(tight):
    for language, hog in [("python", "def main(): bytearray(b'x') * (200 << 20)"),
                          ("js", "function main() { for (const all = [];;) all.push({}) }")]:
        assert re.fullmatch(r"Memory limit exceeded \(RSS: \d+MB, limit: 114MB\)",
                            tight.message(language, hog))
    assert len(tight.value("js", "const main = () => 'x'.repeat(1e6)")) == 10 ** 6
    assert tight.message("js", "const main = () => 'x'.repeat(2 ** 20)") == (
        "Output too large (limit: 1048576 bytes)")
    assert tight.message("python", "def main(): open(task_tmpdir + '/a', 'w').write('x' * 5000000)"
                         ) == "Temporary file limit exceeded (size: 4MB, limit: 4MB)"
    assert tight.message("python", "import os\nos._exit(3)") == (
        "Python runner exited before result (exit code: 3, signal: null)")
    response = answer(tight.start("js", "x" * 2 ** 20))
    assert (response.status, response.json["message"]) == (413, "Request body too large, max 1MB")


def test_pools_and_queue_ids_take_turns_in_order(start_daemon):
    fastgpt = FastGpt(start_daemon("--as", "fastgpt", runs_warm="python", variables={
        "SANDBOX_POOL_SIZE": "2", "SANDBOX_QUEUE_ID_CONCURRENCY": "1",
        "SANDBOX_PYTHON_ALLOWED_MODULES": "os"}))
    daemon = fastgpt.daemon

    def pools():
        return daemon.request(None, "GET", "/health", {}).json["pools"]

    def hold(marker, **members):
        before = pools()["python"]
        code = f"import os\nmain = lambda: os.system('sleep {marker}')"
        connection = fastgpt.start("python", code, **members)
        wait_until(lambda: pools()["python"] != before, "it has arrived")
        return connection

    held = [hold(701, queueId="a"), hold(702, queueId=" a "), hold(703, queueId=" "), hold(704)]
    assert pools()["python"] == {"total": 2, "idle": 0, "busy": 2, "warming": 0, "queued": 2,
                                 "poolSize": 2, "ready": True}
    assert fastgpt.run("js", "const main = () => 1", queueId="b")["success"]
    daemon.release(703)
    wait_until(lambda: daemon.find("sleep", "704"), "the next of the pool has begun")
    daemon.release(704), answer(held[3])
    assert not daemon.find("sleep", "702")
    daemon.release(701), daemon.release(702)
    assert all(answer(connection).json["success"] for connection in held[:3])
    assert pools()["python"]["idle"] == 2
