import hashlib
import json

import pytest

from harness import assert_refused, failure, fields, outputs, problems, sandlot

VALUE = "s3cr3t/" + "0123456789" * 5 + '&"é'


@pytest.fixture
def client(client):
    client.ok("PUT", "/v1/secrets/TOKEN", {"value": VALUE})
    return client


def assert_hidden(thing):
    assert "s3cr3" not in json.dumps(thing) and "***" in json.dumps(thing), thing


@pytest.mark.store
def test_a_run_gets_only_the_secrets_that_it_names(client):
    client.ok("PUT", "/v1/secrets/OTHER", {"value": "x"})
    python = "import os\ndef run(): return {'seen': os.popen('printenv TOKEN OTHER').read()}"
    assert outputs(client.python(python, secrets=["TOKEN"])) == {"seen": VALUE + "\n"}
    assert outputs(client.python(python)) == {"seen": ""}
    javascript = "const main = () => ({ seen: process.env.TOKEN })"
    assert outputs(client.javascript(javascript, secrets=["TOKEN"])) == {"seen": VALUE}
    request = {"language": "python", "code": python, "secrets": ["NONE"]}
    assert_refused(client.request(request), 404, "not_found", 'no secret "NONE"')


@pytest.mark.store
def test_a_value_can_be_written_but_never_read(client):
    assert [s["name"] for s in client.ok("GET", "/v1/secrets")["secrets"]] == ["TOKEN"]
    assert "s3cr3" not in client.call("GET", "/v1/secrets").text
    assert client.call("GET", "/v1/secrets/TOKEN").status == 405
    client.ok("DELETE", "/v1/secrets/TOKEN")
    assert client.ok("GET", "/v1/secrets") == {"secrets": []}


@pytest.mark.parametrize("name, body, cause", [
    ("1A", {"value": "x"}, "environment variable"), ("A=B", {"value": "x"}, "environment variable"),
    ("A", {"value": ""}, "not empty"), ("A", {"value": "a\0"}, "NUL"), ("A", "bare", '"value"'),
    ("A", {"value": 5}, "must be a string"),
])
def test_bad_secrets_are_refused(daemon, name, body, cause):
    assert_refused(daemon.call("PUT", f"/v1/secrets/{name}", body), 400, "invalid_request", cause)


def test_console_and_errors_are_masked_however_the_value_is_split_or_spelt(client):
    reply = client.python("""
        import base64, json, os, sys, time, urllib.parse
        token = os.environ["TOKEN"]
        for byte in token.encode():
            os.write(1, bytes([byte]))
            time.sleep(0.001)
        print("", urllib.parse.quote(token, safe=""), json.dumps(token, ensure_ascii=False))
        print(urllib.parse.quote(token), json.dumps(token), repr(token))
        print(base64.b64encode(token.encode()).decode()[:-1], "s3c", end="", file=sys.stderr)
        raise ValueError("x" * 3980 + token)
    """, secrets=["TOKEN"])
    assert reply["stdout"] == "*** *** \"***\"\n*** \"***\" '***'\n"
    assert reply["stderr"].startswith("***") and reply["stderr"].endswith(" s3c")
    assert_hidden(failure(reply, "exception"))


def test_no_cut_leaves_half_a_secret(client):
    code = "import os\nprint('x' * 29990 + os.environ['TOKEN'] + 'y' * 99)\n" \
           "def run(): return {'n': os.environ['TOKEN'], 'extra': [os.environ['TOKEN']]}"
    reply = client.python(code, secrets=["TOKEN"], output_fields=fields(n="integer"))
    assert reply["truncated"]
    for part in reply["stdout"], *problems(reply, "invalid_output").values():
        assert_hidden(part)


def test_a_secret_that_is_also_a_name_changes_no_verdict(client):
    client.ok("PUT", "/v1/secrets/SHORT", {"value": "n"})
    code = "def run(i): return {'n': i.n}"
    members = {"secrets": ["SHORT"], "output_fields": fields(n="array")}
    assert outputs(client.python(code, {"n": []}, **members)) == {"n": []}
    assert "expected" in problems(client.python(code, {"n": 1}, **members), "invalid_output")["***"]
    assert failure(client.python("raise OSError", **members), "exception")["message"] == "OSError"
    failure(client.python("def", **members), "syntax")


