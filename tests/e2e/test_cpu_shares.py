"""Projects share the CPU equally, however many runs each has going."""

import contextlib

import pytest

from daemon_parts import cgroups_of
from harness import Daemon, outputs, wait_until

SPIN, SLEEP = "while True: pass", "import time\ntime.sleep(600)"


@pytest.mark.jail
def test_a_projects_computing_runs_divide_one_share_while_another_is_at_work(tmp_path):
    def shares():
        """Of the slots that have less than a whole one."""
        found = [int(path.read_text()) / whole for top in cgroups()
                 for name, whole in (("cpu.shares", 1024), ("cpu.weight", 100))
                 for path in top.glob(f"runs/*/{name}")]
        assert found
        return [share for share in found if share != 1]

    def beside_another():
        assert outputs(daemon.python("def run(): return {}")) == {}
        return shares()

    with Daemon(tmp_path, limits_cpu_cores=0.25, limits_max_timeout_seconds=600) as daemon:
        cgroups, greedy = cgroups_of(daemon), daemon.project()
        with contextlib.ExitStack() as runs:
            for code in SPIN, SPIN, SLEEP:
                runs.callback(greedy.start("python", code, timeout_seconds=600).close)
            wait_until(lambda: greedy.ok("GET", "/v1/stats")["running"] == 3, "all three are going")
            assert shares() == []
            wait_until(lambda: beside_another() == [0.5] * 3, "the two that compute share one")
        wait_until(lambda: beside_another() == [], "the slots have their whole shares again")
