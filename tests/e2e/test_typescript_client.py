"""clients/typescript, installed outside the checkout, against a real daemon."""

import json
import re
import shutil
import subprocess

import pytest

from clients import (
    RetryRules, address_of, assert_prints_its_comments, from_manual, install, succeed)
from harness import ROOT

SOURCES = ROOT / "tests/typescript"
TOOLS = ROOT / "tests/sdk/node_modules"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("typescript")
    shutil.copytree(SOURCES, directory / "project")
    (directory / "project/package.json").write_text('{"type": "module"}')
    return install("TypeScript", directory, npm_config_prefer_offline="true",
                   npm_config_audit="false", npm_config_update_notifier="false")


def test_it_brings_nothing_else(project, daemon):
    modules = project / "node_modules"
    assert [path.name for path in modules.glob("[!.]*")] == ["sandlot"]
    assert {path.name for path in (modules / "sandlot").iterdir()} == {
        "LICENSE", "dist", "package.json"}
    version = json.loads((modules / "sandlot/package.json").read_text())["version"]
    assert version == daemon.ok("GET", "/openapi.json")["info"]["version"]


def test_the_manuals_example_runs_and_type_checks(project, client):
    source = from_manual("TypeScript", "ts")
    (project / "example.ts").write_text(source)
    succeed(TOOLS / ".bin/tsc", "--strict", "--module", "node16", "--target", "es2023", "--lib",
            "es2023", "--types", "node", "--typeRoots", TOOLS / "@types", "example.ts",
            "misuses.ts", cwd=project)
    assert_prints_its_comments(
        source, succeed("node", "example.js", cwd=project, NO_COLOR="1", **address_of(client)))
    assert (project / "copy.csv").read_bytes() == (project / "sales.csv").read_bytes()


@pytest.mark.parametrize("suite", ["runs.mjs", "workspaces.mjs"])
def test_its_methods(project, client, suite):
    report = succeed("node", "--expose-gc", "--test-reporter", "tap", suite, cwd=project,
                     TZ="Asia/Tokyo", **address_of(client))
    written = len(re.findall(r"^test\(", (SOURCES / suite).read_text(), re.M))
    assert f"# pass {written}\n" in report


class TestRetries(RetryRules):
    @pytest.fixture(scope="class")
    def attempt(self, project):
        with subprocess.Popen(["node", "attempt.mjs"], cwd=project, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as node:
            def attempt(*arguments):
                print(json.dumps(arguments), file=node.stdin, flush=True)
                return json.loads(node.stdout.readline())

            yield attempt
