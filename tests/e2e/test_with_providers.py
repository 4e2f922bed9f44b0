"""Repeats the tests of workspaces that are marked `conformance` on each provider."""

import sys

import pytest

from harness import ROOT, benchmark
from providers import PROVIDERS
from rigs import passes

# Not test_workspace_network.py, which makes a network where the provider is out of reach; its like
# is in test_hosted_workspaces.py. Nor, to save time, FastGPT's sequence of the same calls.
FILES = ["backends", "contexts", "execd", "mcp", "previews", "skills", "volumes", "workspaces",
         "workspace_commands", "workspace_files"]
LEFT_OUT = {
    "opensandbox": [],
    "devbox": ["test_a_volume_outlives"],  # It has no named volumes.
}


@pytest.mark.parametrize("name", PROVIDERS)
def test_conformance(name):
    # Those tests look for processes by name, and must not find those of their native twins.
    (count,) = passes(
        "unshare", "--pid", "--fork", "--mount-proc", "--kill-child", sys.executable,
        ROOT / "tests/e2e/providers.py", name, "-q", "-m", "conformance",
        "-k", " and ".join(f"not {test}" for test in LEFT_OUT[name]),
        *(f"tests/e2e/test_{file}.py" for file in FILES))
    assert count >= 26 - len(LEFT_OUT[name])


def test_the_benchmark_checks_its_answers():
    table = benchmark("providers")
    assert all(f"| {name} |" in table for name in PROVIDERS)