def test_no_value_is_on_disk_or_in_the_history(start_daemon):
    daemon = start_daemon()
    daemon.cli("secret", "set", "TOKEN", stdin=f"\ufeff{VALUE}\r\n")
    assert daemon.cli("secret", "list").split()[2] == "TOKEN"
    code = "import os\ndef run(i):\n print(i.given)\n return {'token': os.environ['TOKEN']}"
    request = {"language": "python", "code": code, "inputs": {"given": VALUE}, "secrets": ["TOKEN"]}
    reply = daemon.ok("POST", "/v1/runs", request, Idempotency_Key="k")
    assert reply["outputs"] == {"token": VALUE}
    record = daemon.ok("GET", f"/v1/runs/{reply['id']}")
    assert (record["inputs"], record["outputs"]) == ({"given": "***"}, {"token": "***"})
    assert b"s3cr3" not in daemon.stored_bytes() + daemon.log_path.read_bytes()

    daemon.stop()
    serve = ["serve", "--listen", "127.0.0.1:0", "--data-dir", daemon.directory / "data"]
    wrong = sandlot(*serve, vault_key="x" * 32)
    assert wrong.returncode == 2 and "cannot decrypt" in wrong.stderr
    key_file = daemon.directory / "data/vault-key"
    key = key_file.read_text()
    key_file.unlink()
    daemon = start_daemon(vault_key=key)
    assert daemon.ok("POST", "/v1/runs", request)["outputs"] == {"token": VALUE}


def test_a_command_never_stores_a_secret_that_the_daemon_cannot_read(start_daemon):
    daemon = start_daemon(vault_key="k" * 32)
    refused = sandlot("secret", "set", "A", "--data-dir", daemon.directory / "data", stdin="x")
    assert refused.returncode == 2 and "SANDLOT_VAULT_KEY" in refused.stderr
    daemon.cli("secret", "set", "A", stdin="x", vault_key="k" * 32)
    daemon.stop()
    daemon.cli("secret", "delete", "A")  # The way out, if the key is lost.
    assert start_daemon(vault_key="n" * 32).ok("GET", "/v1/secrets") == {"secrets": []}


def test_short_secrets_spoil_no_result_that_they_are_not_in(client):
    for name, value in {"NAMED": "v1", "DIGIT": "0", "UNNAMED": "ab"}.items():
        client.ok("PUT", f"/v1/secrets/{name}", {"value": value})
    code = "def run():\n open('v1', 'w'), open('b', 'w')\n return {'f': 'v1', 'n': 2015, 's': 'ab'}"
    record = client.result(client.submit(code, secrets=["NAMED", "DIGIT"], execution_id="e",
                                         output_fields=fields(f="file", n="integer", s="string")))
    result = outputs(record)
    assert (result["f"]["name"], result["n"], result["s"]) == ("***", 2015, "ab")
    assert client.download(result["f"]) == client.download(record["files"][0]) == b""


def test_a_secret_that_is_passed_on_stays_masked_in_the_next_node(client):
    client.python("import os\ndef run(): return {'t': os.environ['TOKEN']}", secrets=["TOKEN"],
                  execution_id="e", node_id="a")
    for wanted in "string", "integer":
        reply = client.python("def run(i):\n print(i.t)\n return {}", execution_id="e",
                              input_fields=[{"name": "t", "type": wanted, "source": "code-a.t"}])
        assert_hidden(reply)
        assert_hidden(client.ok("GET", f"/v1/runs/{reply['id']}"))


def test_run_takes_a_secret_from_the_environment(tmp_path, monkeypatch):
    (tmp_path / "a.py").write_text(
        "import hashlib, os\nprint(os.environ['TOKEN'])\n"
        "def run(): return {'md5': hashlib.md5(os.environb[b'TOKEN']).hexdigest()}")
    assert "must be set" in sandlot("run", tmp_path / "a.py", "--secret", "TOKEN").stderr
    monkeypatch.setenv("TOKEN", VALUE)
    done = sandlot("run", tmp_path / "a.py", "--secret", "TOKEN")
    assert json.loads(done.stdout) == {"md5": hashlib.md5(VALUE.encode()).hexdigest()}
    assert done.stderr == "***\n"
