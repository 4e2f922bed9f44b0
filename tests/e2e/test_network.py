"""Everything here happens in a network namespace of the test's own; see world.py."""

import base64
import hashlib
import json
from urllib.parse import urlsplit

import pytest

from harness import REUSES, ROOT, answer, assert_refused, failure, outputs, sandlot, skip_unless


@pytest.fixture(scope="module")
def online(world):
    return world.daemon("online", network_deny="blocked.test")


@pytest.fixture(scope="module", params=["forked", "cold", "node24"])
def any_online(request, world, online):
    node = ROOT / "build/node24"
    skip_unless(request.param != "node24" or node.exists(), "no Node 24 in build/node24")
    settings = {"cold": {"runs_fork": "false"}, "node24": {"image_node": node}}.get(request.param)
    return world.daemon(request.param, **settings) if settings else online


def python(expression, imports):
    return "python", f"import json, {imports}\ndef run(i):\n url = i.url\n return {expression}"


CLIENTS = {
    "requests": python("(r := requests.get(url), r.raise_for_status())[0].json()", "requests"),
    "httpx": python("httpx.get(url, follow_redirects=True).raise_for_status().json()", "httpx"),
    "urllib": python("json.load(urllib.request.urlopen(url))", "urllib.request"),
    "curl": python("json.loads(subprocess.check_output(['curl', '-fsSL', url]))", "subprocess"),
    "axios": ("javascript", "import axios from 'axios';\n"
                            "const main = async (url) => (await axios.get(url)).data;"),
    "fetch": ("javascript", "const main = async (url) => (await fetch(url)).json();"),
    "node": ("javascript", """
        const main = (url) => new Promise((resolve, reject) =>
          require(url.split(":")[0]).get(url, resolve).on("error", reject),
        ).then((response) => response.headers.location
          ? main(response.headers.location) : require("stream/consumers").json(response));
    """),
}


def get(daemon, url, client="requests", **members):
    return daemon.run(*CLIENTS[client], {"url": url}, **{"network": "public"} | members)


def assert_blocked(reply, why):
    assert why in failure(reply, "exception")["message"], reply
    assert why in reply["network"]["refusals"][0]


@pytest.mark.parametrize("client", CLIENTS)
def test_clients_work_unchanged_and_each_redirect_is_judged(world, any_online, client):
    for scheme in "http", "https":
        reply = get(any_online, f"{scheme}://site.test/to/{scheme}%3A//other.test/a%3Fb=1", client)
        assert outputs(reply).items() >= {
            "at": "11.0.0.2", "host": "other.test", "path": "/a?b=1"}.items()
        assert reply["network"]["requests"] == 2 and reply["network"]["refusals"] == []
        reply = get(any_online, f"{scheme}://site.test/to/{scheme}%3A//intranet.test/", client)
        assert_blocked(reply, "intranet.test is an internal address (private)")
    assert "10.0.0.1" not in [address for address, *_ in world.seen]


@pytest.mark.parametrize("client", CLIENTS)
def test_certificates_are_checked(online, client):
    assert outputs(get(online, "https://11.0.0.1/", client))["at"] == "11.0.0.1"
    reply = get(online, "https://api.site.test/", client)
    assert failure(reply, "exception") and reply["network"]["bytes"] > 1000


def raw(daemon, text):
    """What the proxy answers to exactly these bytes."""
    code = """
        import socket
        def run(i):
            proxy = socket.create_connection(("127.0.0.1", 3128), timeout=1)
            proxy.sendall(i.text.encode())
            answer = b""
            try:
                while part := proxy.recv(65536):
                    answer += part
            except TimeoutError:
                pass
            return {"answer": answer.decode()}
    """
    return outputs(daemon.python(code, {"text": text}, network="public"))["answer"]


