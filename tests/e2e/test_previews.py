"""Links to a workspace's files and ports."""

import asyncio
import hashlib
import json
import os
import time
import urllib.request
from urllib.parse import urljoin, urlsplit

import pytest
import websockets

from harness import PATIENCE, assert_refused, wait_until
from workspaces import Workspace, fetch


def link(workspace, path=None, **members):
    return workspace.post("/previews", path=path, **members)["url"]


@pytest.fixture
def site(workspace):
    workspace.sh("""
        mkdir -p site/docs site-2; echo secret | tee secret site-2/secret
        echo home >site/index.html; echo docs >site/docs/index.html; echo css >'site/样式 #1.CSS'
        printf 0123456789 >site/data.bin; echo top >top.html
        ln -s ../secret site/up; ln -s /workspace/secret site/absolute; ln -s .. site/parent
        ln -s /etc/passwd site/out; ln -s ../site-2 site/sibling; ln -s data.bin site/inside""")
    return workspace


def test_a_page_comes_with_its_directory_from_an_origin_of_its_own(site):
    granted = site.post("/previews", path="site/index.html")
    url = granted["url"]
    assert granted["covers"] == "/workspace/site/" and urlsplit(url).port != site.client.port
    page = fetch(url)
    assert (page.text, page.getheader("Content-Type")) == ("home\n", "text/html; charset=utf-8")
    assert page.getheader("X-Content-Type-Options") == "nosniff"
    assert not page.getheader("Content-Disposition", "").startswith("attachment")
    style = fetch(urljoin(url, "%E6%A0%B7%E5%BC%8F%20%231.CSS?v=2"))
    assert (style.text, style.getheader("Content-Type")) == ("css\n", "text/css; charset=utf-8")
    assert fetch(urljoin(url, ".")).text == "home\n"
    moved = fetch(urljoin(url, "docs?a=1")).getheader("Location")
    assert moved == "./docs/?a=1" and fetch(urljoin(url, moved)).text == "docs\n"
    assert fetch(urljoin(url, "inside")).text == "0123456789"
    assert fetch(urljoin(url, "missing")).status == 404
    assert site.client.call("GET", urlsplit(url).path).status == 404
    assert fetch(urljoin(url, "/v1/workspaces"), Authorization="Bearer test-key").status == 404


def test_it_serves_the_file_as_it_is_now_with_ranges_and_tags(site):
    url = link(site, "site/data.bin")
    head = fetch(url, "HEAD")
    tag = head.getheader("ETag")
    assert (head.bytes, head.getheader("Content-Length")) == (b"", "10")
    part = fetch(url, Range="bytes=2-4")
    assert (part.status, part.text, part.getheader("Content-Range")) == (206, "234", "bytes 2-4/10")
    assert fetch(url, Range="bytes=10-").status == 416
    assert fetch(url, If_None_Match=tag).status == 304
    site.sh("printf 9876543210 >site/data.bin"), site.post("/archive")
    assert fetch(url, If_None_Match=tag).text == "9876543210"
    for method in "PUT", "POST", "DELETE":
        assert fetch(url, method).status == 405
    site.call("DELETE", "")
    assert fetch(url).status == 404


@pytest.mark.parametrize("below", [
    "../secret", "%2e%2e/secret", "..%2fsecret", "docs/../../secret", "../site-2/secret", "up",
    "absolute", "parent/secret", "sibling/secret", "out", "a%00",
])
def test_no_path_or_link_leaves_what_is_covered(site, below):
    assert_refused(fetch(link(site, "site") + below), 403, "forbidden", "does not cover")


@pytest.mark.jail
def test_a_link_covers_no_more_than_was_asked_for(site):
    for path in "site/data.bin", "top.html":
        url = link(site, path)
        assert fetch(url).status == 200
        assert {fetch(urljoin(url, p)).status for p in ("index.html", "secret", ".")} == {403}
    refusal = site.call("POST", "/previews", {"path": "site/parent"})
    assert_refused(refusal, 400, "invalid_request", "whole_workspace")
    whole = link(site, "top.html", whole_workspace=True)
    assert [fetch(urljoin(whole, p)).text for p in ("", "site/up")] == ["top\n", "secret\n"]
    assert fetch(urljoin(whole, "site/out")).status == 403

    file, directory = link(site, "site/data.bin"), link(site, "site/docs")
    site.sh("ln -sf ../secret site/data.bin; rm -r site/docs; ln -s .. site/docs")
    assert fetch(file).status == fetch(directory + "secret").status == 403


