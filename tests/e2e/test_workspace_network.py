"""Everything here happens in a network namespace of the test's own; see world.py."""

import pytest

from packages import mirror
from workspaces import Workspace

CLIENTS = [
    "curl -sf $URL",
    "sudo wget -qO- $URL",
    "python -c 'import os, requests; print(requests.get(os.environ[\"URL\"]).text)'",
    "node -e 'fetch(process.env.URL).then((r) => r.text()).then(console.log)'",
    "node -e 'require(`axios`).get(process.env.URL).then((r) => console.log(r.data))'",
]


@pytest.fixture(scope="module")
def daemon(world):
    # Neither the switch for runs nor their quota applies to workspaces.
    return world.daemon("workspaces", network_enabled="false", network_requests=1,
                        network_allow_internal="127.0.0.1")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_clients_reach_public_hosts_and_no_others(world, workspace, scheme):
    for command in CLIENTS:
        assert "11.0.0.1" in workspace.sh(command, environment={"URL": f"{scheme}://site.test/"})
        result = workspace.exec(command, environment={"URL": f"{scheme}://intranet.test/"})
        assert '"at"' not in result["stdout"]
    assert "10.0.0.1" not in [address for address, *_ in world.seen]


def test_its_own_servers_are_direct_and_the_daemon_is_out_of_reach(workspace):
    workspace.exec("touch own; python -m http.server 8000", background=True)
    workspace.sh("curl -s --retry 100 --retry-connrefused --retry-delay 1 localhost:8000")
    for command in CLIENTS:
        assert "own" in workspace.sh(command, environment={"URL": "http://localhost:8000/"})
    status = "curl -s -o /dev/null -w '%{http_code}' --noproxy"
    assert workspace.sh(f"{status} '' 127.0.0.1:80") == "200"
    for host in "127.0.0.1", "11.0.0.1":
        assert workspace.sh(f"{status} '' {host}:{workspace.client.port}/health") == "403"
    assert workspace.exec(f"{status} '*' 11.0.0.1")["exit_code"] == 7


@pytest.mark.conformance
def test_the_network_can_be_turned_off_and_on_while_it_runs(daemon):
    fetch = "curl -s --proxy 127.0.0.1:3128 site.test"
    workspace = Workspace(daemon, network="none")
    assert workspace.exec(fetch)["exit_code"] == 7
    workspace.ensure(network="public")
    assert "11.0.0.1" in workspace.sh(fetch)
    workspace.ensure(network="none")
    assert "network has been turned off" in workspace.sh(fetch)


def test_pip_npm_and_apt_install_from_mirrors_and_it_survives_a_stop(world, tmp_path):
    (tmp_path / "mirror").mkdir()
    with mirror(tmp_path / "mirror", "11.0.0.2") as url:
        workspace = Workspace(world.daemon(
            "mirrored", workspaces_pip_index=f"{url}/pip", workspaces_npm_registry=f"{url}/npm",
            workspaces_apt_mirror=f"{url}/apt"))
        workspace.sh("""
            set -e
            pip install greeter
            npm install --no-audit @acme/shout
            npm install --no-audit --global @acme/shout
            apt-get update --allow-insecure-repositories
            sudo apt-get install -y --allow-unauthenticated probe
        """)
    workspace.post("/stop")
    assert workspace.sh("""
        python -c 'import greeter; print(greeter.WORD)'
        node -p 'require("@acme/shout")'
        cat /usr/share/probe/word; echo; id -un probe; ls $(npm root --global)/@acme
    """).split() == ["a", "b", "c", "probe", "shout"]
