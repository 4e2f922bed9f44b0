"""Repeats tests marked `jail` inside a Docker container."""

import pytest

from rigs import RIGS, passes_in_rig

pytestmark = [pytest.mark.long, pytest.mark.matrix]


def test_inside_a_container():
    (count,) = passes_in_rig(RIGS / "with-docker", RIGS / "jail-tests-in-docker")
    assert count > 20
