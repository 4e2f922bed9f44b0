"""Repeats tests inside a Docker container, and with Docker as the back end."""

import sys
from pathlib import Path

import pytest

from harness import skip_unless
from rigs import RIGS, passes

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def needs_cgroup_v1():
    skip_unless(Path("/sys/fs/cgroup/memory/tasks").exists(), "the Docker rig needs cgroup v1")


def test_inside_a_container():
    (count,) = passes(RIGS / "with-docker", RIGS / "jail-tests-in-docker")
    assert count > 20


def test_as_the_back_end_of_runs():
    (count,) = passes(RIGS / "with-docker", sys.executable, "-m", "pytest", "-q", "-m",
                      "conformance or docker", runs_backend="docker", runs_spares=0)
    assert count > 60
