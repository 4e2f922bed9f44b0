"""Ordinary code that other sandboxes refuse or mangle. Each case says why it is here."""

import json
import re
from pathlib import Path

import pytest

from harness import failure, outputs

CASES = json.loads(Path(__file__).with_name("code-runs.json").read_text())
NOT_ON_LAMBDA = {
    r"\b(pandas|numpy|yaml|openpyxl|matplotlib)\b": "it has only the standard library",
    "multiprocessing": "it has no /dev/shm",
    "process_limit": "Lambda has its own limit",
}


def cases(condition):
    def marks(case):
        text = f"{case['request']['code']} {case['expect'].get('kind')}"
        return [pytest.mark.not_on_lambda(reason) for pattern, reason in NOT_ON_LAMBDA.items()
                if re.search(pattern, text)]

    return pytest.mark.parametrize("case", [pytest.param(case, id=case["name"], marks=marks(case))
                                            for case in filter(condition, CASES)])


def check(daemon, case):
    sooner = {"timeout_seconds": 5} if case["expect"].get("kind") == "timeout" else {}
    response = daemon.request(case["request"] | sooner)
    assert response.status == 200
    reply, expected = response.json, case["expect"]
    if expected["status"] == "ok":
        assert outputs(reply) == expected["outputs"]
    else:
        error = failure(reply, expected["kind"])
        assert expected.get("message_contains", "") in error["message"]
        assert "line" not in expected or error["line"] == expected["line"]
    assert expected.get("stdout_contains", "") in reply["stdout"]


@pytest.fixture(scope="module")
def warmed(daemon):
    daemon.warm("python-data", "python", "# pandas")
    daemon.warm("python-std", "python", "# random")
    daemon.warm("python-libs", "python", "# yaml")
    daemon.warm("python-plot", "python", "# matplotlib")
    daemon.warm("node-libs", "javascript", "// lodash")
    return daemon


@cases(lambda case: True)
def test_from_fork_servers(warmed, case):
    check(warmed, case)


@pytest.mark.conformance
@cases(lambda case: case["expect"].get("kind") != "timeout")
def test_on_the_cold_path(cold, case):
    check(cold, case)


@cases(lambda case: case["request"]["language"] == "javascript")
def test_on_node_24(node24, case):
    check(node24, case)
