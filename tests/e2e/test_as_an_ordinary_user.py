"""Repeats tests marked `jail` as an ordinary user, on cgroup v1."""

import pytest

from rigs import RIGS, passes_in_rig, share

pytestmark = [pytest.mark.long, pytest.mark.matrix]


def test_as_an_ordinary_user():
    (count,) = passes_in_rig(
        RIGS / "with-ordinary-user", "/usr/bin/python3", "-m", "pytest", "-q", "-m", "jail",
        *share("isolation workspace_isolation reused_slots limits"), runs_warm="python")
    assert count > 20
