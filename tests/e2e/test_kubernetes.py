"""What is particular to Kubernetes. The rig enforces the restricted standard, but no policy."""

import json
import os
import ssl
from pathlib import Path

import pytest

from cluster import NODE, kubectl, objects
from daemon_parts import kill
from gate import Gate, canned, to_port
from harness import (PATIENCE, Daemon, answer, assert_refused, benchmark, outputs, sandlot,
                     shared_store, wait_until)
from workspaces import ROOT_KEY, Workspace, consolidate

pytestmark = [pytest.mark.kubernetes, pytest.mark.long]

TRIVIAL = "def run(): return {}"


def pod_of(process):
    (pod,) = [p for p in objects("pods") if p["metadata"]["uid"] in process.read("cgroup")]
    return pod


def is_there(pod):
    return pod["metadata"]["uid"] in kubectl("get", "pods", "--output=json")


def claims_of(workspace):
    return objects("pvc", "--selector", f"sandlot.disk={workspace.id}")


def evict(pod):
    name = pod["metadata"]["name"]
    kubectl("create", "--raw", f"/api/v1/namespaces/default/pods/{name}/eviction", "-f", "-",
            given={"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})


@pytest.fixture(scope="module")
def placed(tmp_path_factory):
    kubectl("apply", "-f", "-", given={"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass",
                                       "metadata": {"name": "plain"}, "handler": "runc"})
    with Daemon(tmp_path_factory.mktemp("placed"), runs_spares=0, root_key=ROOT_KEY,
                kubernetes_runtime_class="plain", kubernetes_pull_secrets="registry",
                kubernetes_node_selector="kubernetes.io/os=linux",
                kubernetes_tolerations="a=b:noschedule, c") as started:
        yield started


def test_a_run_has_a_placed_and_cut_off_pod_and_its_eviction_is_named(placed):
    connection, sleeping = placed.hold(9101)
    pod = pod_of(sleeping)
    assert pod["spec"].items() >= {
        "runtimeClassName": "plain", "nodeSelector": {"kubernetes.io/os": "linux"},
        "imagePullSecrets": [{"name": "registry"}], "automountServiceAccountToken": False}.items()
    assert pod["spec"]["tolerations"][:2] == [
        {"key": "a", "operator": "Equal", "value": "b", "effect": "NoSchedule"},
        {"key": "c", "operator": "Exists"}]
    (container,) = pod["spec"]["containers"]
    assert container["resources"] == {"limits": {"cpu": "1", "memory": "256Mi"},
                                      "requests": {"cpu": "20m", "memory": "26Mi"}}
    (policy,) = objects("networkpolicies")
    assert policy["spec"] == {"policyTypes": ["Ingress", "Egress"], "podSelector": {
        "matchExpressions": [{"key": "sandlot.kind", "operator": "Exists"}]}}
    assert pod["metadata"]["labels"]["sandlot.kind"] == "run"
    assert kubectl("logs", pod["metadata"]["name"]) == ""
    evict(pod)
    assert_refused(answer(connection), 503, "unavailable", "may have run: its pod was evicted")
    wait_until(lambda: not is_there(pod), "it has been removed")


def test_a_workspace_keeps_its_claim_through_an_eviction_and_a_lost_one_is_named(placed):
    workspace = Workspace(placed, limits={"disk_mib": 64})
    workspace.write("a", b"kept")
    (claim,) = claims_of(workspace)
    assert claim["spec"]["resources"]["requests"] == {"storage": "64Mi"}
    waiting = workspace.start("sleep 9102")
    evict(pod_of(workspace.sleeper(9102)))
    assert_refused(answer(waiting), 503, "unavailable", "its pod was evicted")
    assert workspace.read("a") == b"kept" and "evicted" in workspace.get()["last_stop"]["message"]
    workspace.post("/stop")
    assert objects("pods", "--selector", f"sandlot.disk={workspace.id}") == []

    stray = claim["metadata"]["labels"] | {"sandlot.disk": "ws_stray"}
    for store in stray["sandlot.store"], "other":
        kubectl("create", "-f", "-", given=claim | {
            "metadata": {"name": f"sandlot-{store}-ws-stray",
                         "labels": stray | {"sandlot.store": store}},
            "spec": claim["spec"] | {"volumeName": "", "storageClassName": "none"}})
    assert [consolidate(placed, dry_run=False)["tidied"] for _ in range(2)] == [1, 0]
    kubectl("delete", "pvc", claim["metadata"]["name"])
    assert_refused(workspace.file("GET", "a"), 502, "workspace_failed", "its disk is missing")


@pytest.mark.parametrize("settings, cause", [
    ({"kubernetes_node_selector": "no=such", "kubernetes_schedule_seconds": 1},
     "kubernetes.schedule_seconds): Unschedulable"),
    # Where nothing listens, on the rig's own loopback.
    ({"kubernetes_image": "127.0.0.1:1/missing"}, "its image cannot be pulled"),
    ({"kubernetes_runtime_class": "missing"}, 'RuntimeClass "missing" not found'),
    ({"kubernetes_namespace": "missing"}, 'namespaces "missing" not found'),
    ({"kubernetes_context": "missing"}, 'it has no context "missing"'),
    ({"kubernetes_tolerations": "a:Never"}, "is not KEY[=VALUE]"),
], ids=lambda value: next(iter(value)) if isinstance(value, dict) else "")
def test_what_keeps_a_pod_from_starting_is_named(tmp_path, settings, cause):
    (step := tmp_path / "step.py").write_text(TRIVIAL)
    done = sandlot("run", step, **settings)
    assert done.returncode == 2 and cause in done.stderr, done.stderr


def test_a_spare_is_used_and_the_rest_go_with_the_daemon(start_daemon):
    daemon = start_daemon(runs_spares=1)
    ours = ["--selector", f"sandlot.store={daemon.query('SELECT id FROM store')}"]
    spares = wait_until(lambda: len(found := objects(
        "pods", *ours, "--field-selector=status.phase=Running")) >= 2 and found, "it has spares")
    _, sleeping = daemon.hold(9105)
    assert pod_of(sleeping)["metadata"]["uid"] in str(spares)
    daemon.crash()
    wait_until(lambda: not objects("pods", *ours), "the launcher has removed them")


def test_the_pods_of_a_dead_replica_are_collected_by_another(tmp_path):
    settings = shared_store(tmp_path) | {"workspaces_enabled": "false", "runs_spares": 0}
    for name in "ab":
        (tmp_path / name).mkdir()
    with Daemon(tmp_path / "a", **settings) as first:
        ours = ["--selector", f"sandlot.store={first.query('SELECT id FROM store')}"]
        _, sleeping = first.hold(9103)
        kill(first.process.descendants())
        assert first.popen.wait(PATIENCE) != 0
    wait_until(lambda: not sleeping.alive, "it has ended by itself")
    assert objects("pods", *ours)
    with Daemon(tmp_path / "b", kubernetes_start_seconds=15, **settings):
        wait_until(lambda: not objects("pods", *ours), "they have been removed")


@pytest.fixture
def gate(tmp_path):
    """Plain HTTP before the API server, with no certificate of its own to log in with."""
    authority = Path(os.environ["KUBECONFIG"]).parent / "pki/ca.crt"
    context = ssl.create_default_context(cafile=authority)
    name = f"test-{os.urandom(4).hex()}"
    kubectl("create", "serviceaccount", name)
    kubectl("create", "rolebinding", name, "--clusterrole=admin",
            f"--serviceaccount=default:{name}")
    with Gate(lambda: context.wrap_socket(to_port(6443, NODE)(), server_hostname=NODE)) as made:
        def configure(**user):
            (tmp_path / "config").write_text("\ufeff" + json.dumps({
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
                "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{made.port}"}}],
                "users": [{"name": "u", "user": user}]}, indent=1), newline="\r\n")
            return {"kubernetes_config": f"{tmp_path}/none:{tmp_path}/config"}

        made.configure, made.new_token = configure, lambda: kubectl("create", "token", name)
        yield made


