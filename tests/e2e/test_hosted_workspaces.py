"""Workspaces on OpenSandbox and on Devbox, which a second daemon plays, when things go wrong.

Everything here happens in a network namespace of the test's own; see world.py.
"""

import asyncio
import itertools
import math
import os
import signal
import struct
import time

import pytest
import websockets

from faults import FaultyProxy
from harness import PATIENCE, answer, assert_refused, sandlot, wait_until
from providers import AS_PROVIDER, FAULTS, LEAN, PROVIDERS, is_upgrade, route_of, settings_for
from workspaces import CUT_OFF, DISK, ROOT_KEY, Workspace, consolidate

BOTH = pytest.mark.parametrize("name", PROVIDERS)
NUMBERS = itertools.count()


def always(_):
    return True


class Rewriting(FaultyProxy):
    changes = {}  # By the end of a path, a function from the reply's JSON to another.

    def rewrites(self, request):
        return request.method == "GET" and request.path.endswith(tuple(self.changes))

    def rewrite(self, request, reply):
        for end, change in self.changes.items():
            if request.path.endswith(end) and reply.status == 200:
                reply.body = change(reply.json)


class Site:
    """The provider, as one project sees it."""

    def __init__(self, world):
        self.world = world
        self.provider = world.daemon("provider", **AS_PROVIDER).project()
        self.proxy = world.stack.enter_context(Rewriting(self.provider.port))
        self.settings = LEAN | {"workspaces_disk": DISK, "opensandbox_lease_seconds": 60}
        for name in PROVIDERS:
            self.settings |= settings_for(name, self.proxy.url, self.provider.key)
            self.settings[f"{name}_retry_seconds"] = 0.5

    def held(self, workspace):
        """The provider's workspaces and volumes that are that one's."""
        mark = workspace.id[3:]
        sandboxes = self.provider.ok("GET", "/v1/sandboxes")["items"]
        devboxes = self.provider.ok("GET", "/v1/workspaces?app=devbox")["workspaces"]
        volumes = self.provider.ok("GET", "/v1/volumes")["volumes"]
        return ([s["id"] for s in sandboxes if mark in str(s["metadata"])]
                + [d["id"] for d in devboxes if mark in d["user"]],
                [v["name"] for v in volumes if mark in v["name"]])


@pytest.fixture(scope="module")
def site(world):
    return Site(world)


@pytest.fixture(scope="module")
def daemon(site):
    """It has an app for each provider, of that name."""
    started = site.world.daemon("front", workspaces_backends=",".join(PROVIDERS), root_key=ROOT_KEY,
                                **site.settings)
    for name in PROVIDERS:
        started.ok("PUT", f"/v1/apps/on-{name}", {"backend": name})
    return started


@pytest.fixture
def proxy(site):
    yield site.proxy
    site.proxy.heal()
    site.proxy.changes = {}


@pytest.fixture
def workspace(daemon, name):
    with Workspace(daemon, app=f"on-{name}") as made:
        yield made


def create(daemon, name, **members):
    return daemon.call("POST", "/v1/workspaces",
                       {"app": f"on-{name}", "user": f"u{next(NUMBERS)}"} | members)


@BOTH
@pytest.mark.parametrize("fault", ["429", "5xx", "dropped", "lost reply"])
def test_each_request_may_fail_once_and_nothing_is_done_twice(site, daemon, proxy, name, fault):
    struck = set()
    FAULTS[fault](proxy, lambda r: route_of(r) not in struck and not struck.add(route_of(r)),
                  math.inf)
    with Workspace(daemon, app=f"on-{name}", startup_script="echo start >>log") as workspace:
        assert len(site.held(workspace)[0]) == 1
        workspace.sh("echo command >>log"), workspace.post("/stop")
        assert workspace.sh("cat log").split() == ["start", "command", "start"]
        assert workspace.get()["backend"] == name
    assert site.held(workspace) == ([], []) and len(struck) >= 8


def test_a_create_whose_reply_is_lost_is_found_and_not_repeated(daemon, proxy):
    def is_create(request):
        return route_of(request) == ("POST", "/v1/sandboxes")

    with Workspace(daemon, app="on-opensandbox") as workspace:
        workspace.post("/stop")
        # On a connection that is kept alive, and so might pass for one that was idle too long.
        proxy.lose_reply(is_create), proxy.requests.clear()
        assert workspace.sh("echo up") == "up" and len(proxy.seen(is_create)) == 1


