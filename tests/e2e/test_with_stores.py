"""Repeats tests marked `store` on PostgreSQL and S3, and runs those that need them."""

import sys

import pytest

from rigs import RIGS, passes_in_rig

pytestmark = pytest.mark.long


def test_postgresql_and_s3():
    (count,) = passes_in_rig(RIGS / "with-stores", "env", "TEST_SHARED=1", sys.executable, "-m",
                             "pytest", "-q", "-m", "store or servers", runs_warm="python")
    assert count > 40
