import contextlib
import datetime
from urllib.parse import quote

from prometheus_client.parser import text_string_to_metric_families

import pytest

from harness import answer, assert_refused, events, failure, fields, outputs, sleeper, wait_until

ECHO = "def run(inputs):\n print('note')\n return vars(inputs)"
DRAW = {"language": "python", "code": "import os\ndef run(): return {'n': os.urandom(8).hex()}"}


def listed(client, query=""):
    return [run["id"] for run in client.ok("GET", f"/v1/runs?{query}")["runs"]]


@pytest.mark.store
def test_a_run_can_be_looked_up_at_once_with_all_that_its_reply_had(client):
    for reply in client.python(ECHO, {"n": 2 ** 70}), client.python("print('before')\n1/0"):
        record = client.ok("GET", f"/v1/runs/{reply['id']}")
        assert reply.items() <= record.items() and record["usage"]["peak_memory_bytes"] > 0
        assert record["created_at"] <= record["finished_at"] and record["language"] == "python"
    first = client.ok("GET", f"/v1/runs/{listed(client)[1]}")
    assert (first["code"], first["inputs"]) == (ECHO, {"n": 2 ** 70})


def test_a_record_has_all_that_it_takes_to_run_it_again(client):
    client.ok("PUT", "/v1/secrets/WORD", {"value": "on"})  # Part of other words here.
    client.ok("PUT", "/v1/executions/e/variables/start", {"n": "7"})
    optional = {"name": "note", "type": "string", "default": None}
    first = client.python(
        "import os\ndef run(i): return {'sum': i.n + i.day.day + len(open(i.f).read())"
        " + len(os.getenv('WORD'))}",
        {"f": client.upload("f", b"abc")}, output_fields=fields(sum="integer"), execution_id="e",
        input_fields=[{"name": "n", "type": "integer", "source": "start.n"}, *fields(f="file"),
                      {"name": "day", "type": "date", "default": "2025-04-30"}, optional],
        timeout_seconds=99, fail_on_stderr=True, secrets=["WORD"])
    record = client.ok("GET", f"/v1/runs/{first['id']}")
    assert record["request"] == {
        "input_fields": [*fields(n="integer", f="file", day="date"), optional],
        "output_fields": fields(sum="integer"), "timeout_seconds": 99, "fail_on_stderr": True,
        "network": "none", "secrets": ["WORD"]}
    again = client.python(record["code"], record["inputs"], **record["request"])
    assert outputs(again) == outputs(first) == {"sum": 42}


@pytest.mark.store
def test_filters_and_pages(client):
    good = client.python(ECHO, execution_id="e", node_id="a")["id"]
    between = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=8))).isoformat()
    bad = client.javascript("throw 1")["id"]
    live = client.submit(sleeper(960)).split("/")[-1]
    for query, expected in {
        "": [live, bad, good], "status=OK": [good], "status=running": [live], "status=queued": [],
        "error_kind=exception": [bad], "language=python": [live, good], "node_id=a": [good],
        "execution_id=e": [good], f"since={quote(between)}": [live, bad],
        f"until={between}": [good],
        "since=2020-01-01&language=javascript": [bad], "execution_id='%20OR%201--": [],
    }.items():
        assert listed(client, query) == expected, query
    page = client.ok("GET", "/v1/runs?limit=2")
    assert listed(client, f"limit=2&cursor={page['next_cursor']}") == [good]
    for query in "status=done", "since=yesterday", "limit=1001", "sort=id":
        assert_refused(client.call("GET", f"/v1/runs?{query}"), 400, "invalid_request",
                       query.split("=")[0])
    client.release(960)


@pytest.mark.store
def test_submit_poll_and_cancel(client):
    finishing, doomed = client.submit(sleeper(961)), client.submit(f"print('hi')\n{sleeper(962)}")
    client.release(961)
    assert outputs(client.result(finishing)) == {"held": True}
    assert client.ok("POST", f"{finishing}/cancel")["status"] == "ok"

    wait_until(lambda: client.ok("GET", doomed).get("stdout") == "hi\n", "it has printed")
    cancelled = client.ok("POST", f"{doomed}/cancel")
    assert failure(cancelled, "cancelled") and cancelled["stdout"] == "hi\n"
    assert cancelled["usage"]["cpu_ms"] > 0 and client.result(doomed) == cancelled
    wait_until(lambda: not client.find("sleep", "962"), "its processes are gone")

    connection, _ = client.hold(963)
    client.ok("POST", f"/v1/runs/{listed(client, 'status=running')[0]}/cancel")
    failure(answer(connection).json, "cancelled")


@pytest.mark.store
def test_the_console_streams_while_the_run_goes_on(client):
    url = client.submit("import os, sys\nprint('先', end='')\nos.system('sleep 964')\n"
                        "sys.stderr.write('a\\n\\ndata: b')\ndef run(): return {'n': 1}",
                        inputs={"spaced": [1]})
    stream = events(client.send(None, "GET", f"{url}/events").getresponse())
    assert next(stream) == ("stdout", {"text": "先"})
    client.release(964)
    *console, (name, result) = stream
    assert "".join(data["text"] for _, data in console).endswith("a\n\ndata: b")
    assert (name, outputs(result)) == ("result", {"n": 1})
    replay = list(events(client.send(None, "GET", f"{url}/events").getresponse()))
    assert [name for name, _ in replay] == ["stdout", "stderr", "result"]


