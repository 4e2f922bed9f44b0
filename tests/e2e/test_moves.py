"""A workspace follows its back end. These need both engines."""

import os
import signal

import pytest

from harness import PATIENCE, assert_refused
from workspaces import CUT_OFF, Workspace

pytestmark = [pytest.mark.kubernetes, pytest.mark.long]

LOOK = "find . -mindepth 1 -printf '%p %y %m %n %l\\n' | sort; md5sum big; stat -c %Y big"


@pytest.fixture
def start(start_daemon):
    return lambda backend, **settings: start_daemon(
        runs_backend="native", runs_warm="python", backend=backend, **settings)


def test_it_moves_from_native_to_docker_to_kubernetes_and_back(start):
    daemon = start("native")
    workspace = Workspace(daemon, startup_script="echo $HOME >~/set-up")
    workspace.write("big", os.urandom(3 << 20), mode="750")
    workspace.sh("mkdir -p 表/empty; ln big 表/hard; ln -s big soft")
    before = workspace.sh(LOOK)

    daemon.stop()
    workspace.client = daemon = start("docker", workspaces_crash_at="upgrade.fill_draft.midway")
    with pytest.raises(CUT_OFF):
        workspace.sh("true")
    assert daemon.popen.wait(PATIENCE) == -signal.SIGKILL

    for backend, home in ("docker", "/root"), ("kubernetes", "/home/sandbox"), ("native", "/root"):
        daemon.stop()
        workspace.client = daemon = start(backend)
        workspace.wait_for("stopped")
        assert daemon.ok("GET", "/v1/apps/app/upgrade")["status"] == "pending"
        assert workspace.sh(LOOK) == before and workspace.sh("cat ~/set-up; touch 表") == home
        assert workspace.get()["backend"] == backend and workspace.archives() == []
        assert len(workspace.disks()) == (backend == "native")
        assert daemon.ok("GET", "/v1/apps/app/upgrade")["status"] == "current"


def test_an_app_chooses_among_those_offered_and_a_failed_move_changes_nothing(start, tmp_path):
    daemon = start("native", workspaces_backends="Docker")
    assert_refused(daemon.call("PUT", "/v1/apps/a", {"backend": "kubernetes"}), 403, "forbidden",
                   "workspaces.backends")
    staying, moving = Workspace(daemon), Workspace(daemon, app="a")
    moving.write("a", b"kept")
    daemon.ok("PUT", "/v1/apps/a", {"backend": "docker"})
    assert daemon.ok("GET", "/v1/capabilities?app=a")["workspaces"]["backend"] == "docker"
    assert moving.sh("cat a; ls /.dockerenv") == "kept/.dockerenv"
    assert staying.exec("ls /.dockerenv")["exit_code"] == 2

    daemon.stop()
    staying.client = start("kubernetes", kubernetes_image="127.0.0.1:1/missing")
    assert staying.sh("id -u") == "0" and "cannot be pulled" in staying.get()["upgrade_error"]


def test_a_move_to_an_engine_that_is_away_leaves_it_usable(start, tmp_path):
    daemon = start("native")
    workspace = Workspace(daemon)
    workspace.write("a", b"kept"), daemon.stop()
    workspace.client = start("docker", docker_host=f"unix://{tmp_path}/none")
    assert workspace.read("a") == b"kept" and "Docker at" in workspace.get()["upgrade_error"]
    assert workspace.post("/stop")["state"] == "stopped"
