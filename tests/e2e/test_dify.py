"""The door for Dify's code and template nodes."""

import json
from urllib.parse import urlencode

import pytest

from harness import Daemon, answer, wait_until
from packages import mirror
from platforms import Dify

CONFIG = """\ufeffapp:\r
  port: 8194\r
  key: from-the-file\r
\r
max_workers: 1\r
Max_Requests: 2\r
worker_timeout: 99 # The environment has another.\r
enable_network: False\r
enable_preload: True\r
allowed_syscalls: # None.\r
python_path: /usr/local/bin/python3\r
proxy:\r
  socks5: ''\r
"""


@pytest.fixture
def dify(daemon):
    return Dify(daemon)


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dify")
    (directory / "conf").mkdir()
    (directory / "conf/config.yaml").write_text(CONFIG)
    with Daemon(directory, "--as", "dify", variables={"WORKER_TIMEOUT": "2"}, dify_result_mib=1,
                dify_memory_mib=100) as started:
        started.key = "from-the-file"
        yield Dify(started)


@pytest.mark.conformance
def test_the_three_kinds_of_node(dify):
    inputs = {"a": "内容", "n": [1, 2]}
    assert dify.node("python3", "def main(a, n): return {'r': a * sum(n)}", inputs) == {
        "r": "内容" * 3}
    assert dify.node("nodejs", "function main({ a, n }) { return { r: a + n } }", inputs) == {
        "r": "内容1,2"}
    template = "{% for i in n %}{{ a }}{{ i }}\n{% endfor %}"
    assert dify.node("jinja2", template, inputs) == "内容1\n内容2\n"


@pytest.mark.parametrize("kind, code", [("python3", "def main(a): return {'a': a}"),
                                        ("nodejs", "function main({ a }) { return { a } }")])
def test_megabytes_go_in_and_come_out_whole(client, kind, code):
    inputs = {"a": "é\n" * 2_000_000}
    assert Dify(client).node(kind, code, inputs) == inputs
    (run,) = wait_until(lambda: client.ok("GET", "/v1/runs")["runs"], "it is on record")
    record = client.ok("GET", f"/v1/runs/{run['id']}")
    assert (len(record["stdout"]), record["truncated"], run["via"]) == (30000, True, "dify")


@pytest.mark.parametrize("code, printed", [
    ("print(__name__, os.sep, sys.stdin.read(), ctypes.c_int(1).value, traceback.__name__)",
     "__main__ /  1 traceback\n"),
    ("import atexit, threading, time\natexit.register(print, 'last')\n"
     "threading.Thread(target=lambda: (time.sleep(0.05), print('late'))).start()", "late\nlast\n"),
    ("import io\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)\nprint(1)\nsys.exit()", "1\n"),
    ("print(1)\nos._exit(0)", "1\n"),
    ("import warnings, pickle\nwarnings.warn('x')\nclass A: pass\npickle.dumps(A())", ""),
    ("import subprocess, zoneinfo, httpx, requests\nzoneinfo.ZoneInfo('Asia/Tokyo')\n"
     "subprocess.run(['echo', 'child'])", "child\n"),
])
def test_python_programs(any_python, code, printed):
    assert Dify(any_python).stdout("python3", code) == printed


@pytest.mark.parametrize("code, printed", [
    ("loose = 1; with ({ a: 2 }) console.log(loose, a, fs === require('fs'), { b: [1] })",
     "1 2 true { b: [ 1 ] }\n"),
    ("const fs = 1; var code = 2; console.log(fs + code, require.main === module)", "3 true\n"),
    ("setTimeout(console.log, 30, 'd'); Promise.resolve('c').then(console.log);"
     "process.nextTick(console.log, 'b'); console.log('a'); setInterval(() => {}, 9).unref()",
     "a\nb\nc\nd\n"),
    ("require('zlib').gzip('a', () => require('crypto').pbkdf2('a', 'b', 9999, 1, 'sha1',"
     " () => console.log('done')))", "done\n"),
    ("WebAssembly.instantiate(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]))"
     ".then(() => import('node:path')).then((path) => console.log(path.sep))", "/\n"),
    ("process.on('exit', (code) => console.log(code)); console.error('x'); new Promise(() => {})",
     "0\n"),
    ("process.on('uncaughtException', (e) => console.log(e.message)); throw new Error('a')", "a\n"),
    ("const all = []; while (all.length < 4e6) all.push({ n: all.length, m: [] });"
     "console.log(all.length)", "4000000\n"),
])
def test_node_programs(any_node, code, printed):
    assert Dify(any_node).stdout("nodejs", code) == printed


