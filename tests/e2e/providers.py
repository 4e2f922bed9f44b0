"""A second daemon as a provider of workspaces, behind a proxy that injects faults.

As a program, it runs pytest with that provider as the back end, and some faults all along.
"""

import itertools
import math
import re
import subprocess
import sys
import tempfile

from faults import FaultyProxy
from harness import Daemon, environment

PROVIDERS = ["opensandbox", "devbox"]
LEAN = {"runs_fork": "false", "runs_spares": 0}  # Such a daemon is the cheapest to start.
AS_PROVIDER = LEAN | {"backend": "native", "workspaces_disk": "directory",
                      "jail_first_host_id": 2_000_000_000}
FAULTS = {
    "slow": lambda proxy, when, times=1: proxy.slow(when, 0.05, times),
    "429": lambda proxy, when, times=1: proxy.refuse(when, 429, times=times),
    "5xx": lambda proxy, when, times=1: proxy.refuse(when, 503, b"<html>", times=times),
    "dropped": FaultyProxy.drop,
    "lost reply": FaultyProxy.lose_reply,
}


def settings_for(name, url, key):
    own = {"opensandbox": {"volume_manager_url": url},
           "devbox": {"gateway_url": url, "accept_unenforced_network": "public"}}[name]
    own |= {"url": url, "key": key}
    return {f"{name}_{setting}": value for setting, value in own.items()}


def route_of(request):
    """Without what differs between sandboxes."""
    path = re.sub(r"(ws_|sandlot-)[^/]+", "ID", request.path)
    return request.method, re.sub(r"/\d+/$", "/PORT/", path)


def is_upgrade(request):
    return "upgrade" in request.headers


def main(name, *arguments):
    with (tempfile.TemporaryDirectory() as directory, Daemon(directory, **AS_PROVIDER) as provider,
          FaultyProxy(provider.port) as proxy):
        # Each kind strikes some one request in fifty, whichever that is.
        faults = [add(proxy, lambda _, count=itertools.count(10 * n): next(count) % 53 == 52,
                      math.inf) for n, add in enumerate(FAULTS.values())]
        settings = settings_for(name, proxy.url, provider.project().key)
        status = subprocess.call([sys.executable, "-m", "pytest", *arguments],
                                 env=environment(backend=name, **LEAN, **settings))
        assert all(fault.hits for fault in faults)
        return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
