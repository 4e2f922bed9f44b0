import pytest

from harness import Daemon, failure, outputs


@pytest.fixture(scope="module")
def picky(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("picky"), modules_python="datetime pandas urllib.parse",
                modules_javascript="dayjs, node:path") as started:
        yield started


def test_listed_python_modules_work_with_all_that_they_import(picky):
    assert outputs(picky.python("""
        from __future__ import annotations
        import datetime, pandas.api.types, urllib.parse
        from urllib import parse
        async def run(inputs: Inputs):
            return {"day": datetime.datetime.strptime("2025", "%Y").strftime("%j"),
                    "csv": pandas.Series([1]).to_csv(header=False)}
    """)) == {"day": "001", "csv": "0,1\n"}


@pytest.mark.parametrize("statement", [
    "import os", "import urllib.request", "from urllib import request", "import datetimex",
    "__import__('os')", "__import__('os', fromlist=['path'])",
])
def test_other_python_modules_get_a_clear_error(picky, statement):
    error = failure(picky.python(f"x = 1\n{statement}"), "exception")
    assert "not allowed here (modules.python: datetime" in error["message"] and error["line"] == 2


def test_javascript_modules(picky):
    assert outputs(picky.javascript("""
        import utc from "dayjs/plugin/utc";
        const main = async () => ({ sep: require("path").sep + (await import("node:path")).sep });
    """)) == {"sep": "//"}
    for statement in "require('fs')", "import _ from 'lodash'", "await import('node:fs')":
        error = failure(picky.javascript(f"let x;\n{statement}"), "exception")
        assert "not allowed here (modules.javascript" in error["message"] and error["line"] == 2


def test_runtimes_are_listed_as_runs_find_them(picky):
    listing = picky.ok("GET", "/v1/runtimes")
    python, node = listing["runtimes"]
    seen = outputs(picky.python("import pandas\ndef run(): return {'v': pandas.__version__}"))
    assert python["packages"]["pandas"].startswith(seen["v"])
    assert (python["language"], python["version"][:2]) == ("python", "3.")
    assert node["allowed_modules"] == ["dayjs", "node:path"] and node["packages"]["lodash"]
    assert {"bash", "jq"} <= listing["system_packages"].keys()
    assert picky.ok("GET", "/v1/runtimes") == listing