@pytest.mark.store
def test_a_request_with_an_idempotency_key_runs_once(client, daemon):
    first = client.call("POST", "/v1/runs", DRAW, Idempotency_Key="k")
    again = client.call("POST", "/v1/runs", DRAW, Idempotency_Key="k")
    assert first.text == again.text and len(listed(client)) == 1
    assert [r.getheader("Idempotent-Replayed") for r in (first, again)] == [None, "true"]
    assert daemon.project().ok("POST", "/v1/runs", DRAW, Idempotency_Key="k") != first.json
    assert_refused(client.call("POST", "/v1/runs", DRAW | {"inputs": {}}, Idempotency_Key="k"),
                   409, "conflict", "different request")

    assert client.call("POST", "/v1/runs", {}, Idempotency_Key="refused").status == 400
    for key, path, body in [("refused", "/v1/runs", DRAW | {"async": True}),
                            ("flow", "/v1/flows", {"nodes": [DRAW | {"id": 1}]})]:
        replies = [client.call("POST", path, body, Idempotency_Key=key) for _ in range(2)]
        assert len({(r.status, r.text) for r in replies}) == 1 and replies[0].status < 300
    assert len(listed(client)) == 3


@pytest.mark.store
def test_retries_join_a_run_whose_client_has_gone(client):
    headers = {"Authorization": f"Bearer {client.key}", "Idempotency-Key": "k"}
    request = {"language": "python", "code": sleeper(965)}
    lost = client.send(request, headers=headers)
    wait_until(lambda: client.find("sleep", "965"), "it sleeps")
    lost.close()
    retries = [client.send(request, headers=headers) for _ in range(5)]
    client.release(965)
    assert [outputs(answer(retry).json) for retry in retries] == [{"held": True}] * 5
    assert len(listed(client)) == 1


@pytest.mark.store
def test_after_a_crash_nothing_runs_twice_or_stays_running(start_daemon):
    daemon = start_daemon()
    done = daemon.ok("POST", "/v1/runs", DRAW, Idempotency_Key="done")
    seen = daemon.submit(ECHO)
    result = daemon.result(seen)
    accepted = daemon.submit(sleeper(966))
    request = {"language": "python", "code": sleeper(967)}
    headers = {"Authorization": f"Bearer {daemon.key}", "Idempotency-Key": "cut"}
    with contextlib.closing(daemon.send(request, headers=headers)):
        wait_until(lambda: daemon.find("sleep", "967"), "it sleeps")
        daemon.crash()

    daemon = start_daemon()
    assert daemon.ok("POST", "/v1/runs", DRAW, Idempotency_Key="done") == done
    assert_refused(daemon.request(request, headers=headers), 409, "conflict", "interrupted")
    assert daemon.ok("GET", seen) == result
    failure(daemon.ok("GET", accepted), "interrupted")


def test_shutdown_waits_for_asynchronous_runs_but_not_for_ever(start_daemon):
    daemon = start_daemon()
    finishing, endless = daemon.submit(sleeper(968)), daemon.submit(sleeper(969))
    daemon.popen.terminate()
    wait_until(lambda: daemon.events("stopping"), "it is stopping")
    daemon.release(968)
    wait_until(lambda: daemon.events("run", outcome="ok"), "one has finished")
    daemon.stop()
    assert daemon.popen.returncode == 0
    daemon = start_daemon()
    assert outputs(daemon.ok("GET", finishing)) == {"held": True}
    failure(daemon.ok("GET", endless), "interrupted")


def test_values_can_be_left_out_and_large_ones_are(start_daemon, client):
    large = client.python(ECHO, {"text": "x" * (257 << 10)})["id"]
    assert client.ok("GET", f"/v1/runs/{large}")["omitted"] == ["inputs", "outputs"]

    daemon = start_daemon(history_values="false")
    record = daemon.ok("GET", f"/v1/runs/{daemon.python(ECHO, {'v': 'private'})['id']}")
    assert (record["omitted"], record["stdout"]) == (["code", "inputs", "outputs"], "note\n")
    assert "request" not in record and b"private" not in daemon.stored_bytes()
    daemon.stop()

    daemon = start_daemon(history_enabled="false")
    assert daemon.call("GET", f"/v1/runs/{daemon.python(ECHO)['id']}").status == 404
    assert outputs(daemon.result(daemon.submit(ECHO, inputs={"n": 1}))) == {"n": 1}


def count_rows(daemon):
    return int(daemon.query("SELECT count(*) FROM runs"))


@pytest.mark.store
def test_retention_by_size_and_by_age(start_daemon):
    daemon = start_daemon(history_size_mib=1)
    ids = [daemon.python(ECHO, {"text": "x" * 50_000})["id"] for _ in range(30)]
    assert listed(daemon) == ids[:-11:-1] and count_rows(daemon) == 10
    daemon.stop()
    daemon = start_daemon(history_expiry_seconds=1)
    wait_until(lambda: count_rows(daemon) == 0, "they have been swept away")


def test_metrics(start_daemon):
    daemon = start_daemon(runs_concurrency=1, runs_queue=1)
    daemon.python(ECHO), daemon.python(ECHO), daemon.javascript("throw 1")
    daemon.submit(sleeper(970)), daemon.submit(ECHO)
    assert answer(daemon.start("python", ECHO)).status == 429
    families = text_string_to_metric_families(daemon.call("GET", "/metrics").text)
    samples = {(s.name.removeprefix("sandlot_"), *s.labels.values()): s.value
               for family in families for s in family.samples}
    assert {("runs_total", "python", "ok"): 2, ("runs_total", "javascript", "exception"): 1,
            ("run_duration_seconds_bucket", "+Inf"): 3, ("run_duration_seconds_count",): 3,
            ("runs_running",): 1, ("runs_queued",): 1, ("runs_refused_total",): 1,
            }.items() <= samples.items()
    assert daemon.request(None, "GET", "/metrics", {}).status == 401
    assert daemon.project().call("GET", "/metrics").status == 403
    daemon.release(970)