@BOTH
def test_a_broken_connection_ends_its_commands_and_repeats_none(site, proxy, workspace):
    connection = workspace.start("echo ran >>log; setsid sleep 8601 & sleep 8602")
    sleepers = [wait_until(lambda: site.provider.find("sleep", n), "it sleeps")[0]
                for n in ("8601", "8602")]
    proxy.cut()
    assert_refused(answer(connection), 503, "unavailable", "connection to the provider's sandbox")
    assert workspace.sh("cat log") == "ran" and workspace.get()["last_stop"]["reason"] == "crashed"
    assert not any(sleeper.alive for sleeper in sleepers)


@BOTH
def test_while_it_is_away_requests_get_503_without_the_key(site, daemon, proxy, workspace):
    workspace.write("a", b"kept"), workspace.post("/stop")
    key = site.provider.key
    for status, body, cause in [(502, f"no upstream for {key}".encode(), "no upstream for [key]"),
                                (401, {"message": f"bad {key}"}, "refuses Sandlot's key"),
                                (404, b"another server", "another server"),
                                (200, b"\xff[" * 9, ""), (200, b" " * (5 << 20), "over 4 MiB")]:
        proxy.refuse(always, status, body, times=math.inf)
        assert_refused(workspace.call("GET", "/files/a"), 503, "unavailable", cause)
        proxy.heal()
    assert workspace.read("a") == b"kept" and key not in daemon.log_path.read_text()
    assert key not in workspace.sh("env; cat /proc/*/{cmdline,environ}; grep -rs '' /run /tmp; :")
    assert not proxy.seen(lambda r: r.headers["host"].startswith("devbox-") and key in str(r.head))


@BOTH
def test_a_lost_sandbox_costs_no_files_and_a_lost_disk_is_not_hidden(site, workspace, name):
    workspace.write("a", b"kept")
    (sandbox,), volumes = site.held(workspace)
    site.provider.ok(*(("POST", f"/v1/workspaces/{sandbox}/stop") if name == "devbox"
                       else ("DELETE", f"/v1/workspaces/{sandbox}")))
    workspace.wait_for("stopped")
    assert workspace.read("a") == b"kept"
    workspace.post("/stop")
    site.provider.call("DELETE", f"/v1/volumes/{volumes[0]}" if volumes
                       else f"/v1/workspaces/{sandbox}")
    assert_refused(workspace.file("GET", "a"), 502, "workspace_failed", "its disk is missing")
    assert workspace.call("DELETE", "").status == 200


@BOTH
def test_the_agent_takes_only_the_caller_with_its_secret_and_only_once(site, proxy, workspace):
    def call(request, secret):
        headers = request.headers | {"x-sandlot-channel": secret}
        return site.provider.request(None, "GET", request.target, headers).status

    statuses = []
    workspace.post("/stop")
    proxy.slow(lambda r: is_upgrade(r) and not statuses.extend([call(r, ""), call(r, "0" * 64)]), 0)
    assert workspace.sh("echo up") == "up" and statuses == [403, 403]
    request = proxy.seen(is_upgrade)[-1]
    assert request.status == 101 and call(request, request.headers["x-sandlot-channel"]) == 502


def test_the_agent_gets_along_with_the_library_of_opensandboxs_proxy(site, daemon, proxy):
    async def talk(request):
        headers = {name: request.headers[name]
                   for name in ("open-sandbox-api-key", "x-sandlot-channel")}
        is_old = int(websockets.__version__.split(".")[0]) < 14
        option = "extra_headers" if is_old else "additional_headers"
        async with websockets.connect(f"ws://127.0.0.1:{site.provider.port}{request.target}",
                                      **{option: headers}) as socket:
            await (await socket.ping())
            call = b'{"call": "stat"' + b" " * 70_000 + b"}"
            await socket.send([struct.pack("<III", 1, 16, len(call)), call[:200], call[200:]])
            heard.append(await socket.recv())

    heard = []
    proxy.slow(lambda request: is_upgrade(request) and not asyncio.run(talk(request)), 0)
    with Workspace(daemon, app="on-opensandbox"):
        assert b'"type":"directory"' in heard[0]


