import json
import random
import socket

import pytest

from harness import KEY, PATIENCE, assert_refused, fields, outputs

RUN = {"language": "python", "code": "def run(inputs): return {}"}
HEAD = f"POST /v1/runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {KEY}\r\n"
BODY = json.dumps(RUN)


def connect(daemon):
    return socket.create_connection(("127.0.0.1", daemon.port), timeout=PATIENCE)


def exchange(daemon, text):
    with connect(daemon) as client:
        client.sendall(text.encode())
        return client.makefile("rb").read().decode()


def test_health_needs_no_key(daemon):
    assert daemon.request(None, "GET", "/health?probe=1", {}).json == {"status": "ok"}
    assert exchange(daemon, "HEAD /health HTTP/1.0\r\n\r\n").endswith("close\r\n\r\n")


@pytest.mark.parametrize("value", [None, "Bearer", "Bearer wrong", f"Bearer {KEY}x", KEY])
def test_runs_need_the_key(daemon, value):
    headers = {"Authorization": value} if value else {}
    assert_refused(daemon.request(RUN, headers=headers), 401, "unauthorized", "key")
    assert daemon.request(RUN, headers={"authorization": f"bearer {KEY}"}).status == 200


def test_unknown_routes_and_methods(daemon):
    assert_refused(daemon.request(RUN, path="/v1/run"), 404, "not_found", "/v1/run")
    response = daemon.request(None, "PUT")
    assert_refused(response, 405, "method_not_allowed", "POST")
    assert response.getheader("Allow") == "POST, GET"


@pytest.mark.parametrize("body, cause", [
    ("", "not valid JSON"), ('{"language": ', "not valid JSON"), (BODY + "x", "not valid JSON"),
    (b'{"code": "\xff"}', "UTF-8"), ("[]", "must be an object"),
    ("[" * 100_000, "limits.nesting_depth"),
    ({"language": "python"}, "code is missing"),
    (RUN | {"language": "ruby"}, '"ruby"'),
    (RUN | {"code": 5}, "code must be a string, not a number"),
    (RUN | {"inputs": []}, "inputs must be an object"),
    (RUN | {"input": {}}, 'unknown member "input"'),
    (RUN | {"input_fields": fields(a="text")}, "input_fields[0].type"),
    (RUN | {"output_fields": fields(a="string") * 2}, '"a" twice'),
    (RUN | {"output_fields": ["a"]}, "output_fields[0] must be an object"),
    (RUN | {"timeout_seconds": "5"}, "timeout_seconds must be a number"),
    (RUN | {"timeout_seconds": 0}, "above 0"),
    (RUN | {"timeout_seconds": 121}, "at most 120 (limits.max_timeout_seconds)"),
    (RUN | {"fail_on_stderr": 1}, "fail_on_stderr must be a boolean"),
    (RUN | {"network": "all"}, '"all"'),
], ids=lambda value: str(value)[-30:])
def test_a_bad_request_names_its_cause(daemon, body, cause):
    assert_refused(daemon.request(body), 400, "invalid_request", cause)


def test_a_body_as_an_editor_saves_it(daemon):
    text = json.dumps(RUN | {"language": "Python"}, indent=2) + "\n"
    assert outputs(daemon.request(text.replace("\n", "\r\n").encode("utf-8-sig")).json) == {}


def test_code_is_limited_in_characters(daemon):
    code = (RUN["code"] + "#").ljust(50_000, "漢")
    assert outputs(daemon.python(code)) == {}
    assert_refused(daemon.request(RUN | {"code": code + "x"}), 413, "too_large", "code_characters")


def test_inputs_are_limited_in_depth(daemon):
    def nested(depth):
        return RUN | {"inputs": {"value": json.loads("[" * depth + "]" * depth)}}

    assert outputs(daemon.request(nested(128)).json) == {}
    assert_refused(daemon.request(nested(129)), 400, "invalid_request", "128 deep")


def test_an_oversized_body_is_refused_before_it_is_read(daemon):
    with connect(daemon) as client:
        client.sendall(f"{HEAD}Content-Length: {(32 << 20) + 1}\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 413"
    # Most clients send it all before they look, in one piece or in chunks.
    for body in b" " * (40 << 20), iter([b" " * (1 << 20)] * 40):
        assert_refused(daemon.request(body), 413, "too_large", "32 MiB (limits.request_mib)")
    assert daemon.request(BODY.ljust(32 << 20)).status == 200


def test_malformed_http(daemon):
    assert exchange(daemon, "hello\r\n\r\n").startswith("HTTP/1.1 400")
    assert exchange(daemon, f"{HEAD}X: {'x' * 40_000}\r\n\r\n").startswith("HTTP/1.1 413")


def test_pipelined_and_chunked_requests_on_one_connection(daemon):
    plain = f"{HEAD}Content-Length: {len(BODY)}\r\n\r\n{BODY}"
    chunked = f"{HEAD}Transfer-Encoding: chunked\r\n\r\n{len(BODY):x}\r\n{BODY}\r\n0\r\n\r\n"
    last = "GET /health HTTP/1.1\r\nConnection: close\r\n\r\n"
    assert exchange(daemon, plain + chunked + plain + last).count('"status":"ok"') == 4


def test_expect_continue(daemon):
    with connect(daemon) as client:
        head = f"{HEAD}Expect: 100-continue\r\nContent-Length: {len(BODY)}\r\n\r\n"
        client.sendall(head.encode())
        assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(BODY.encode())
        assert client.recv(12) == b"HTTP/1.1 200"


def test_a_stalled_client_holds_up_nobody(daemon):
    with connect(daemon) as client:
        client.sendall(HEAD.encode())
        assert daemon.request(RUN).status == 200


def test_damaged_bodies_always_get_a_proper_answer(daemon):
    rng = random.Random(1)
    whole = json.dumps(RUN | {"inputs": {"a": [1.5, "漢\\"]}, "input_fields": fields(a="array")})
    statuses = set()
    for _ in range(500):
        body = bytearray(whole.encode())
        at = rng.randrange(len(body))
        body[at:at + rng.randrange(3)] = rng.choices(b'{}[]",:\\u0-e\xff\0 ', k=rng.randrange(3))
        response = daemon.request(bytes(body))
        statuses.add(response.status)
        assert "status" in response.json or "message" in response.json["error"]
    assert statuses == {200, 400}
