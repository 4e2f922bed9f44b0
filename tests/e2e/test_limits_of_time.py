"""Each limit of time comes to pass, and not before it is due. A slow machine only delays it."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from fastgpt_app import FastGptApp, browse, preview_port
from harness import PATIENCE, failure, wait_until
from limits import LEAN, TIME_CAP, Capped
from platforms import Dify, FastGpt, Lambda
from workspaces import Workspace

SECONDS = 2
SLEEP = "import time\ntime.sleep(600)"
NOTHING = {"language": "python", "code": "def run(): return {}", "timeout_seconds": 120}
LIMITS = {}


def limit(setting):
    """Of a function that readies what it needs, yields as it starts the clock, and returns once the
    limit has taken effect."""
    return lambda function: LIMITS.setdefault(setting, function)


def until_gone(daemon, route):
    wait_until(lambda: daemon.call("GET", route).status == 404, f"{route} is gone")


@limit("limits.timeout_seconds")
def a_run(daemon):
    yield
    assert "2 s (limits.timeout_seconds)" in failure(daemon.python(SLEEP), "timeout")["message"]


@limit("dify.timeout_seconds")
def a_run_of_dify(daemon):
    yield
    assert "error: timeout" in Dify(daemon).run("python3", SLEEP)["error"]


@limit("lambda.timeout_seconds")
def an_invocation(daemon):
    aws = Lambda(daemon.sdk, daemon)
    aws.create("f", {"index.py": SLEEP})
    yield
    assert aws.error("f")["errorMessage"].endswith("after 2.00 seconds")


@limit("fastgpt.http_timeout_seconds")
def a_call_of_http_request(daemon):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        yield
        code = f"const main = () => httpRequest('{url}', {{ timeout: 600 }})"
        assert FastGpt(daemon).message("js", code) == "Request timeout"


@limit("files.expiry_seconds")
def a_file(daemon):
    yield
    until_gone(daemon, daemon.upload("a", b"")["url"])


@limit("variables.expiry_seconds")
def an_execution(daemon):
    daemon.ok("PUT", "/v1/executions/e/variables/first", {})
    time.sleep(SECONDS / 4)  # It counts from the last write.
    yield
    daemon.ok("PUT", "/v1/executions/e/variables/last", {})
    until_gone(daemon, "/v1/executions/e")


@limit("history.expiry_seconds")
def a_record(daemon):
    yield
    until_gone(daemon, f"/v1/runs/{daemon.ok('POST', '/v1/runs', NOTHING)['id']}")


@limit("workspaces.timeout_seconds")
def a_command(daemon):
    with Workspace(daemon, idle_seconds=600) as workspace:
        yield
        assert "2 s (timeout_seconds)" in workspace.exec("sleep 600")["error"]["message"]


@limit("workspaces.startup_timeout_seconds")
def a_startup_script(daemon):
    with Workspace(daemon, idle_seconds=600) as workspace:
        yield
        error = workspace.ensure(startup_script="sleep 600")["startup"]["error"]
        assert "2 s (startup_timeout_seconds)" in error["message"]


@limit("workspaces.idle_seconds")
def an_idle_workspace(daemon):
    yield
    workspace = Workspace(daemon)
    stop = wait_until(lambda: workspace.get()["last_stop"], "it has stopped")
    assert stop["message"] == "it was not used for 2 s (idle_seconds)"


@limit("workspaces.archive_seconds")
def a_stopped_workspace(daemon):
    yield
    workspace = Workspace(daemon)
    workspace.post("/stop"), workspace.wait_for("archived")


@limit("previews.ttl_seconds")
def a_link(daemon):
    with Workspace(daemon, idle_seconds=600) as workspace:
        workspace.write("a", b"")
        yield
        path = urlsplit(workspace.post("/previews", path="a")["url"]).path
        wait_until(lambda: browse(preview_port(daemon), path).status == 403, "it has expired")


@limit("agent_proxy.timeout_seconds")
def a_question_to_fastgpt(daemon):
    released = threading.Event()
    session = daemon.app.preview(lambda _: released.wait(PATIENCE) and None)
    yield
    assert browse(preview_port(daemon), f"{session}/a").status == 403
    released.set()


@limit("agent_proxy.cache_seconds")
def a_session_that_fastgpt_has_withdrawn(daemon):
    def status():
        return browse(preview_port(daemon), f"{session}/a").status

    with Workspace(daemon, idle_seconds=600) as workspace:
        workspace.write("a", b"")
        box = os.urandom(8).hex()
        session = daemon.app.preview(
            lambda port: f"http://a.invalid/sandboxes/{workspace.id}/proxy/{port}", f"app-{box}")
        yield
        wait_until(lambda: status() == 200, "FastGPT has answered in time")
        del daemon.app.granted[f"app-{box}:{session.rsplit('/', 1)[1]}"]
        wait_until(lambda: status() == 403, "it is asked again")


@pytest.fixture(scope="module")
def waits(tmp_path_factory, sdk):
    """They all pass side by side."""
    def measure(function):
        steps = function(daemon)
        next(steps)
        start = time.monotonic()
        next(steps, None)
        return time.monotonic() - start

    settings = LEAN | {name.replace(".", "_"): SECONDS for name in LIMITS}
    with FastGptApp(lambda resolve, port: resolve(port)) as app, \
            Capped(tmp_path_factory.mktemp("time"), network_enabled="true",
                   network_allow_internal="127.0.0.1/32", **settings | app.settings) as daemon, \
            ThreadPoolExecutor(len(LIMITS)) as pool:
        daemon.app, daemon.sdk = app, sdk
        yield {name: pool.submit(measure, function) for name, function in LIMITS.items()}


@pytest.mark.parametrize("setting", LIMITS)
def test_it_comes_when_it_is_due(waits, setting):
    assert 0.99 * SECONDS < waits[setting].result() < TIME_CAP  # Clocks round and drift.


def test_an_idempotency_key_lasts_a_day(client):
    def run():
        return client.ok("POST", "/v1/runs", NOTHING, Idempotency_Key="a-day")["id"]

    def age(seconds):
        client.query(f"UPDATE idempotency_keys SET expires_at = expires_at - {seconds * 10 ** 6} "
                     "WHERE key = 'a-day' RETURNING 1")

    first = run()
    age(86400 - PATIENCE)
    assert run() == first
    age(PATIENCE)
    assert run() != first


@pytest.mark.costly
def test_silence_within_a_request(daemon):
    start = time.monotonic()
    with socket.create_connection((daemon.host, daemon.port), 30 + TIME_CAP) as client:
        client.sendall(b"GET /health HTTP/1.1\r\n")
        assert client.recv(1) == b"" and time.monotonic() - start > 0.99 * 30
