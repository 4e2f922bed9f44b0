"""deploy/compose.yaml, on a real engine."""

import json
import os
import subprocess
import urllib.request

import pytest

from deployed import CARRIED_IMAGES, IMAGE, Deployed, server_image
from harness import KEY, PATIENCE, ROOT, outputs
from workspaces import Workspace

pytestmark = pytest.mark.docker


def test_it_serves_runs_and_workspaces_and_keeps_them_when_it_is_made_anew(tmp_path):
    subprocess.run(["docker", "load"], input=server_image(), check=True)
    images = os.environ["SANDLOT_IMAGE_DIRECTORY"]
    (tmp_path / "here.json").write_text(json.dumps({"services": {"sandlot": {
        "image": IMAGE, "healthcheck": {"interval": "1s"},
        "volumes": [f"{images}:{path}:ro" for path in (CARRIED_IMAGES, "/var/cache/sandlot/images")]
    }}}))

    def compose(*arguments):
        subprocess.run(["docker-compose", "-f", ROOT / "deploy/compose.yaml", "-f",
                        tmp_path / "here.json", *arguments], check=True, timeout=PATIENCE,
                       env=os.environ | {"SANDLOT_API_KEY": KEY})

    try:
        compose("up", "--wait", "--no-build")
        daemon = Deployed("127.0.0.1")
        assert outputs(daemon.javascript("const main = () => ({ n: 1 });")) == {"n": 1}
        workspace = Workspace(daemon)
        workspace.sh("echo kept >a")
        compose("up", "--wait", "--no-build", "--force-recreate")
        link = workspace.post("/previews", path="a")["url"]
        assert urllib.request.urlopen(link).read() == b"kept\n"
    finally:
        compose("logs"), compose("down", "--volumes")