def test_an_expired_or_altered_link_is_refused(site):
    start, token, name = link(site, "secret").rsplit("/", 2)
    for i in range(0, len(token), 7):
        altered = token[:i] + ("B" if token[i] == "A" else "A") + token[i + 1:]
        assert_refused(fetch(f"{start}/{altered}/{name}"), 403, "forbidden", "not valid")
    brief = link(site, "secret", ttl_seconds=0.05)
    time.sleep(0.1)
    assert_refused(fetch(brief), 403, "forbidden", "expired")


@pytest.mark.parametrize("members, status, cause", [
    ({}, 400, "give a path"), ({"path": "nothing"}, 404, "No such file"),
    ({"path": "../etc"}, 400, ".."), ({"port": 70000}, 400, "65535"),
    ({"port": 3128}, 400, "way out"), ({"port": 80, "ttl_seconds": 1e6}, 400, "max_ttl_seconds"),
])
def test_a_bad_request_for_a_link_is_named(workspace, members, status, cause):
    refusal = workspace.call("POST", "/previews", members)
    assert refusal.status == status and cause in refusal.json["error"]["message"]


@pytest.mark.store
def test_links_use_the_public_url_and_outlive_a_restart(start_daemon):
    daemon = start_daemon(previews_public_url="https://preview.example/")
    workspace = Workspace(daemon)
    workspace.write("a.txt", b"a", chat="c")
    path = link(workspace, "a.txt", chat="c").removeprefix("https://preview.example")
    daemon.stop()
    daemon = start_daemon(previews_share_api_origin="true")
    shared = fetch(f"http://127.0.0.1:{daemon.port}{path}")
    assert shared.text == "a" and shared.getheader("Content-Security-Policy").startswith("sandbox")


SERVER = """
const crypto = require("crypto");
require("http").createServer(async (request, response) => {
  const hash = crypto.createHash("sha256");
  for await (const piece of request) hash.update(piece);
  if (request.url === "/moved") response.writeHead(302, { location: "/new", "set-cookie": "a=1" });
  if (request.url === "/big") return response.end(Buffer.alloc(30 << 20, "x"));
  if (request.url === "/events") return response.write("first\\n");
  const { method, url, headers } = request;
  response.end(JSON.stringify({ method, url, host: headers.host, sha256: hash.digest("hex") }));
}).on("upgrade", (request, socket) => {
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  socket.write("HTTP/1.1 101 OK\\r\\nUpgrade: websocket\\r\\nConnection: Upgrade\\r\\n" +
    `Sec-WebSocket-Accept: ${crypto.createHash("sha1").update(key).digest("base64")}\\r\\n\\r\\n`);
  socket.on("data", (frame) => {
    const text = frame.subarray(6).map((byte, i) => byte ^ frame[2 + (i % 4)]);
    socket.write(Buffer.from([frame[0], text.length, ...text]));
    if (frame[0] === 0x88) socket.end();
  });
}).listen(8000, "localhost");
"""


@pytest.fixture
def port(workspace):
    url = link(workspace, port=8000)
    assert_refused(fetch(url), 502, "workspace_failed", "port 8000")
    workspace.exec(SERVER, language="javascript", background=True)
    wait_until(lambda: fetch(url).status == 200, "it listens")
    return url


@pytest.mark.conformance
def test_a_port_takes_any_request_and_streams_both_ways(port):
    body = os.urandom(5 << 20)
    for given in body, iter([body[:9], body[9:]]):
        assert json.loads(fetch(port + "a%20b?c=d", "PATCH", given).text) == {
            "method": "PATCH", "url": "/a%20b?c=d", "host": "localhost:8000",
            "sha256": hashlib.sha256(body).hexdigest()}
    assert fetch(port + "big").bytes == b"x" * (30 << 20)
    assert fetch(port + "big", "HEAD").status == 200
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(port + "events") as live:
        assert live.readline() == b"first\n"


def test_a_ports_redirects_cookies_and_absolute_paths_stay_under_its_link(port):
    prefix, moved = urlsplit(port).path, fetch(port + "moved")
    assert moved.getheader("Location") == prefix + "new"
    assert moved.getheader("Set-Cookie") == f"a=1; Path={prefix}"
    script = urljoin(port, "/app.js")
    assert fetch(script, Referer=port + "page").getheader("Location") == prefix + "app.js"
    assert fetch(script).status == 404


def test_a_port_takes_websockets(port):
    async def talk():
        async with websockets.connect(port.replace("http", "ws", 1) + "live") as socket:
            for text in "hello", "你好":
                await socket.send(text)
                assert await socket.recv() == text
        return socket.close_code

    assert asyncio.run(asyncio.wait_for(talk(), PATIENCE)) == 1000
