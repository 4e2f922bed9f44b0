import pytest

pytest.register_assert_rewrite("harness", "mixed_runs", "workspaces")
