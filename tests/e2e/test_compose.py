"""deploy/compose.yaml, and other products' Compose files, on a real engine."""

import functools
import json
import os
import subprocess
import urllib.request

import pytest

from deployed import CARRIED_IMAGES, CARRIED_NODE, IMAGE, Deployed, server_image
from harness import KEY, PATIENCE, ROOT, outputs, sandlot
from opensandbox import OpenSandbox, volume
from platforms import NODE, Dify, FastGpt, Lambda
from workspaces import Workspace

pytestmark = pytest.mark.docker


@pytest.fixture(scope="module")
def images():
    """Loads the server's image, and gives the directory of the guest's."""
    subprocess.run(["docker", "load"], input=server_image(), check=True)
    return os.environ["SANDLOT_IMAGE_DIRECTORY"]


def docker_compose(*arguments):
    return subprocess.check_output(["docker-compose", *arguments], timeout=3 * PATIENCE, text=True,
                                   env=os.environ | {"SANDLOT_API_KEY": KEY})


def test_it_serves_runs_and_workspaces_and_keeps_them_when_it_is_made_anew(
        tmp_path, images, opensandbox_sdk):
    (tmp_path / "here.json").write_text(json.dumps({"services": {"sandlot": {
        "image": IMAGE, "healthcheck": {"interval": "1s"},
        "volumes": [f"{images}:{path}:ro" for path in (CARRIED_IMAGES, "/var/cache/sandlot/images")]
    }}}))

    def compose(*arguments):
        print(docker_compose("-f", ROOT / "deploy/compose.yaml", "-f", tmp_path / "here.json",
                             *arguments))

    try:
        compose("up", "--wait", "--no-build")
        daemon = Deployed("127.0.0.1")
        assert outputs(daemon.javascript("const main = () => ({ n: 1 });")) == {"n": 1}
        workspace = Workspace(daemon)
        workspace.sh("echo kept >a")
        compose("up", "--wait", "--no-build", "--force-recreate")
        link = workspace.post("/previews", path="a")["url"]
        assert urllib.request.urlopen(link).read() == b"kept\n"

        # As docs/fastgpt-agents.md brings a volume along.
        (tmp_path / "old").mkdir(), (tmp_path / "old/a").write_text("brought")
        compose("run", "--rm", "--no-deps", "--volume", f"{tmp_path}/old:/old:ro", "--entrypoint",
                "sandlot", "sandlot", "volume", "--url", "sandlot:7263", "import", "v", "/old")
        sandbox = OpenSandbox(opensandbox_sdk, daemon).create(volumes=[volume("v")])
        assert sandbox.sh("cat a") == "brought"
    finally:
        compose("logs"), compose("down", "--volumes")


def test_it_stands_in_for_fastgpts_and_difys_sandboxes(tmp_path, images, sdk):
    """With their variables, ports, mounts and health checks. Dify's is granted nothing."""
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/config.yaml").write_text("app:\n  port: 8194\n  key: dify-sandbox\n")
    carried = f"{images}:{CARRIED_IMAGES}:ro"
    sandlot("image", "build", image_node=NODE.parents[1])
    node = f"{NODE.parents[1]}:{CARRIED_NODE}:ro"
    check = "fetch('http://localhost:3000/health').then((r) => { if (!r.ok) throw r.status })"
    (tmp_path / "compose.json").write_text(json.dumps({"name": "switched", "services": {
        "fastgpt": {
            "image": IMAGE, "command": "serve --as fastgpt", "cap_add": ["SYS_ADMIN"],
            "security_opt": ["no-new-privileges:true", "apparmor=unconfined"],
            "environment": {"SANDBOX_TOKEN": "codesandbox", "SANDBOX_MAX_MEMORY_MB": 64,
                            "SANDLOT_API_KEY": KEY, "SANDLOT_IMAGE_NODE": CARRIED_NODE},
            "volumes": [carried, node], "ports": ["127.0.0.1:3000:3000"],
            "healthcheck": {"test": ["CMD", "node", "-e", check],
                            "interval": "1s", "retries": 700}},
        "dify": {
            "image": IMAGE, "command": "serve --as dify",
            "environment": {"SANDLOT_ISOLATION": "basic", "WORKER_TIMEOUT": 120,
                            "SANDLOT_IMAGE_NODE": CARRIED_NODE},
            "volumes": [carried, node, "./conf:/conf"], "ports": ["127.0.0.1:8194:8194"],
            # It copies the guest image there, which takes minutes on a disk that other tests use.
            "tmpfs": ["/var/lib/sandlot:exec,dev,mode=755"],
            "healthcheck": {"test": ["CMD", "curl", "-f", "http://localhost:8194/health"],
                            "interval": "1s", "retries": 700}},
    }}))
    compose = functools.partial(docker_compose, "-f", tmp_path / "compose.json")
    try:
        compose("up", "--wait")
        fastgpt = FastGpt(Deployed("127.0.0.1", 3000, "codesandbox"))
        summing = "const main = ({ a }) => [require('lodash').sum(a), process.version.slice(0, 3)]"
        assert fastgpt.value("js", summing, {"a": [1, 2]}) == [3, "v24"]
        assert "limit: 114MB" in fastgpt.message("python", "def main(): bytearray(b'x') * 2 ** 27")
        aws = Lambda(sdk, Deployed("127.0.0.1", 3000))
        aws.create("f", {"index.mjs": "export const handler = async (event) => event"})
        assert aws.result("f", 7) == 7

        dify = Dify(Deployed("127.0.0.1", 8194, "dify-sandbox"))
        assert dify.node("jinja2", "{{ a }}!", {"a": 1}) == "1!"
        assert dify.node("nodejs", "function main({ a }) { return { a } }", {"a": 1}) == {"a": 1}
        assert "No such file" in dify.run("python3", "open('/conf/config.yaml')")["error"]
        assert "Permission denied" in dify.run("python3", "open('/tmp/a', 'w')")["error"]
        assert "internal" in dify.stdout("python3", """
            import requests
            print(requests.get("http://127.0.0.1:8194/health").text)""")
        assert "basic_isolation" in compose("logs", "dify") and "cold_path" not in compose("logs")
        assert "WEAKER" in compose("exec", "-T", "dify", "sandlot", "doctor")

        keyless = subprocess.run(["docker", "run", "--rm", "--network=none", "--cap-add=SYS_ADMIN",
                                  "--security-opt=apparmor=unconfined", "-v", carried, IMAGE,
                                  "serve", "--as=fastgpt"],
                                 capture_output=True, text=True, timeout=PATIENCE)
        assert keyless.returncode == 2 and "0.0.0.0:3000" in keyless.stderr
    finally:
        print(compose("logs")), compose("down", "--volumes")
