"""Identity, settings, the startup script and the lifecycle."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import answer, assert_refused, cut_off, outputs, wait_until
from workspaces import Workspace

COUNT_RUNS = "echo run >>/workspace/runs"


def create(client, **members):
    return client.call("POST", "/v1/workspaces", {"app": "app", "user": "user"} | members)


def listed(client, query=""):
    return [w["id"] for w in client.ok("GET", f"/v1/workspaces?{query}")["workspaces"]]


def runs_of(workspace):
    return workspace.read("runs").count(b"run")


@pytest.mark.store
def test_a_users_chats_share_one_workspace_and_each_has_a_directory(client):
    one, two = (Workspace(client, user="ann", chat=chat) for chat in ("c1", "会话 2"))
    assert one.id == two.id and two.record["directory"] == "/workspace/sessions/会话 2"
    assert one.sh("echo 1 >mine; pwd", chat="c1") == "/workspace/sessions/c1"
    assert two.sh("ls; cat ../c1/mine", chat="会话 2") == "1"
    assert one.sh("pwd") == "/workspace" and one.read("mine", chat="c1") == b"1\n"
    others = [Workspace(client, user="bob"), Workspace(client, app="other", user="ann")]
    assert [other.sh("ls") for other in others] == ["", ""]
    assert listed(client, "user=ann&app=app") == [one.id] and len(listed(client)) == 3


def test_no_chat_id_leads_out_of_its_place_or_into_anothers(workspace):
    chats = [".", "..", "../x", "a/b", "a%2Fb", "-rf", "/" * 200, "x" * 256]
    directories = {workspace.sh("pwd -P", chat=chat) for chat in chats}
    assert len(directories) == len(chats)
    assert {os.path.dirname(path) for path in directories} == {"/workspace/sessions"}


def test_the_scope_chat_has_a_workspace_for_each(client):
    one, two, again = (Workspace(client, user="u", chat=c, scope="chat") for c in ("a", "b", "a"))
    shared = Workspace(client, user="u", chat="a")
    assert one.id == again.id and len({one.id, two.id, shared.id}) == 3
    assert one.sh("touch /tmp/x x; pwd", chat="a") == "/workspace"
    assert two.sh("ls /tmp /workspace", chat="b").split() == ["/tmp:", "/workspace:"]
    assert_refused(create(client, scope="chat"), 400, "invalid_request", "chat is missing")


@pytest.mark.store
def test_twenty_requests_at_once_make_one_workspace_and_run_its_script_once(client):
    with ThreadPoolExecutor(20) as pool:
        made = list(pool.map(lambda n: Workspace(client, user="u", chat=str(n),
                                                 startup_script=COUNT_RUNS), range(20)))
    assert {(w.id, w.record["state"]) for w in made} == {(listed(client)[0], "running")}
    assert len(listed(client)) == 1 and runs_of(made[0]) == 1


@pytest.mark.store
def test_another_project_finds_nothing(daemon, client):
    mine, other = Workspace(client, user="u"), daemon.project()
    client.ok("PUT", "/v1/apps/app", {})
    for method, path, body in [
        ("GET", "", None), ("DELETE", "", None), ("POST", "/stop", None), ("GET", "/list", None),
        ("POST", "/exec", {"command": "true"}), ("PUT", "/files/a", b"a"),
        ("GET", "/files/a", None), ("POST", "/uploads?chat=c&name=a", b"a"),
    ]:
        assert_refused(other.call(method, mine.url + path, body), 404, "not_found", "no workspace")
    assert other.call("GET", "/v1/apps/app").status == 404 and listed(other) == []
    assert Workspace(other, user="u").id != mine.id and mine.get()["state"] == "running"


@pytest.mark.parametrize("members, cause", [
    ({"app": ""}, "app must be 1 to 256 bytes"),
    ({"user": "u" * 257}, "user must be 1 to 256 bytes"),
    ({"chat": "a\0b"}, "control characters"),
    ({"scope": "app"}, "scope must be"),
    ({"startup": "x"}, 'unknown member "startup"'),
    ({"image": "nowhere"}, 'no image "nowhere"'),
    ({"image": "../.."}, "no name"),
    ({"limits": {"memory_mib": 8193}}, "workspaces.max_memory_mib"),
    ({"limits": {"disk_mib": 15}}, "limits.disk_mib must be a whole number from 16"),
    ({"limits": {"memory": 1}}, 'limits has an unknown member "memory"'),
    ({"environment": {"A=B": "c"}}, "no variable's name"),
    ({"environment": {"A": []}}, "environment.A must be a string"),
    ({"network": "all"}, "network must be"),
])
def test_a_bad_request_is_named_and_leaves_nothing(client, members, cause):
    assert_refused(create(client, **members), 400, "invalid_request", cause)
    assert listed(client) == []


@pytest.mark.store
def test_settings_come_from_the_app_and_then_from_the_workspace(client):
    settings = {"environment": {"A": "app", "B": "app"}, "limits": {"disk_mib": 64},
                "startup_script": "echo $A$B >started", "network": "none"}
    stored = client.ok("PUT", "/v1/apps/shop", settings)
    assert stored == client.ok("GET", "/v1/apps/shop") == client.ok("PUT", "/v1/apps/shop", stored)
    assert stored == {"name": "shop", "enabled": True} | settings
    assert client.ok("GET", "/v1/apps") == {"apps": [{"name": "shop"}]}
    workspace = Workspace(client, app="shop", environment={"B": "own"})
    assert workspace.sh("cat started; echo $A $B $http_proxy") == "appown\napp own"
    assert 48 <= int(workspace.sh("df -m --output=size . | tail -1")) <= 64

    workspace.exec("sleep 8001", background=True), workspace.sleeper(8001)
    client.ok("PUT", "/v1/apps/shop", {"environment": {"A": "new"}, "limits": {"disk_mib": 256}})
    assert workspace.sh("echo $A $B; pgrep -c sleep") == "new own\n1"
    assert workspace.ensure(environment=None)["settings"] == {}
    assert workspace.sh("echo $A $B") == "new"
    workspace.post("/stop")
    assert 200 <= int(workspace.sh("df -m --output=size . | tail -1")) <= 256
    assert workspace.read("started") == b"appown\n"
    client.ok("DELETE", "/v1/apps/shop")
    assert workspace.sh("echo $A") == ""


def test_the_user_is_a_setting_and_a_wrong_one_can_be_put_right(client):
    assert_refused(create(client, run_as="nobody-here"), 400, "invalid_request", "has no user")
    workspace = Workspace(client, user="user", run_as="sandbox")
    workspace.write("a/b", b"x")
    assert workspace.sh("id -u; echo $HOME; touch a/c ~/d; stat -c %u a/b").split() == [
        "10001", "/home/sandbox", "10001"]
    assert workspace.exec("touch /etc/x")["exit_code"] == 1
    assert workspace.sh("echo hi >/dev/stdout; X=1", shell="s") == "hi"
    assert workspace.sh("echo $X", shell="s") == "1"


def test_off_for_an_app_or_a_project_is_a_distinct_error_and_runs_go_on(daemon):
    client = daemon.project("switched")
    workspace = Workspace(client, user="user")

    def capabilities(app):
        return client.ok("GET", f"/v1/capabilities?app={app}")["workspaces"]

    assert capabilities("app").items() >= dict.fromkeys(
        ["available", "root", "persistent_root", "pause", "disk_limit"], True).items()
    client.ok("PUT", "/v1/apps/app", {"enabled": False})
    for response in create(client), workspace.file("GET", "a"), workspace.call("POST", "/resume"):
        assert_refused(response, 403, "workspaces_disabled", 'the app "app"')
    assert capabilities("app")["error"]["kind"] == "workspaces_disabled"
    assert capabilities("other")["available"] and workspace.post("/stop")["state"] == "stopped"

    daemon.cli("project", "set", "switched", "--workspaces", "OFF")
    assert_refused(create(client, app="other"), 403, "workspaces_disabled", "the project")
    assert not capabilities("other")["available"]
    assert outputs(client.python("def run(): return {}")) == {}
    daemon.cli("project", "set", "switched", "--workspaces", "on")
    assert create(client, app="other").status == 200


def test_a_server_without_workspaces_says_so_and_serves_runs(start_daemon):
    daemon = start_daemon(workspaces_enabled="false")
    assert_refused(create(daemon), 503, "workspaces_unavailable", "workspaces.enabled")
    capabilities = daemon.ok("GET", "/v1/capabilities")
    assert capabilities["runs"]["available"] and not capabilities["workspaces"]["available"]
    assert outputs(daemon.python("def run(): return {}")) == {}


@pytest.mark.conformance
def test_the_startup_script_runs_at_every_start_and_sets_variables(client):
    script = f"\ufeffsleep 0.2\r\n{COUNT_RUNS}\r\necho ready; echo 'TOKEN=a b' >>$SANDLOT_ENV\r\n"
    workspace = Workspace(client, startup_script=script)
    assert workspace.record["startup"].items() >= {"exit_code": 0, "stdout": "ready\n"}.items()
    assert workspace.sh("echo $TOKEN$SANDLOT_ENV") == "a b"
    workspace.ensure(), workspace.ensure(startup_script=script), workspace.call("POST", "/pause")
    assert runs_of(workspace) == 1
    workspace.post("/stop")
    assert workspace.sh("wc -l <runs; echo $TOKEN") == "2\na b"
    workspace.ensure(startup_script=COUNT_RUNS)
    assert workspace.sh("wc -l <runs; echo $TOKEN") == "3"


def test_with_once_it_is_skipped_until_it_changes_but_not_after_a_failure(client):
    script = f"{COUNT_RUNS}; echo A=1 >>$SANDLOT_ENV; test -e go"
    workspace = Workspace(client, startup_script=script, startup_once=True)
    assert workspace.record["startup"]["exit_code"] == 1
    workspace.write("go", b"")
    for _ in range(3):
        workspace.post("/stop")
        assert workspace.sh("wc -l <runs; echo $A") == "2\n1"
    assert workspace.get()["startup"].items() >= {"exit_code": 0, "skipped": True}.items()
    workspace.ensure(startup_script=script + " # new")
    assert runs_of(workspace) == 3


def test_a_script_that_hangs_is_cut_off_and_holds_up_no_stop(client):
    workspace = cut_off(lambda limit: Workspace(client, startup_script="echo so far; sleep 8002",
                                                startup_timeout_seconds=limit),
                        lambda workspace: workspace.record["startup"]["stdout"])
    report = workspace.get()["startup"]
    assert (report["error"]["kind"], report["stdout"]) == ("timeout", "so far\n")
    assert workspace.exec("pgrep sleep")["exit_code"] == 1
    workspace.ensure(startup_timeout_seconds=1000), workspace.post("/stop")
    waiting = workspace.start("true")
    workspace.sleeper(8002)
    assert workspace.get().items() >= {"state": "starting", "step": "prepare"}.items()
    assert workspace.post("/stop")["last_stop"]["reason"] == "requested"
    assert_refused(answer(waiting), 409, "conflict", "during its startup script")
    assert workspace.ensure(startup_script=None)["startup"] is None


def test_an_agent_that_hangs_while_it_is_set_up_holds_up_no_delete(client):
    workspace = Workspace(client)
    os.kill(workspace.agent().pid, signal.SIGSTOP)
    waiting = client.send(workspace.identity | {"environment": {"A": "b"}}, path="/v1/workspaces")
    wait_until(lambda: workspace.get().get("step") == "prepare", "it is being set up")
    client.ok("DELETE", workspace.url)
    assert_refused(answer(waiting), 409, "conflict", "its agent was silent")
    assert workspace.held() == set()


def test_a_stop_frees_all_compute_and_keeps_the_whole_disk(workspace):
    workspace.sh("echo 1 >a; echo 2 >~/b; echo 3 >/usr/bin/c; rm /usr/bin/tree; echo 4 >/run/d")
    waiting = workspace.start("sleep 8003")
    workspace.sleeper(8003)
    assert workspace.held() >= {"processes", "loop devices", "cgroups"}
    for _ in range(2):
        assert workspace.post("/stop")["state"] == "stopped" and workspace.held() == set()
    assert_refused(answer(waiting), 409, "conflict", "stopped on request")
    assert workspace.get()["state"] == "stopped"
    assert workspace.sh("cat a ~/b /usr/bin/c; ! ls /usr/bin/tree /run/d") == "1\n2\n3"
    assert workspace.get()["state"] == "running"


def test_it_starts_with_a_pipe_in_place_of_its_table_of_users(workspace):
    workspace.sh("echo kept >note; rm /etc/passwd; mkfifo /etc/passwd")
    workspace.post("/stop")
    assert workspace.read("note") == b"kept\n"


def test_deleting_frees_the_disk_and_the_identity(client):
    workspace = Workspace(client)
    workspace.write("a", b"a")
    folder = client.directory / "data/workspaces" / workspace.id
    assert folder.exists() and workspace.call("DELETE", "").json["state"] == "deleted"
    assert not folder.exists() and workspace.held() == set()
    assert workspace.call("GET", "").status == workspace.call("DELETE", "").status == 404
    again = Workspace(client, **workspace.identity)
    assert again.id != workspace.id and again.sh("ls") == ""


def test_an_idle_workspace_stops_but_not_one_with_a_call_open(client):
    workspace = Workspace(client, idle_seconds=0.5)
    assert workspace.sh("sleep 1.2; echo still") == "still"
    stop = workspace.wait_for("stopped")["last_stop"]
    assert stop == {"reason": "idle", "message": "it was not used for 0.5 s (idle_seconds)"}
    workspace.write("wakes", b"it"), workspace.post("/pause")
    assert workspace.wait_for("stopped") and workspace.read("wakes") == b"it"


@pytest.mark.parametrize("state", ["running", "paused"])
def test_the_death_of_its_agent_is_a_stop_like_any_other(workspace, state):
    workspace.write("a", b"kept")
    waiting, agent = workspace.start("sleep 8004"), workspace.agent()
    workspace.sleeper(8004)
    if state == "paused":
        workspace.post("/pause")
    os.kill(agent.pid, signal.SIGKILL)
    workspace.call("POST", "/resume")
    assert_refused(answer(waiting), 502, "workspace_failed", "agent has ended")
    assert workspace.read("a") == b"kept" and workspace.get()["last_stop"]["reason"] == "crashed"


def test_only_so_many_run_at_once(start_daemon):
    daemon = start_daemon(workspaces_running=2, workspaces_network="none")
    first, _ = Workspace(daemon), Workspace(daemon)
    assert_refused(create(daemon), 429, "busy", "workspaces.running")
    assert_refused(create(daemon, network="public"), 403, "forbidden", "workspaces.network")
    first.post("/stop")
    assert create(daemon).status == 200
    assert "sandlot_workspaces_booted 2\n" in daemon.call("GET", "/metrics").text


def test_a_shutdown_waits_for_commands_but_not_for_watchers(start_daemon):
    daemon = start_daemon(server_shutdown_seconds=1000)
    workspace = Workspace(daemon)
    with workspace.events("/watch"):
        waiting = workspace.start("sleep 8005; echo done >f")
        sleeper = workspace.sleeper(8005)
        daemon.popen.terminate()
        wait_until(lambda: daemon.events("stopping"), "it is stopping")
        time.sleep(0.1)
        os.kill(sleeper.pid, signal.SIGTERM)
        assert answer(waiting).json["exit_code"] == 0 and daemon.popen.wait(100) == 0
    assert workspace.held() == set()
    workspace.client = start_daemon()
    assert workspace.wait_for("stopped")["last_stop"]["reason"] == "restart"
    assert workspace.read("f") == b"done\n"


def test_usage_is_told_without_waking_it_or_keeping_it_awake(client, daemon):
    with Workspace(client, limits={"memory_mib": 300}) as workspace:
        workspace.write("big", os.urandom(20 << 20))
        workspace.exec("import os, time\nheld = b'x' * (40 << 20)\n"
                       "while time.process_time() < 0.2: pass\nos.system('sleep 8120')",
                       language="python", background=True)
        workspace.sleeper(8120)
        usage = workspace.get("/usage")
        assert 40 << 20 < usage["memory_bytes"] < 100 << 20 and usage["cpu_ms"] >= 180
        assert usage["disk_bytes"] > 20 << 20 and usage["limits"]["memory_mib"] == 300
        assert daemon.project().call("GET", workspace.url + "/usage").status == 404
        workspace.post("/pause")
        assert list(workspace.get("/usage")) == ["disk_bytes", "limits"]
        workspace.ensure(idle_seconds=0.5)
        wait_until(lambda: workspace.get("/usage") and workspace.get()["state"] == "stopped",
                   "it is idle")
        assert workspace.get("/usage")["disk_bytes"] > 20 << 20
        workspace.post("/archive")
        assert list(workspace.get("/usage")) == ["limits"]
        assert workspace.get()["state"] == "archived"
