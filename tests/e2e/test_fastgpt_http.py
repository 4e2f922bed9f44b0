"""FastGPT's `httpRequest`, in a network namespace of the test's own; see world.py."""

import hashlib
import json

import pytest

from platforms import FastGpt

ASKING = {
    "js": "const main = ({ url, ...rest }) => SystemHelper.httpRequest(url, rest)",
    "python": """
        def main(all):
            all["timeout_ms"] = all.pop("timeoutMs", None)
            return http_request(**all)""",
}


def serve(world, name, **variables):
    return FastGpt(world.daemon(name, "--as", "fastgpt", variables=variables, runs_warm="python"))


@pytest.fixture(scope="module")
def fastgpt(world):
    return serve(world, "fastgpt", SANDBOX_REQUEST_MAX_COUNT="3", SANDBOX_REQUEST_MAX_BODY_MB="1",
                 SANDBOX_REQUEST_MAX_RESPONSE_MB="1", SANDBOX_PYTHON_ALLOWED_MODULES="socket")


@pytest.fixture(params=ASKING)
def ask(request, fastgpt):
    def ask(url, **options):
        reply = fastgpt.run(request.param, ASKING[request.param], {"url": url, **options})
        return reply["data"]["codeReturn"] if reply["success"] else reply["message"]

    return ask


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_request_and_its_reply(ask, world, scheme):
    reply = ask(f"{scheme}://site.test/a b?q=é#part", method="post", body={"a": "é"},
                headers={"X-N": 1, "Proxy-Authorization": "no"})
    assert (reply["status"], reply["statusText"]) == (200, "OK")
    assert reply["headers"]["set-cookie"] == ["a=1"] and "content-length" in reply["headers"]
    assert json.loads(reply["data"]) == {
        "at": "11.0.0.1", "host": "site.test", "path": "/a%20b?q=%C3%A9",
        "md5": hashlib.md5('{"a":"é"}'.encode()).hexdigest()}
    assert dict(world.seen[-1][2]) == {"Host": "site.test", "X-N": "1", "Content-Length": "10",
                                       "Content-Type": "application/json"}


def test_no_status_throws_and_no_redirect_is_followed(ask):
    assert ask("http://site.test/missing")["status"] == 404
    assert json.loads(ask("http://site.test/missing")["data"])["path"] == "/missing"
    reply = ask("http://site.test/to/http%3A%2F%2Fintranet.test")
    assert (reply["status"], reply["headers"]["location"]) == (302, "http://intranet.test")


def test_refusals(ask, world):
    assert ask("ftp://site.test") == ask("file:///etc/passwd") == "Protocol not allowed"
    assert ask("http://site.test", method="POST", body="x" * 2 ** 20)["status"] == 200
    assert ask("http://intranet.test", body="x" * (2 ** 20 + 1)) == "Request body too large"
    assert len(ask(f"http://site.test/bytes/{2 ** 20}")["data"]) == 2 ** 20
    assert ask(f"http://site.test/bytes/{2 ** 20 + 1}") == "Response too large"
    assert ask("http://site.test/wait/2", timeout=60, timeoutMs=100) == "Request timeout"
    assert ask("http://site.test", headers={"a": "b\r\nc: d"}) == 'Invalid header "a"'
    assert "cannot resolve" in ask("http://unknown.test")
    for host in "intranet.test", "localhost", "10.0.0.1", "0x0a.1", "167772161", "[::ffff:a00:1]":
        assert ask(f"http://{host}/") == "Request to private network not allowed", host
    assert "10.0.0.1" not in [address for address, *_ in world.seen]


def test_refused_calls_count_too(fastgpt):
    assert fastgpt.value("js", """
        const main = () => Promise.all(["ftp://a", ...Array(3).fill("http://site.test")].map(
          (url) => httpRequest(url).then((reply) => reply.status, (error) => error.message)))
    """) == ["Protocol not allowed", 200, 200, "Request limit exceeded"]


def test_there_is_no_other_way_out_and_the_daemon_counts_for_itself(fastgpt):
    assert fastgpt.value("python", """
        import socket
        def main():
            def send(address, text):
                try:
                    with socket.create_connection(address) as connection:
                        connection.sendall(text.encode())
                        return connection.makefile().read().split("\\n")[-1][:13] or None
                except OSError:
                    return None
            ours, request = ("127.0.0.1", 3128), '{"url":"http://site.test"}\\n'
            return [send(("11.0.0.1", 80), "GET / HTTP/1.0\\r\\n\\r\\n"),
                    send(ours, "CONNECT site.test:80 HTTP/1.1\\r\\n\\r\\n")[:9],
                    *(send(ours, request) for _ in range(3))]
    """) == [None, '{"error":', '{"status":200', '{"status":200', None]


def test_private_addresses_and_proxies_by_its_own_settings(world):
    fastgpt = serve(world, "proxied", CHECK_INTERNAL_IP="false", HTTP_PROXY="10.0.0.1:8080",
                    all_proxy="socks5h://me:p%40ss@10.0.0.1", NO_PROXY=".intranet.test, ::1,a b")

    def first_seen(url):
        world.seen.clear()
        assert fastgpt.value("js", ASKING["js"], {"url": url})["status"] == 200
        return world.seen[0][:2]

    assert first_seen("http://intranet.test/a") == ("10.0.0.1", "GET /a HTTP/1.1")
    assert first_seen("http://site.test/a") == ("10.0.0.1", "GET http://site.test/a HTTP/1.1")
    assert first_seen("https://site.test/a") == ("socks", "me@site.test:443")
    assert fastgpt.message("js", ASKING["js"], {"url": "http://localhost"}) == (
        "Request to private network not allowed")