@pytest.mark.parametrize("language, code, exit_code, in_stderr", [
    ("python3", "print('a')\n{}['k']", 255, "line 2, in <module>"),
    ("python3", "print('a')\nsys.exit('why')", 1, "why\n"),
    ("python3", "print('a')\nsys.exit(7)", 7, ""),
    ("python3", "print('a')\nos._exit(3)", 3, ""),
    ("nodejs", "console.log('a')\nnull.b", 1, "main.js:2"),
    ("nodejs", "console.log('a')\nPromise.reject(new RangeError('why'))", 1, "RangeError: why"),
    ("nodejs", "console.log('a')\nprocess.exit(7)", 7, ""),
    ("nodejs", "console.log('a')\nprocess.exitCode = 4", 4, ""),
])
def test_failures(dify, language, code, exit_code, in_stderr):
    data = dify.run(language, code)
    assert (data["stdout"], data["exit_code"]) == ("a\n", exit_code) and in_stderr in data["stderr"]
    parts = [f"process exited with code {exit_code}", data["stderr"]]
    assert data["error"] == "\n".join(filter(None, parts)) and "/opt/sandlot" not in data["error"]


def test_syntax_errors_name_their_line(dify):
    assert "line 2" in dify.run("python3", "1\ndef")["error"]
    assert "main.js:2" in dify.run("nodejs", "1\nlet let")["error"]


def test_limits(configured):
    assert configured.run("nodejs", "console.log('a'); console.error('b'); for (;;);") == {
        "stdout": "a\n", "stderr": "b\n", "exit_code": -1,
        "error": "process exited with code -1\nerror: timeout\nb\n"}
    assert len(configured.stdout("python3", "print('x' * (2 ** 20 - 1))")) == 2 ** 20
    assert "dify.result_mib" in configured.run("python3", "print('x' * 2 ** 20)")["error"]
    assert configured.stdout("python3", "sys.stderr.write('x' * 2 ** 21)") == ""
    assert "dify.memory_mib" in configured.run("python3", "bytearray(b'x') * 2 ** 27")["error"]


def test_preload_runs_only_where_it_is_enabled_and_inside_the_sandbox(dify, configured):
    for language, preload, code in [("python3", "uid = os.getuid()", "print(uid)"),
                                    ("nodejs", "var uid = process.getuid()", "console.log(uid)")]:
        assert int(configured.stdout(language, code, preload=preload)) > 10000
        assert "uid" in dify.run(language, code, preload=preload)["error"]
    assert "main.js:1" in configured.run("nodejs", "null.a", preload="1\n2\n")["error"]


def test_workers_and_requests(configured):
    held = configured.start("python3", "os.system('sleep 711')")
    wait_until(lambda: configured.daemon.find("sleep", "711"), "it sleeps")
    waiting = configured.start("python3", "print(2)")
    configured.daemon.request(None, "GET", "/health", {})  # By now the last has been read.
    refused = answer(configured.start("python3", "print(3)"))
    assert (refused.status, refused.json) == (
        503, {"code": -503, "message": "Too many requests", "data": None})
    configured.daemon.release(711), answer(held)
    assert answer(waiting).json["data"]["stdout"] == "2\n"


def test_health_keys_and_what_is_ignored(configured):
    daemon = configured.daemon
    assert daemon.request(None, "GET", "/health", {}).text == '"ok"'
    for headers in {}, {"X-Api-Key": "dify-sandbox"}:
        response = daemon.request("{}", "POST", "/v1/sandbox/run", headers)
        assert (response.status, response.text) == (401, "")
    assert daemon.events("platform")[0]["ignored"] == ["PYTHON_PATH"]