@pytest.mark.parametrize("host, why", [
    *((spelling, "(loopback)") for spelling in [
        "127.0.0.1", "localhost", "LOCALHOST.", "2130706433", "0x7f.1", "0177.0.0.1",
        "[::ffff:127.0.0.1]", "[::1]"]),
    ("10.0.0.1", "(private)"),
    ("Blocked.Test.", "network.deny"), ("a.blocked.test", "network.deny"),
])
def test_a_refusal_says_why_however_the_host_is_spelt(world, online, host, why):
    before = len(world.seen)
    for head in (f"GET http://site.test@{host}/ HTTP/1.1\r\nHost: site.test",
                 f"GET / HTTP/1.1\r\nHost: {host}", f"CONNECT {host}:80 HTTP/1.1"):
        status = raw(online, head + "\r\n\r\n").split("\r\n")[0]
        assert status.startswith("HTTP/1.1 403") and why in status
    assert len(world.seen) == before


def test_only_the_public_address_of_a_name_is_dialled(online):
    assert outputs(get(online, "http://mixed.test/"))["at"] == "11.0.0.1"


@pytest.mark.parametrize("head, answer_start", [
    ("hello", "400 Sandlot: malformed"), ("CONNECT site.test HTTP/1.1", "400"),
    ("GET https://site.test/ HTTP/1.1", "400"), (f"GET / HTTP/1.1\r\nX: {'x' * 40_000}", "400"),
    ("GET http://unknown.test/ HTTP/1.1", "502 Sandlot: cannot resolve unknown.test"),
    ("GET http://site.test:81/ HTTP/1.1", "502 Sandlot: cannot connect to site.test:81"),
], ids=lambda value: value[:20])
def test_other_failures_are_named(online, head, answer_start):
    assert raw(online, head + "\r\n\r\n").startswith(f"HTTP/1.1 {answer_start}")


@pytest.mark.conformance
@pytest.mark.not_on_lambda("no proxy is in the way")
def test_bodies_and_many_connections_pass_whole(online):
    reply = online.python("""
        import concurrent.futures, requests
        def run():
            session, body = requests.Session(), bytes(range(256)) * 20_000
            posts = [session.post(url, data).json()
                     for url in ("http://site.test", "https://other.test")
                     for data in (body, iter([body[:7], body[7:]]))]
            size = lambda n: len(requests.get(f"http://site.test/bytes/{n * 9999}").content) // 9999
            sizes = concurrent.futures.ThreadPoolExecutor(80).map(size, range(100))
            return {"posts": [[p["at"], p["md5"]] for p in posts], "sizes": list(sizes)}
    """, network="public")
    md5 = hashlib.md5(bytes(range(256)) * 20_000).hexdigest()
    assert outputs(reply) == {"posts": [["11.0.0.1", md5]] * 2 + [["11.0.0.2", md5]] * 2,
                              "sizes": list(range(100))}


def test_a_host_header_of_the_codes_own_names_the_site_but_not_the_server(online):
    for language, code in [
        python("requests.get(url, headers={'Host': 'other.test'}).json()", "requests"),
        ("javascript", """const main = (url) => new Promise((resolve) => require("http").get(
            url, { headers: { Host: "other.test" } }, resolve))
            .then(require("stream/consumers").json);
        """),
    ]:
        seen = outputs(online.run(language, code, {"url": "http://site.test/"}, network="public"))
        assert (seen["at"], seen["host"]) == ("11.0.0.1", "other.test")


@pytest.mark.conformance
@pytest.mark.not_on_lambda("no proxy is in the way")
def test_connections_beyond_the_limit_are_told_so(online):
    reply = online.python("""
        import requests, socket
        held = [socket.create_connection(("127.0.0.1", 3128)) for _ in range(255)]
        print(requests.get("http://site.test/").status_code)
        held.append(socket.create_connection(("127.0.0.1", 3128)))
        requests.get("https://site.test/")
    """, network="public")
    assert reply["stdout"] == "200\n"
    assert_blocked(reply, "256 connections open")


