import pytest

pytest.register_assert_rewrite("backups", "harness", "kept_work", "mixed_runs", "workspaces")