def test_opensandbox_is_sealed_so_the_proxy_is_the_only_way_out(daemon):
    with Workspace(daemon, app="on-opensandbox") as workspace:
        assert "11.0.0.1" in workspace.sh("curl -s site.test")
        assert '"at"' not in workspace.sh("curl -s intranet.test")
        assert '"at"' not in workspace.sh("curl -s --proxy 127.0.0.1:3128 site.test")  # Its own.
        workspace.ensure(network="none")
        assert "turned off" in workspace.sh("curl -s --proxy 127.0.0.2:3128 site.test")


def test_an_opensandbox_that_cannot_seal_is_refused(daemon, proxy):
    proxy.changes = {"/policy": lambda policy: policy | {"enforcementMode": "dns"}}
    assert_refused(create(daemon, "opensandbox"), 400, "unsupported", "dns+nft")
    proxy.refuse(lambda request: b"networkPolicy" in request.body, 400, {
        "code": "SANDBOX::INVALID_PARAMETER", "message": "networkPolicy is not supported"})
    assert_refused(create(daemon, "opensandbox"), 400, "unsupported", "accept_unenforced_network")


def test_what_a_provider_names_is_checked(site, daemon, proxy):
    with Workspace(daemon, app="on-opensandbox") as other:
        everyones = site.provider.ok("GET", "/v1/sandboxes")["items"]
        proxy.changes = {"/sandboxes": lambda page: {"items": page["items"] + everyones}}
        with Workspace(daemon, app="on-opensandbox") as workspace:
            workspace.post("/stop")
            proxy.refuse(lambda request: request.method == "POST", 202, {"id": "../volumes"})
            assert_refused(workspace.file("GET", "a"), 503, "unavailable", "no usable id")
        assert other.sh("echo up") == "up" and other.get()["last_stop"] is None

    def misname(info):
        info["data"]["gateway"]["uniqueID"] = "a\r\nb"
        return info

    with Workspace(daemon, app="on-devbox") as workspace:
        workspace.post("/stop")
        proxy.changes = {workspace.id[3:]: misname}
        assert_refused(workspace.file("GET", "a"), 503, "unavailable", "cannot be used")


@BOTH
def test_what_it_cannot_do_is_declared_and_refused_and_changes_nothing(daemon, workspace, name):
    can = daemon.ok("GET", f"/v1/capabilities?app=on-{name}")["workspaces"]
    assert can["network_enforced"] == (name == "opensandbox")
    wishes = {"image": {"image": "other"}, "limits.processes": {"limits": {"processes": 99}},
              "limits.change": {"limits": {"memory_mib": 99}}, "network.none": {"network": "none"}}
    assert can["unsupported"] == ["pause", "image", "limits.processes"] + (
        ["limits.change", "volumes", "network.none", "network.rules"] if name == "devbox" else [])
    for what, wish in wishes.items():
        response = daemon.call("POST", "/v1/workspaces", workspace.identity | wish)
        if what not in can["unsupported"]:
            assert response.status == 200, response.text
            continue
        assert_refused(response, 400, "unsupported", "this back end cannot")
        assert workspace.get()["settings"] == workspace.record["settings"]
        if what != "limits.change":
            assert_refused(create(daemon, name, **wish), 400, "unsupported", "this back end cannot")


def test_an_app_that_loses_its_network_does_not_run_on_devbox(daemon):
    daemon.ok("PUT", "/v1/apps/closing", {"backend": "devbox"})
    with Workspace(daemon, app="closing") as workspace:
        daemon.ok("PUT", "/v1/apps/closing", {"backend": "devbox", "network": "none"})
        for _ in "while it runs", "when it starts":
            assert_refused(workspace.call("POST", "/exec", {"command": "true"}), 400, "unsupported",
                           'accept_unenforced_network to "any"')
        assert workspace.post("/archive")["state"] == "archived"


def test_a_consolidation_needs_no_list_of_disks(daemon):
    with Workspace(daemon, app="on-devbox", user="merged", scope="chat", chat="c") as source:
        source.write("a", b"kept")
        assert consolidate(daemon, dry_run=False)["status"] == "done"
        with Workspace(daemon, app="on-devbox", user="merged") as target:
            assert target.read("sessions/c/a") == b"kept"


