"""Everything here happens in a network namespace of the test's own; see world.py."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from opensandbox import OpenSandbox, OpenSandboxSdk, refusal

HOSTS = ["site.test", "api.site.test", "other.test", "11.0.0.2", "intranet.test"]


@pytest.fixture(scope="module")
def server(world):
    with OpenSandboxSdk() as sdk:
        yield OpenSandbox(sdk, world.daemon("opensandbox", runs_warm="python"))


def rules(**actions):
    return [{"action": action, "target": target}
            for action, targets in actions.items() for target in targets.split()]


def reached(sandbox):
    return sandbox.sh(f"for host in {' '.join(HOSTS)}; do "
                      "! curl -sf $host >/dev/null || echo $host; done").split()


def test_a_policy_narrows_what_the_operator_allows_and_can_be_changed(server):
    with server.create() as free:
        assert reached(free) == HOSTS[:-1]
        assert free.call("getEgressPolicy") == {"defaultAction": "allow", "egress": []}
    with server.create(networkPolicy={"egress": rules(allow="Site.Test intranet.test")}) as sandbox:
        assert reached(sandbox) == ["site.test"]
        assert "network policy denies other.test" in sandbox.sh("curl -s other.test")
        sandbox.call("patchEgressRules", rules(deny="site.test", allow="*.site.test site.test"))
        assert reached(sandbox) == ["api.site.test"]
        sandbox.call("deleteEgressRules", ["*.SITE.test", "unknown.test"])
        assert sandbox.call("getEgressPolicy") == {
            "defaultAction": "deny", "egress": rules(deny="site.test", allow="intranet.test")}
        assert refusal(sandbox.call, "patchEgressRules", rules(allow="a/b")) == (
            400, "INVALID_REQUEST_BODY")
        server.daemon.ok("POST", f"/v1/workspaces/{sandbox.id}/stop")
        assert reached(sandbox) == []


def test_a_range_is_denied_by_the_address_that_is_dialled_and_open_connections_are_cut(
        server, world):
    with server.create(networkPolicy={"defaultAction": "allow"}) as sandbox:
        waiting = {host: sandbox.run(f"curl -sf {host}/wait/100", background=True)["id"]
                   for host in ("site.test", "other.test")}
        wait_until(lambda: sum("/wait/" in line for _, line, _ in world.seen) == 2, "both wait")
        sandbox.call("patchEgressRules", rules(deny="11.0.0.2/31"))

        def is_running(host):
            return sandbox.call("commands.getCommandStatus", waiting[host])["running"]

        wait_until(lambda: not is_running("other.test"), "it is cut")
        assert is_running("site.test") and reached(sandbox) == HOSTS[:2]


def test_changes_at_the_same_time_all_apply(server):
    with server.create() as sandbox, ThreadPoolExecutor(8) as pool:
        def deny(number):
            return server.raw("PATCH", f"{sandbox.url}/proxy/18080/policy",
                              rules(deny=f"h{number}.test")).status

        assert set(pool.map(deny, range(24))) == {200}
        assert len(sandbox.call("getEgressPolicy")["egress"]) == 24
