"""Repeats tests marked `conformance` on Docker and on Kubernetes, and runs those that need them."""

import pytest

from rigs import RIGS, passes_in_rig

pytestmark = pytest.mark.long


def test_docker_and_kubernetes():
    for rig in "with-kubernetes", "with-stores":
        passes_in_rig(RIGS / rig, "--prepare")
    counts = passes_in_rig(RIGS / "with-docker", RIGS / "engine-tests")
    assert len(counts) == 2 and min(counts) > 90