def test_it_moves_between_back_ends_whatever_crashes(site, start_daemon):
    def start(backend, **settings):
        return start_daemon("--backend", backend, **site.settings, **settings)

    look = "find . -mindepth 1 -printf '%p %y %m %n %l\\n' | sort; md5sum big"
    daemon = start("native")
    workspace = Workspace(daemon)
    workspace.write("big", os.urandom(3 << 20), mode="750")
    workspace.sh("mkdir -p 表/empty; ln big 表/hard; ln -s big soft")
    before = workspace.sh(look)
    for backend, crashes, held in [
            ("opensandbox", ["fill_draft.midway"], (1, 1)),
            ("devbox", ["try_draft.done", "remove_old_disk"], (1, 0)),
            ("native", ["remove_old_disk.done"], (0, 0))]:
        daemon.stop()
        for step in crashes:
            workspace.client = start(backend, workspaces_crash_at=f"upgrade.{step}")
            with pytest.raises(CUT_OFF):
                workspace.sh("true")
            assert workspace.client.popen.wait(PATIENCE) == -signal.SIGKILL
        workspace.client = daemon = start(backend)
        assert workspace.sh(look) == before and workspace.get()["backend"] == backend
        assert tuple(map(len, site.held(workspace))) == held and workspace.archives() == []


def test_one_url_and_a_key_from_the_vault_will_do_and_commands_end_with_the_daemon(
        site, start_daemon, tmp_path):
    (tmp_path / "data").mkdir()
    for command in "project set operator --workspaces off", "secret set KEY --project operator":
        done = sandlot(*command.split(), "--data-dir", tmp_path / "data", stdin=site.provider.key)
        assert done.returncode == 0, done.stderr
    daemon = start_daemon("--backend", "opensandbox", "--backend-url", site.proxy.url + "/v1/",
                          opensandbox_key_secret="operator/KEY", workspaces_backends="devbox",
                          **LEAN)
    assert daemon.python("def run():\n return {}")["status"] == "ok"
    assert_refused(create(daemon, "", backend="devbox"), 503, "workspaces_unavailable",
                   "devbox.url is not set")

    # With no volume manager, a volume can only be emptied.
    with Workspace(daemon) as workspace:
        workspace.sh("mkdir -m 0 locked; touch .hidden")
    (claim,) = site.held(workspace)[1]
    sandbox = site.provider.ok("POST", "/v1/sandboxes", {"image": {"uri": "any"}, "volumes": [
        {"mountPath": "/workspace", "pvc": {"claimName": claim}}]})
    assert site.provider.ok("GET", f"/v1/workspaces/{sandbox['id']}/list")["entries"] == []

    Workspace(daemon).sh("setsid sleep 8603 >/dev/null 2>&1 &")
    sleeper = wait_until(lambda: site.provider.find("sleep", "8603"), "it sleeps")[0]
    daemon.crash()
    wait_until(lambda: not sleeper.alive, "it has ended")


def test_devbox_takes_no_workspace_until_its_network_is_accepted(site, start_daemon, tmp_path):
    daemon = start_daemon("--backend", "devbox", "--backend-url", site.proxy.url,
                          backend_key=site.provider.key, **LEAN)
    assert "network.public" in daemon.ok("GET", "/v1/capabilities")["workspaces"]["unsupported"]
    assert_refused(create(daemon, ""), 400, "unsupported", 'accept_unenforced_network to "public"')
    assert daemon.ok("GET", "/v1/workspaces")["workspaces"] == []
    assert not daemon.events("workspaces_unavailable")


def test_a_running_sandbox_is_renewed(site, daemon, proxy):
    with Workspace(daemon, app="on-opensandbox") as workspace:
        route = f"/v1/sandboxes/{site.held(workspace)[0][0]}"
        first = site.provider.ok("GET", route)["expiresAt"]
        wait_until(lambda: time.sleep(0.5) or site.provider.ok("GET", route)["expiresAt"] > first,
                   "it is renewed")
        assert workspace.sh("sleep 1; echo up") == "up" and workspace.get()["last_stop"] is None
