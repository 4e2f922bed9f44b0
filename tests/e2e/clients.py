"""What the tests of the two client packages share: their manual, and their rules for retries."""

import email.utils
import math
import os
import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from faults import FaultyProxy
from harness import PATIENCE, ROOT, wait_until
from workspaces import Workspace

MANUAL = (ROOT / "docs/clients.md").read_text()
BUSY = {"error": {"kind": "busy", "message": "the queue is full"}}
STOPPING = {"error": {"kind": "unavailable", "message": "the server is shutting down"}}


def from_manual(heading, language):
    section = MANUAL.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "\n\n".join(re.findall(rf"^```{language}\n(.*?)^```", section, re.S | re.M))


def succeed(*command, cwd, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True,
                          text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(heading, directory, **variables):
    """Follows the manual, in a new project and from a copy of the checkout that is then removed."""
    checkout, project = directory / "check out", directory / "project"
    leftovers = shutil.ignore_patterns("node_modules", "dist", "build", "*.egg-info", "*.tgz")
    shutil.copytree(ROOT / "clients", checkout / "clients", symlinks=True, ignore=leftovers)
    shutil.copy(ROOT / "LICENSE", checkout)
    project.mkdir(exist_ok=True)
    shutil.copy(ROOT / "examples/sales-report/sales.csv", project)
    succeed("bash", "-ec", from_manual(heading, "sh"), cwd=project, CHECKOUT=str(checkout),
            **variables)
    shutil.rmtree(checkout)
    return project


def address_of(client):
    return {"SANDLOT_URL": f"http://127.0.0.1:{client.port}", "SANDLOT_API_KEY": client.key}


def assert_prints_its_comments(source, printed):
    promised = re.findall(r"(?:print|console\.log|stdout\.write)\(.*(?:  #| //) (.*)", source)
    assert promised and printed.splitlines() == promised


def has_effect(request):
    """A call on a workspace comes after one that only looks the workspace up."""
    return not re.fullmatch(r"/v1/workspaces/\w+", request.path)


class RetryRules:
    """A subclass has the fixture `attempt(name, url, key, id)`, which makes one of a few calls.

    It allows two retries, and gives `{"value"}`, or `{"error"}` with the error's attributes.
    """

    @pytest.fixture
    def proxy(self, client):
        with FaultyProxy(client.port) as started:
            yield started

    @pytest.fixture
    def call(self, attempt, proxy, client):
        return lambda name, id="": attempt(name, proxy.url, client.key, id)

    @pytest.fixture
    def own(self, client):
        with Workspace(client) as made:
            yield made

    @pytest.mark.parametrize("name", ["run", "submit", "flow"])
    def test_code_runs_once_when_its_reply_is_lost(self, call, proxy, client, name):
        proxy.lose_reply(has_effect)
        outcome = call(name)
        assert [request.status // 100 for request in proxy.requests] == [2, 2]
        assert [run["id"] for run in client.ok("GET", "/v1/runs")["runs"]] == [outcome["value"]]
        assert call(name) != outcome

    def test_what_may_have_run_is_never_repeated(self, call, proxy, client, own):
        proxy.lose_reply(has_effect, times=math.inf)
        for count, name in enumerate(["exec", "stream", "start", "cell", "move", "upload"], 1):
            assert call(name, own.id) == {"error": "ConnectionFailedError", "may_have_run": True}
            assert [request.status for request in proxy.seen(has_effect)] == [200] * count
            if name == "start":
                wait_until(lambda: own.read("ran").count(b"\n") == 3, "it has run")
        assert own.read("moved") == b"\n" * 4
        assert len(client.ok("GET", "/v1/files")["files"]) == 1

    def test_a_command_is_repeated_only_if_it_was_turned_away(self, call, proxy, own):
        proxy.refuse(has_effect, 503, STOPPING, {"Retry-After": "0"})
        assert call("exec", own.id) == {"error": "UnavailableError", "kind": "unavailable",
                                        "retry_after": 0}
        proxy.refuse(has_effect, 429, BUSY)
        assert call("exec", own.id) == {"value": 0}
        assert len(proxy.seen(has_effect)) == 3 and own.read("ran") == b"\n"

    def test_it_waits_as_long_as_it_is_told(self, call, proxy):
        proxy.refuse(has_effect, 503, STOPPING, {"Retry-After": "1"})
        assert "value" in call("run")
        first, second = proxy.requests
        assert second.time - first.time >= 1

    def test_it_does_not_wait_for_long_or_in_vain(self, call, proxy):
        in_an_hour = email.utils.formatdate(time.time() + 3600, usegmt=True)
        proxy.refuse(has_effect, 429, BUSY, {"Retry-After": in_an_hour})
        assert call("run") == {"error": "BusyError", "kind": "busy",
                               "retry_after": pytest.approx(3600, abs=PATIENCE)}
        for status, kind in (503, "workspaces_unavailable"), (500, "internal"), (409, "conflict"):
            proxy.refuse(has_effect, status, {"error": {"kind": kind, "message": "no"}})
            assert call("run")["kind"] == kind
        proxy.refuse(has_effect, 200, b"<html>Welcome</html>")
        assert call("run")["kind"] == "unexpected_reply"
        assert len(proxy.requests) == 5

    def test_it_gives_up_in_the_end(self, call, proxy):
        proxy.refuse(has_effect, 502, b"<html>Bad Gateway</html>", times=math.inf)
        assert call("run") == {"error": "ApiError", "kind": "unexpected_reply", "retry_after": None}
        assert len(proxy.requests) == 3

    def test_it_says_when_nothing_was_sent(self, attempt):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            outcome = attempt("upload", f"http://127.0.0.1:{closed.getsockname()[1]}", "key", "")
        assert outcome == {"error": "ConnectionFailedError", "may_have_run": False}

    def test_content_is_sent_again_whole_or_not_at_all(self, call, proxy, own):
        proxy.lose_reply(has_effect)
        assert call("write", own.id) == {"value": 1 << 20}
        assert [request.status for request in proxy.seen(has_effect)] == [200, 200]
        proxy.refuse(has_effect, 429, BUSY)
        assert call("write_stream", own.id)["error"] == "BusyError"
        assert len(own.read("written")) == 1 << 20

    def test_a_console_goes_on_where_it_broke_off(self, call, proxy, client):
        """The client asks for the usage as soon as it has the first line."""
        def follows(request):
            return request.path.endswith("/events") and request.status

        run = client.submit("import os\ndef run():\n print('one 😀', flush=True)\n"
                            " os.system('exec sleep 7342'); print('two'); return {}")
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(call, "follow", run.rsplit("/")[-1])
            wait_until(lambda: proxy.seen(lambda r: r.path == "/v1/usage"), "it has the first line")
            proxy.cut()
            wait_until(lambda: len(proxy.seen(follows)) == 2, "it is back")
            client.release(7342)
            assert outcome.result() == {"value": "one 😀\ntwo\nok"}
