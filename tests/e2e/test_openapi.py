"""/openapi.json is valid, and says what the native routes really take and give."""

import json
import re
import socket
import subprocess

import pytest
from jsonschema import Draft202012Validator

from harness import ROOT, sandlot
from openapi import KEYWORDS, DescribedDaemon, subschemas
from openapi_tour import AS_ROOT, TOUR
from workspaces import DISK, ROOT_KEY

OF_OTHER_DOORS = re.compile(
    r"/(|\{\.\.\.\}|2015-03-31|api|console|fs|terminal|mcp|(v1/)?(sandbox(es)?|snapshots|volumes)"
    r"|(v1/)?metrics/events)(/.*)?")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with socket.socket() as in_place_of_aws:
        in_place_of_aws.bind(("127.0.0.1", 0))
        with DescribedDaemon(
                tmp_path_factory.mktemp("openapi"), root_key=ROOT_KEY, server_log_level="debug",
                workspaces_disk=DISK, network_enabled="true", limits_file_mib=1, runs_queue=1,
                runs_concurrency=1, modules_javascript="lodash", aws_retry_seconds=0.01,
                aws_url=f"http://127.0.0.1:{in_place_of_aws.getsockname()[1]}") as started:
            yield started


@pytest.fixture(scope="module")
def toured(api):
    for visit in TOUR:
        visit(api)
    return api.description


def verdict_on(document):
    done = subprocess.run(["node", ROOT / "tests/sdk/openapi.mjs"], input=json.dumps(document),
                          capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_it_is_valid_openapi(api):
    document = api.description.published
    assert verdict_on(document) == (0, "3.1\n")
    assert verdict_on(document | {"paths": {"/": {"get": {"responses": {"200": {}}}}}})[0] == 1
    assert document["info"]["version"] in sandlot("--version").stdout.split()


def test_its_schemas_are_sound_and_in_use(api):
    def without_repeats(members):
        assert len(dict(members)) == len(members), members
        return dict(members)

    text = api.call("GET", "/openapi.json").text
    components = json.loads(text, object_pairs_hook=without_repeats)["components"]
    for name, schema in components["schemas"].items():
        Draft202012Validator.check_schema(schema)
        assert all(part.keys() <= KEYWORDS for part in subschemas(schema)), name
    assert set(re.findall(r'"\$ref":"#/components/(\w+)/(\w+)"', text)) == {
        (section, name) for section in ("parameters", "responses", "schemas")
        for name in components[section]}


def test_its_operations_are_the_routes_of_the_native_door(api):
    registered = [(route["method"], route["path"]) for route in api.events("route")
                  if route["listener"] == "api" and not OF_OTHER_DOORS.fullmatch(route["path"])]
    described = [(operation["method"],
                  re.sub(r"\{\w+\}", "{}", operation["path"].replace("{path}", "{...}")))
                 for operation in api.description.operations.values()]
    assert sorted(described) == sorted(registered)


def test_every_operation_succeeds_as_described(toured):
    promised = set()
    for name, operation in toured.operations.items():
        promised |= {(name, parameter["name"]) for parameter in operation["parameters"]}
        for status, response in operation["responses"].items():
            if status < "400":
                stream = response.get("content", {}).get("text/event-stream", {})
                promised.add((name, int(status)))
                promised |= {(name, event) for event in stream.get("x-events", {})
                             if event != "error"}
    assert promised - toured.seen == set()


def test_the_described_members_are_real(toured):
    assert toured.unseen_members() <= {
        "Run.cloud", "RunSummary.cloud",  # They take Lambda,
        "Workspace.egress", "Workspace.mounts",  # another door,
        "InstalledPackage.error", "Runtimes.packages_error",  # a failed installation,
        "ScriptRun.skipped",  # a disk that is older than its record,
        "Workspace.step", "Workspace.step_bytes",  # or just the right moment.
        "WorkspaceSummary.step", "WorkspaceSummary.step_bytes"}


def test_every_operation_refuses_as_described(api):
    for name, operation in api.description.operations.items():
        method = operation["method"]
        path = re.sub(r"\{\w+\}", "missing", operation["path"].replace("{language}", "python"))
        if operation.get("security") == []:
            assert api.without_key(method, path).status == 200
            continue
        assert api.without_key(method, path).status == 401, name
        key = AS_ROOT if "security" in operation else {}
        if key:
            assert api.call(method, path).status == 403, name
        if "application/json" in operation.get("requestBody", {}).get("content", {}):
            assert api.call(method, path, b"{", **key).status in (400, 404), name
        elif "missing" in path and not path.endswith("missing/upgrade"):
            assert api.call(method, path, **key).status in (400, 404), name


def test_an_undescribed_member_or_status_would_be_noticed(api):
    response = api.call("GET", "/v1/usage")
    response.json["shared"]["surprise"] = 1
    with pytest.raises(AssertionError, match="surprise"):
        api.description.check_reply("GET", "/v1/usage", response)
    response.status = 418
    with pytest.raises(AssertionError, match="gave 418"):
        api.description.check_reply("GET", "/v1/usage", response)
