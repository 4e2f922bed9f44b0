"""`--as` with no key. Listeners beyond loopback are in a network namespace of the test's own."""

import pytest

from harness import sandlot
from platforms import Dify, FastGpt


def test_with_no_key_its_door_alone_is_open_and_only_on_loopback(start_daemon, tmp_path):
    (tmp_path / ".env").write_text("\ufeff# Ours\r\nexport SANDBOX_PORT='0' # Any.\r\n")
    daemon = start_daemon("--as", "FastGPT", api_key=None, listen=None, runs_warm="python")
    assert daemon.events("listening")[0]["address"].startswith("127.0.0.1:") and daemon.port != 3000
    assert daemon.events("platform")[0]["needs_key"] is False
    assert FastGpt(daemon).value("js", "const main = () => 1") == 1
    keyless = daemon.request({"code": "main = lambda: 1"}, path="/sandbox/python", headers={})
    assert keyless.json["success"]
    assert daemon.call("GET", "/v1/runs").status == 401
    assert daemon.call("POST", "/v1/sandbox/run").status == 401
    health = daemon.request(None, "GET", "/health", {}).json
    assert health["status"] == "ok" and health["pools"]["python"]["ready"]
    assert health["pools"]["js"]["total"] > 20


@pytest.mark.parametrize("platform, variable", [("fastgpt", "SANDBOX_TOKEN"), ("dify", "API_KEY")])
def test_beyond_loopback_it_takes_a_key_or_a_named_setting(world, tmp_path, platform, variable):
    done = sandlot("serve", "--as", platform, "--listen", "0.0.0.0:0", "--data-dir", tmp_path)
    assert done.returncode == 2 and variable in done.stderr and "open_without_key" in done.stderr


def test_the_named_setting(world):
    daemon = world.daemon("open", "--as", "dify", api_key=None, listen=None,
                          server_open_without_key="true")
    assert daemon.events("listening")[0]["address"] == "0.0.0.0:8194"
    assert Dify(daemon).stdout("python3", "print(1)") == "1\n"