@pytest.mark.conformance
@pytest.mark.not_on_lambda("no proxy is in the way")
def test_the_proxy_is_the_only_way_out_and_only_for_the_run_that_asked(online):
    code = """
        import socket
        def run():
            return {f"{host}:{port}": socket.socket().connect_ex((host, port)) == 0
                    for host, port in [("127.0.0.1", 3128), ("127.0.0.1", 80), ("11.0.0.1", 80)]}
    """
    for network in ["public", "none"] * REUSES:
        reached = outputs(online.python(code, network=network))
        assert list(reached.values()) == [network == "public", False, False]
    assert "network" not in (reply := get(online, "http://site.test/", network="none"))
    failure(reply, "exception")


def test_the_operator_must_allow_it(world, tmp_path):
    closed = world.daemon("closed", network_enabled=None)
    assert_refused(answer(closed.start("python", "", network="public")), 403, "forbidden",
                   "network.enabled")
    (tmp_path / "a.py").write_text(CLIENTS["urllib"][1])
    run = ["run", tmp_path / "a.py", "--input", "url=http://11.0.0.1/", "--network", "public"]
    assert "network.enabled" in sandlot(*run).stderr
    assert json.loads(sandlot(*run, network_enabled="true").stdout)["at"] == "11.0.0.1"


def test_lists_and_caps(world):
    daemon = world.daemon("strict", network_allow="*.site.test, 11.0.0.2/32", network_requests=2,
                          network_allow_internal="intranet.test", network_traffic_mib=1)
    for host in "api.site.test", "other.test", "intranet.test":
        assert outputs(get(daemon, f"http://{host}/"))["host"] == host
    assert_blocked(get(daemon, "http://site.test/"), "site.test is not in network.allow")
    assert_blocked(get(daemon, "http://10.0.0.1/"), "network.allow_internal")

    hop = "/to/http%3A//other.test"
    assert outputs(get(daemon, f"http://other.test{hop}/"))
    assert_blocked(get(daemon, f"http://other.test{hop}/to/http%253A//other.test/"),
                   "2 requests (network.requests)")
    code = "import requests\ndef run(i): return {'n': len(requests.get(i.url).content)}"
    for scheme in "http", "https":
        def download(size):
            url = f"{scheme}://other.test/bytes/{size}"
            return daemon.python(code, {"url": url}, network="public")

        assert outputs(download(1_000_000)) == {"n": 1_000_000}
        assert_blocked(download(1 << 20), "1 MiB of traffic (network.traffic_mib)")


def test_chaining_to_the_operators_proxy(world):
    daemon = world.daemon("chained", network_proxy="http://me:p%40ss@10.0.0.1:8080")
    world.seen.clear()
    assert outputs(get(daemon, "http://site.test/a"))["path"] == "http://site.test/a"
    assert outputs(get(daemon, "https://site.test/b", "fetch"))["path"] == "/b"
    credentials = "Basic " + base64.b64encode(b"me:p@ss").decode()
    assert [(line, headers["Proxy-Authorization"]) for _, line, headers in world.seen] == [
        ("GET http://site.test/a HTTP/1.1", credentials),
        ("CONNECT site.test:443 HTTP/1.1", credentials), ("GET /b HTTP/1.1", None)]
    for host in "intranet.test", "mixed.test":
        assert_blocked(get(daemon, f"http://{host}/"), "internal address")

    # A second request on a connection has not been judged, and must not reach that proxy.
    world.seen.clear()
    second = "GET http://intranet.test/ HTTP/1.1\r\n\r\n"
    assert "Connection: close" in raw(daemon, f"GET http://site.test/ HTTP/1.1\r\n\r\n{second}")
    assert "status 403" in raw(daemon, f"CONNECT other.test:443 HTTP/1.1\r\n\r\n{second}")
    assert [urlsplit(line.split()[1]).hostname for _, line, _ in world.seen] == ["site.test", None]


def test_leaving_addresses_to_the_operators_proxy(world):
    daemon = world.daemon("trusting", network_proxy="http://10.0.0.1:8080/",
                          network_leave_addresses_to_proxy="true", network_deny="blocked.test")
    for host in "intranet.test", "unknown.test":
        assert outputs(get(daemon, f"https://{host}/"))["host"] == host
    assert_blocked(get(daemon, "http://blocked.test/"), "network.deny")
