"""What a workspace is like on whichever back end is in use, by what that declares."""

import pytest

from harness import BACKEND, assert_refused, wait_until
from providers import PROVIDERS
from workspaces import AWKWARD_FILES, SURVEY, Workspace

pytestmark = pytest.mark.conformance


@pytest.fixture(scope="module")
def can(daemon):
    declared = daemon.ok("GET", "/v1/capabilities")["workspaces"]
    assert declared["backend"] == BACKEND and declared["root"] == (BACKEND != "kubernetes")
    return declared


def test_ordinary_work_and_what_survives_a_stop(workspace, can):
    assert workspace.record["backend"] == BACKEND
    assert workspace.sh("id -u; echo $HOME; cd /tmp; pwd -P; hostname; ls -A /workspace").split() \
        == (["0", "/root"] if can["root"] else ["10001", "/home/sandbox"]) + ["/tmp", "sandbox"]
    assert workspace.sh("git init -q && git status -s; node -p 'require(`lodash`).sum([1, 2])';"
                        "echo 1 >a; chmod 600 a; echo 2 >~/b; echo 3 >/dev/shm/c") == "3"
    workspace.post("/stop")
    assert workspace.sh("stat -c %a a; cat a ~/b /dev/shm/c; :").split() == [
        "600", "1", *["2"] * can["persistent_root"]]


def test_another_user_and_a_pause_work_or_are_unsupported(daemon, can):
    wanted = {"app": "app", "user": "another", "run_as": "www-data"}
    if not can["root"]:
        assert_refused(daemon.call("POST", "/v1/workspaces", wanted), 400, "unsupported", "10001")
    with Workspace(daemon, **wanted | {"run_as": "sandbox"}) as workspace:
        assert workspace.sh("id -un; touch ~/a a; echo $HOME") == "sandbox\n/home/sandbox"
        workspace.exec("sleep 8501", background=True)
        sleeper = workspace.sleeper(8501)
        if can["pause"]:
            assert workspace.post("/pause")["state"] == "paused"
        else:
            assert_refused(workspace.call("POST", "/pause"), 400, "unsupported", "cannot pause")
        assert workspace.sh("pgrep -c sleep") == "1"
        workspace.call("POST", "/pause")
        assert workspace.post("/stop")["state"] == "stopped" and not sleeper.alive


def test_it_is_confined_and_its_memory_is_limited(daemon):
    with Workspace(daemon, limits={"memory_mib": 64}) as workspace:
        for denied in ["unshare -U true", "cat /proc/1/environ", "ls /run/secrets/*",
                       "env | grep -E 'SANDLOT|KUBERNETES|AWS'", "mknod disk b 7 0"]:
            assert workspace.exec(denied)["exit_code"] in (1, 2), denied
        assert workspace.sh("ls /proc/self/fd; head -c 20M /dev/zero | tail | wc -c").split() == [
            "0", "1", "2", "3", str(20 << 20)]
        killed = workspace.exec("head -c 200M /dev/zero | tail")
        # The daemon that plays a provider shows its guests no cgroups, so the cause is not known.
        assert killed["exit_code"] == 137
        assert BACKEND in PROVIDERS or killed["error"]["kind"] == "memory"
        workspace.exec("kill 1; pkill sandlot-agent; sleep 8502", background=True)
        assert wait_until(lambda: workspace.sleeper(8502).alive, "it sleeps")
        assert workspace.sh("echo alive") == "alive" and workspace.get()["last_stop"] is None


def test_an_archive_brings_everything_back(workspace):
    workspace.sh(AWKWARD_FILES.replace("chown 10001:33 big; ", ""))
    look = "stat -c %a locked; chmod 700 locked;" + SURVEY + "; chmod 0 locked"
    before = workspace.sh(look)
    assert workspace.post("/archive").items() >= {"state": "archived", "backend": None}.items()
    assert workspace.sh(look) == before and before.startswith("0\n")
