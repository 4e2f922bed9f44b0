"""Each setting that is a number has a range, and if it is a limit, a test on both sides of it."""

import json
import re

import pytest

from harness import ROOT, sandlot
from test_limits_of_time import LIMITS as TIMES

# By the file, and the start of the test's name there.
TESTS = {
    "limits": {
        "share_of_cpu": "limits.cpu_cores", "cpu_time": "limits.cpu_seconds",
        "memory(": "limits.memory_mib", "memory_of_all": "runs.total_memory_mib",
        "processes": "limits.processes", "disk(": "limits.disk_mib"},
    "limits_of_requests": {
        "the_timeout": "limits.max_timeout_seconds", "a_body_in": "limits.request_mib",
        "outputs_as_json": "limits.result_mib", "the_deepest": "limits.nesting_depth",
        "input_files": "limits.files", "values_in_the_history": "history.value_kib",
        "the_bytes_of_a_queue": "runs.queue_mib"},
    "limits_of_workspaces": {
        "limits_that_may": "workspaces.max_memory_mib workspaces.max_cpu_cores "
                           "workspaces.max_processes workspaces.max_disk_mib",
        "the_operators_limits": "workspaces.memory_mib workspaces.cpu_cores workspaces.processes "
                                "workspaces.disk_mib",
        "the_memory_of_all": "workspaces.total_memory_mib",
        "a_commands_tail": "workspaces.output_kib workspaces.log_mib",
        "the_life_of_a_link": "previews.max_ttl_seconds"},
    "limits_of_agents": {"a_package_as_it": "workspaces.skill_mib"},
    "limits_of_doors": {
        "fastgpts_request": "fastgpt.request_mib", "fastgpts_result": "fastgpt.result_mib",
        "difys_request": "dify.request_mib", "a_functions_memory": "lambda.memory_mib"},
    "limits_of_time": {"it_comes_when": " ".join(TIMES)},
    "console": {"each_stream_is_cut": "limits.console_characters"},
    "daemon": {
        "past_the_bound": "runs.concurrency runs.queue",
        "servers_are_recycled": "runs.recycle_after",
        "a_server_that_was_started": "runs.idle_seconds", "two_hundred": "runs.overcommit",
        "shutdown_does_not_wait": "server.shutdown_seconds"},
    "dify": {"limits": "dify.memory_mib dify.result_mib",
             "workers_and_requests": "dify.workers dify.requests"},
    "fastgpt": {"timeouts": "fastgpt.timeout_seconds", "the_doors_limits": "fastgpt.memory_mib",
                "pools_and_queue_ids": "fastgpt.pool_size fastgpt.queue_id_concurrency"},
    "fastgpt_http": {"refusals": "fastgpt.http_body_mib fastgpt.http_response_mib",
                     "refused_calls": "fastgpt.http_requests"},
    "files": {"limits_on_size": "limits.file_mib"},
    "history": {"retention": "history.size_mib"},
    "hosted_runs": {"a_refusal_that_comes": "aws.retry_seconds",
                    "a_key_from_the_vault": "aws.idle_seconds"},
    "hosted_workspaces": {"while_it_is_away": "opensandbox.retry_seconds devbox.retry_seconds"},
    "http": {"code_is_limited": "limits.code_characters"},
    "kubernetes": {"what_keeps_a_pod": "kubernetes.schedule_seconds"},
    "lambda": {"unpacked_code": "lambda.unpacked_mib"},
    "network": {"lists_and_caps": "network.requests network.traffic_mib"},
    "packages": {"the_installers_jail": "packages.timeout_seconds packages.memory_mib"},
    "projects": {"each_project_has": "runs.project_concurrency"},
    "replicas": {"a_stalled_replica": "replicas.lease_seconds"},
    "workspace_crashes": {"a_host_that_is_low": "workspaces.reserve_mib"},
    "workspaces": {"only_so_many": "workspaces.running"},
}
NO_LIMITS = {"agent_proxy.keepalive_seconds", "jail.first_host_id", "kubernetes.cpu_overcommit",
             "kubernetes.overcommit", "runs.spares"}
# The provider ends the first. The others also bound the daemon's own check at start-up, so a low
# one would fail that on a slow machine.
ONLY_BELOW = {"opensandbox.lease_seconds", "aws.start_seconds", "devbox.start_seconds",
              "kubernetes.start_seconds", "opensandbox.start_seconds"}
STATED_TOPS = {"limits.request_mib": 256, "limits.result_mib": 256, "limits.nesting_depth": 400,
               "workspaces.output_kib": 1024}


def configured(**settings):
    return sandlot("config", "--json", **{name.replace(".", "_"): value
                                          for name, value in settings.items()})


@pytest.fixture(scope="module")
def numbers():
    return [name for name, value in json.loads(configured().stdout).items()
            if type(value) in (int, float)]


def test_every_limit_has_its_test(numbers):
    tested = set()
    for file, tests in TESTS.items():
        source = (ROOT / f"tests/e2e/test_{file}.py").read_text()
        for start, settings in tests.items():
            assert f"\ndef test_{start}" in source, file
            tested.update(settings.split())
    assert sorted([*tested, *NO_LIMITS, *ONLY_BELOW]) == sorted(numbers)


def test_every_number_is_held_to_the_range_that_its_refusal_names(numbers):
    least, most = {}, {}
    for name in numbers:
        told = re.search(rf"\({name}\) must be .* from (\S+) to (\S+)\n",
                         configured(**{name: 10 ** 18}).stderr)
        least[name], most[name] = map(float, told.groups())
    for name, stated in STATED_TOPS.items():
        assert most[name] == stated
        for beyond in least[name] - 1, stated + 1:
            assert f"({name}) must be" in configured(**{name: beyond}).stderr
    for ends in least, most:
        done = configured(**ends)
        assert done.returncode == 0, done.stderr
        taken = json.loads(done.stdout)
        assert {name: taken[name] for name in numbers} == ends
