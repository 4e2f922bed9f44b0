"""Two replicas from the Helm chart, behind their Service."""

import contextlib
import copy
import json
import os
import signal
import subprocess
import threading
import urllib.request

import pytest

from cluster import NODE, kubectl, objects
from deployed import CARRIED_IMAGES, IMAGE, Deployed, server_image
from harness import KEY, PATIENCE, ROOT, outputs, processes, shared_store, wait_until
from workspaces import CUT_OFF, ROOT_KEY, Workspace

pytestmark = [pytest.mark.kubernetes, pytest.mark.long]

HERE = ["--namespace", "chart"]
DOUBLE = "def run(i): return {'n': 2 * i.n}"


def helm(**values):
    subprocess.run(["helm", "upgrade", "--install", "sandlot", ROOT / "deploy/helm", *HERE,
                    "--reuse-values", "--values", "-"], input=json.dumps(values), text=True,
                   check=True, timeout=PATIENCE)


def ready(count):
    def replicas():
        pods = objects("pods", *HERE)
        states = [s["ready"] for pod in pods for s in pod["status"].get("containerStatuses", [])]
        return states == [True] * count and pods

    return wait_until(replicas, f"{count} replicas are ready")


@pytest.fixture(scope="module")
def service():
    subprocess.run(["ctr", "images", "import", "-"], input=server_image(), check=True)
    store = shared_store("chart")
    kubectl("create", "namespace", "chart")
    secrets = {"SANDLOT_API_KEY": KEY, "SANDLOT_ROOT_KEY": ROOT_KEY,
               "SANDLOT_DATABASE": store["database"].replace("127.0.0.1", NODE),
               "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "testsecret"}
    kubectl("create", "secret", "generic", "keys", *HERE,
            *(f"--from-literal={name}={value}" for name, value in secrets.items()))
    helm(image=IMAGE, existingSecret="keys", blobs=store["blobs"],
         resources={"requests": {"cpu": "10m", "memory": "1Gi"}},
         settings={"s3.endpoint": f"http://{NODE}:8333", "replicas.lease_seconds": 5,
                   "runs.warm": ["python"], "runs.concurrency": 8, "runs.spares": 1},
         extraVolumes=[{"name": "images",
                        "hostPath": {"path": os.environ["SANDLOT_IMAGE_DIRECTORY"]}}],
         extraVolumeMounts=[{"name": "images", "mountPath": CARRIED_IMAGES, "readOnly": True}])
    try:
        ready(2)
        client = Deployed(objects("services", *HERE)[0]["spec"]["clusterIP"])
        client.store = store
        wait_until(lambda: attempt(lambda: client.call("GET", "/health")), "the Service is up")
        yield client
    finally:
        print(kubectl("logs", *HERE, "--selector=app.kubernetes.io/name=sandlot", "--tail=20"))
        subprocess.run(["helm", "uninstall", "sandlot", *HERE], check=True)


def attempt(call):
    """The answer, if the call was acknowledged."""
    with contextlib.suppress(*CUT_OFF, OSError):
        response = call()
        assert response.status in (200, 503), response.text
        return response.status == 200 and response


class Load(threading.Thread):
    """Uploads, runs and writes to a workspace, and notes what was acknowledged."""

    def __init__(self, workspace):
        super().__init__(daemon=True)
        self.workspace, self.is_wanted, self.error = workspace, True, None
        self.files, self.values, self.written = {}, [], []
        self.start()

    def run(self):
        client, n = self.workspace.client, 0
        try:
            while self.is_wanted:
                n += 1
                if done := attempt(lambda: client.call("POST", "/v1/files?name=f", str(n))):
                    self.files[n] = done.json
                if done := attempt(lambda: client.request({
                        "language": "python", "code": DOUBLE, "inputs": {"n": n},
                        "execution_id": "load", "node_id": str(n)})):
                    assert outputs(done.json) == {"n": 2 * n}
                    self.values.append(n)
                if attempt(lambda: self.workspace.file("PUT", str(n), str(n))):
                    self.written.append(n)
                threading.Event().wait(0.05)
        except BaseException as error:
            self.error = error

    def check(self):
        count = len(self.written)
        wait_until(lambda: self.error or len(self.written) > count + 3, "writes go on")
        self.is_wanted = False
        self.join()
        assert self.error is None
        client = self.workspace.client
        assert all(client.download(file) == b"%d" % n for n, file in self.files.items())
        stored = client.ok("GET", "/v1/executions/load")["variables"]
        assert all(stored[f"code-{n}"] == {"n": 2 * n} for n in self.values)
        assert all(self.workspace.read(str(n)) == b"%d" % n for n in self.written)


def test_nothing_acknowledged_is_lost_when_one_is_killed_in_the_middle_of_an_archive(service):
    doomed = ready(2)[0]
    on_doomed = Deployed(doomed["status"]["podIP"])
    archived, busy = Workspace(on_doomed), Workspace(on_doomed)
    digest = archived.sh("head -c 60M /dev/urandom | tee big | md5sum")
    link = busy.write("page", b"seen") and busy.post("/previews", path="page")["url"]
    watched = copy.copy(archived)
    archived.client = busy.client = service
    load = Load(busy)
    (victim,) = [p for p in processes() if doomed["metadata"]["uid"] in p.read("cgroup")
                 and p.status.get("Name") == ["sandlot"] and p.status["NSpid"][-1] == "1"]

    archiving = on_doomed.send(None, path=f"{archived.url}/archive")
    wait_until(lambda: watched.get().get("step_bytes"), "it is packing")
    os.kill(victim.pid, signal.SIGKILL)
    with pytest.raises(CUT_OFF):
        archiving.getresponse()

    wait_until(lambda: attempt(lambda: archived.call("GET", "/stat?path=big")), "it is back")
    wait_until(lambda: ready(2)[0]["status"]["containerStatuses"][0]["restartCount"], "it is up")
    load.check()
    assert archived.sh("md5sum <big") == digest
    assert archived.post("/archive")["state"] == "archived" and len(service.blobs("archives")) == 1
    assert archived.sh("md5sum <big") == digest
    assert urllib.request.urlopen(link.replace(on_doomed.host, service.host)).read() == b"seen"


def test_it_has_no_more_rights_than_it_needs(service):
    def may(verb, kind, namespace):
        return subprocess.run(["kubectl", "auth", "can-i", verb, kind, "--namespace", namespace,
                               "--as=system:serviceaccount:chart:sandlot"]).returncode == 0

    assert may("create", "pods", "sandlot-sandboxes") and not may("create", "pods", "chart")
    assert not may("get", "secrets", "sandlot-sandboxes")
    assert not may("delete", "networkpolicies", "sandlot-sandboxes")
    assert len(objects("hpa,pdb", *HERE)) == 2
    daemons = [p for p in processes() if p.arguments == ["sandlot", "serve"]
               and p.status["NSpid"][-1] == "1" and p.status["Uid"][0] == str(0x7001_0000)]
    assert len(daemons) == 2
    for daemon in daemons:
        account = f"/proc/{daemon.pid}/root/var/run/secrets/kubernetes.io/serviceaccount"
        token = os.stat(f"{account}/token")
        assert (token.st_uid, token.st_mode & 0o77) == (0, 0)


def test_runs_can_have_pods_and_the_replicas_then_need_no_sys_admin(service):
    helm(runsBackend="kubernetes", replicas=1, autoscaling={"enabled": False},
         settings={"runs.spares": 0})
    pod = wait_until(lambda: "SYS_ADMIN" not in str(found := ready(1)) and found[0], "it is new")
    assert outputs(Deployed(pod["status"]["podIP"]).python(DOUBLE, {"n": 2})) == {"n": 4}