@pytest.mark.parametrize("content_type, body, status, message", [
    ("application/json", "{", 400, "not JSON"),
    ("application/json; charset=utf-8", "{", 200, "not JSON"),
    ("application/json", '{"language":"python3"}', 400, "code is required"),
    ("application/json", '{"language":"python3","code":1}', 400, "code must be a string"),
    ("application/json; charset=utf-8", '{"language":"go","code":"1"}', 400,
     "unsupported language"),
])
def test_bad_requests(daemon, content_type, body, status, message):
    response = daemon.call("POST", "/v1/sandbox/run", body, X_Api_Key=daemon.key,
                           Content_Type=content_type)
    assert (response.status, response.json["code"], response.json["data"]) == (status, -400, None)
    assert message in response.json["message"]


def test_a_form_and_unknown_fields_are_taken(daemon):
    form = urlencode({"language": "python3", "code": "print(1 + 1)", "dependencies": "x"})
    response = daemon.call("POST", "/v1/sandbox/run", form, X_Api_Key=daemon.key,
                           Content_Type="application/x-www-form-urlencoded")
    assert response.json["data"]["stdout"] == "2\n"


def test_requirements_become_a_layer(start_daemon, tmp_path, images):
    for folder in "dependencies", "mirror":
        (tmp_path / folder).mkdir()
    tmp_path.chmod(0o755)  # The daemon reads the file again, as its own user.
    requirements = tmp_path / "dependencies/python-requirements.txt"
    requirements.write_text("\ufeff# Ours\r\n\r\ngreeter >= \\\r\n 1.0  # Says hello.\r\n")
    with mirror(tmp_path / "mirror", "127.0.0.1") as url:
        daemon = start_daemon("--as", "dify", variables={"PIP_MIRROR_URL": f"{url}/pip"}, **images)
    assert Dify(daemon).stdout("python3", "import greeter; print(greeter.WORD)") == "a\n"

    def call(method, path, body=None):
        route = f"/v1/sandbox/dependencies{path}"
        return daemon.call(method, route, body, X_Api_Key=daemon.key).json

    listed = call("GET", "?language=python3")
    assert {d["name"]: d["version"] for d in listed["data"]["dependencies"]} == {
        "jinja2": "", "httpx": "", "requests": "", "greeter": "1.0"}
    assert call("GET", "/refresh?language=python3") == listed
    assert call("POST", "/update", {"language": "python3"})["data"] == {}
    assert call("GET", "?language=nodejs")["message"] == "unsupported language"
    requirements.write_text("other")
    assert call("GET", "/refresh?language=python3")["data"] is None
    assert "restart" in call("POST", "/update", {"language": "python3"})["message"]


FETCHING = {
    "python3": "import requests\nr = requests.get('URL')\nprint(r.text if r.ok else r.reason)",
    "nodejs": "require('URL'.split(':')[0]).get('URL', (r) => r.pipe(process.stdout))",
}


@pytest.mark.parametrize("variables, seen", [
    ({"HTTP_PROXY": "http://10.0.0.1:8080", "HTTPS_PROXY": "http://10.0.0.1:8080"},
     ("proxy", "CONNECT unknown.test:443 HTTP/1.1")),
    ({"HTTPS_PROXY": "http://10.0.0.1:8080", "SOCKS5_PROXY": "socks5://me:p%40ss@10.0.0.1:1080"},
     ("socks", "me@unknown.test:443")),
], ids=["http", "socks"])
def test_its_proxies_are_chained_to(world, variables, seen):
    dify = Dify(world.daemon(seen[0], "--as", "dify", variables=variables))
    for language, code in FETCHING.items():
        world.seen.clear()
        # Only the proxy can look that name up.
        printed = dify.stdout(language, code.replace("URL", "https://unknown.test/a"))
        assert json.loads(printed)["path"] == "/a" and world.seen[0][:2] == seen
        assert "site.test" in dify.stdout(language, code.replace("URL", "http://site.test/"))
        assert "internal" in dify.stdout(language, code.replace("URL", "http://intranet.test/"))
    world.seen.clear()
    offline = FETCHING["python3"].replace("URL", "http://11.0.0.1/")
    assert "ConnectionError" in dify.run("python3", offline, enable_network=False)["error"]
    assert world.seen == []
