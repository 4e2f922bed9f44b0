import copy

import pytest

from harness import answer, assert_refused, fields, outputs, problems, sandlot, sleeper, wait_until
from workspaces import ROOT_KEY

NOTHING = "def run(): return {}"


@pytest.mark.store
def test_keys_are_made_listed_and_revoked_beside_a_running_daemon(daemon):
    client = copy.copy(daemon)
    client.key = daemon.cli("key", "create", "--project", "shop", "--label", "night job").strip()
    assert outputs(client.python(NOTHING)) == {}
    (row,) = [line for line in daemon.cli("key", "list").splitlines() if "night job" in line]
    key_id, project = row.split()[:2]
    assert client.key.startswith(key_id) and project == "shop" and client.key not in row
    assert client.key.removeprefix(key_id).encode() not in daemon.stored_bytes()

    other = daemon.project("shop")
    daemon.cli("key", "revoke", key_id)
    assert_refused(client.call("GET", "/v1/files"), 401, "unauthorized", "key")
    assert other.call("GET", "/v1/files").status == 200


@pytest.mark.store
def test_only_the_root_key_makes_lists_and_revokes_keys(start_daemon):
    daemon = start_daemon(root_key=ROOT_KEY, limits_memory_mib=300)
    root, client = copy.copy(daemon), copy.copy(daemon)
    root.key = ROOT_KEY
    made = root.ok("POST", "/v1/admin/keys", {"project": "shop", "label": "夜 <job>"})
    client.key = made.pop("key")
    assert root.ok("GET", "/v1/admin/keys")["keys"] == [made] and made["label"] == "夜 <job>"
    daemon.cli("project", "set", "shop", "--concurrency", 3, "--workspaces", "off")
    assert root.ok("GET", "/v1/admin/projects")["projects"] == [
        {"name": "default", "concurrency": 0, "workspaces": True},
        {"name": "shop", "concurrency": 3, "workspaces": False}]
    assert client.ok("GET", "/v1/project") == {
        "name": "shop", "version": sandlot("--version").stdout.split()[1], "workspaces": False,
        "network": False, "limits": {"timeout_seconds": 30, "max_timeout_seconds": 120,
                                     "memory_mib": 300, "file_mib": 100}}
    revoke = "DELETE", f"/v1/admin/keys/{made['id']}"
    for call in [revoke, ("POST", "/v1/admin/keys"), ("GET", "/v1/admin/keys"),
                 ("GET", "/v1/admin/projects")]:
        assert [caller.call(*call).status for caller in (client, daemon)] == [403, 403]
    for body, cause in [({"project": "My Shop"}, "lower-case"), ({"label": "x" * 201}, "200"),
                        ({"lable": "x"}, "lable")]:
        assert_refused(root.call("POST", "/v1/admin/keys", body), 400, "invalid_request", cause)
    assert root.ok("POST", "/v1/admin/keys", {"label": "夜" * 200})["project"] == "default"
    assert [root.call(*revoke).status for _ in range(2)] == [200, 404]
    assert [caller.call("GET", "/v1/project").status for caller in (client, root)] == [401, 401]


def test_commands_name_what_is_wrong(daemon, tmp_path):
    data = ["--data-dir", daemon.directory / "data"]
    for arguments, cause in [
        (["key", "revoke", "sl_0", *data], "no such key"),
        (["key", "create", "--project", "My Shop", *data], "lower-case"),
        (["key", "list", "--data-dir", tmp_path / "typo"], "data directory"),
        (["secret", "list", "--project", "typo", *data], 'no project "typo"'),
        (["serve", "--listen", "127.0.0.1:0", *data], "another daemon"),
    ]:
        done = sandlot(*arguments)
        assert done.returncode == 2 and cause in done.stderr, done.stderr


@pytest.mark.store
def test_nothing_of_one_project_exists_for_another(daemon):
    owner, stranger = daemon.project(), daemon.project()
    file = owner.upload("a", b"x")
    owner.ok("PUT", "/v1/secrets/TOKEN", {"value": "hush"})
    finished = owner.python("def run(): return {'n': 1}", execution_id="e", node_id="1")["id"]
    live = owner.submit(sleeper(901))

    owned = [("GET", file["url"]), ("GET", "/v1/executions/e/variables/code-1.n"),
             ("GET", "/v1/executions/e"), ("GET", f"/v1/runs/{finished}"), ("GET", live),
             ("GET", f"/v1/runs/{finished}/events"), ("POST", f"/v1/runs/{finished}/cancel"),
             ("POST", f"{live}/cancel"), ("DELETE", file["url"]), ("DELETE", "/v1/executions/e"),
             ("DELETE", "/v1/secrets/TOKEN")]
    for method, path in [*owned, ("GET", f"{live}/events")]:
        assert stranger.call(method, path).status == 404, path
        assert daemon.request(None, method, path, {}).status == 401, path
    for things in "files", "runs", "secrets":
        assert stranger.ok("GET", f"/v1/{things}")[things] == []
        assert owner.ok("GET", f"/v1/{things}")[things] != []
    assert answer(stranger.start("python", NOTHING, secrets=["TOKEN"])).status == 404
    wanted = [*fields(f="file"), {"name": "n", "type": "integer", "source": "code-1.n"}]
    members = {"inputs": {"f": file}, "input_fields": wanted, "execution_id": "e"}
    assert "n" in problems(stranger.python(NOTHING, **members), "invalid_input")
    members["inputs"]["n"] = 1
    assert "f" in problems(stranger.python(NOTHING, **members), "invalid_input")
    assert outputs(owner.python(NOTHING, **members)) == {}
    for method, path in owned:
        assert owner.call(method, path).status == 200, path


def test_a_project_with_a_full_queue_holds_up_no_other(start_daemon):
    daemon = start_daemon(runs_concurrency=2, runs_queue=3)
    greedy, modest = daemon.project(), daemon.project()
    flood = [greedy.submit(sleeper(910 + n)) for n in range(5)]
    assert_refused(answer(greedy.start("python", NOTHING)), 429, "busy", "runs.queue")
    late = modest.submit(sleeper(920))
    assert modest.ok("GET", late)["status"] == "queued"
    daemon.release(910)
    wait_until(lambda: modest.ok("GET", late)["status"] == "running", "it has its turn")
    assert [greedy.ok("GET", url)["status"] for url in flood] == ["ok", "running", *["queued"] * 3]

    def totals(client):
        stats = client.ok("GET", "/v1/stats")
        sums = [sum(step[name] for step in stats["steps"]) for name in ("runs", "refused")]
        longest = max(step["most_queued"] for step in stats["steps"])
        return stats["running"], stats["queued"], *sums, longest

    assert (totals(greedy), totals(modest)) == ((1, 3, 1, 1, 3), (1, 0, 0, 0, 1))
    assert daemon.ok("GET", "/v1/stats")["steps"] == []
    daemon.crash()


def test_each_project_has_a_concurrency_limit(start_daemon):
    daemon = start_daemon(runs_project_concurrency=1)
    daemon.cli("project", "set", "large", "--concurrency", 2)
    assert "large    2" in daemon.cli("project", "list")
    for client, limit in (daemon.project("small"), 1), (daemon.project("large"), 2):
        states = [client.ok("GET", client.submit(sleeper(930)))["status"] for _ in range(3)]
        assert states == ["running"] * limit + ["queued"] * (3 - limit)
    daemon.crash()
