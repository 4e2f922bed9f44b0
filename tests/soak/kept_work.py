"""Requests that store something. Each gives a check that a later daemon still has it."""

import time

from harness import outputs

ECHO = "def run(i): return {'n': i.n}"
DRAW = {"language": "python", "code": "import os\ndef run(): return {'n': os.urandom(8).hex()}"}


def upload(daemon, n):
    reference = daemon.upload("n", b"%d" % n)
    time.sleep(0.02)
    return lambda later: later.download(reference) == b"%d" % n


def store_outputs(daemon, n):
    outputs(daemon.python(ECHO, {"n": n}, execution_id=str(n), node_id="a"))
    return lambda later: later.ok("GET", f"/v1/executions/{n}/variables/code-a.n") == n


def submit(daemon, n):
    url = daemon.submit(ECHO, inputs={"n": n})
    time.sleep(0.05)

    def check(later):
        record = later.result(url)
        return record.get("outputs") == {"n": n} or record["error_kind"] in (
            "interrupted", "unavailable")

    return check


def run_once(daemon, n):
    def ask(client):
        return outputs(client.ok("POST", "/v1/runs", DRAW, Idempotency_Key=str(n)))

    first = ask(daemon)
    return lambda later: ask(later) == first


def using(workspace):
    def work(daemon, n):
        if n % 10 == 0:
            daemon.ok("POST", f"{workspace.url}/{'stop' if n % 20 else 'archive'}")
        daemon.ok("PUT", f"{workspace.url}/files/{n}", b"%d" % n)
        result = daemon.ok("POST", f"{workspace.url}/exec", {"command": f"cat {n}; sleep 0.02"})
        assert result["stdout"] == str(n), result
        return lambda later: later.call("GET", f"{workspace.url}/files/{n}").bytes == b"%d" % n

    return work


STORING = [upload, store_outputs, submit, run_once]