def test_it_outlasts_throttling_conflicts_lost_watches_new_tokens_and_an_outage(
        gate, start_daemon, tmp_path):
    (tmp_path / "token").write_text(gate.new_token())
    daemon = start_daemon(runs_spares=0, **gate.configure(tokenFile="token"))
    (tmp_path / "token").write_text(token := gate.new_token())
    expired = '{"type":"ERROR","object":{"kind":"Status","code":410,"reason":"Expired"}}\n'
    gate.faults += [(b"POST", canned(429, "", "Retry-After: 1")),
                    (b"POST", canned(409, '{"reason":"Conflict","message":"quota"}')),
                    (b"watch=1", canned(200, expired)), (b"watch=1", canned(410)),
                    (b"/exec?", canned(429)), (b"pods?fieldSelector", b"")]
    workspace = Workspace(daemon)
    assert gate.faults == [] and token.strip().encode() in gate.heads[-1]
    workspace.write("a", b"kept")

    connection, _ = daemon.hold(9104)
    gate.is_open = False
    assert_refused(answer(connection), 503, "unavailable", "its code may have run")
    assert_refused(answer(daemon.start("python", TRIVIAL)), 503, "unavailable", "Kubernetes at")
    assert_refused(workspace.file("GET", "a"), 503, "unavailable", "Kubernetes at")
    gate.is_open = True
    assert outputs(daemon.python(TRIVIAL)) == {} and workspace.read("a") == b"kept"
    workspace.call("DELETE", "")
    wait_until(lambda: claims_of(workspace) == [], "its claim has gone")
    daemon.stop()


def test_a_plugin_is_asked_again_when_its_token_is_refused(gate, tmp_path):
    (tmp_path / "plugin").write_text(f"""#!/bin/sh
        echo a warning >&2; [ -e {tmp_path}/asked ] || GOOD=stale; touch {tmp_path}/asked
        echo '{{"status": {{"token": "'$GOOD'"}}}}'""")
    (tmp_path / "plugin").chmod(0o755)
    (step := tmp_path / "step.py").write_text(TRIVIAL)
    done = sandlot("run", step, **gate.configure(exec={
        "command": "./plugin", "env": [{"name": "GOOD", "value": gate.new_token().strip()}]}))
    assert done.stdout == "{}\n" and b"Bearer stale" in gate.heads[0], done.stderr


def test_doctor_says_what_is_not_enforced(tmp_path):
    done = sandlot("doctor", "--data-dir", tmp_path)
    assert done.returncode == 0 and done.stdout.count("podPidsLimit") == 3


def test_the_benchmark_runs_and_checks_its_replies():
    report = benchmark("kubernetes", "--only", "Python")
    assert report.count("a pod of its own") == 2
