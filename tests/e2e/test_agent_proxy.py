"""FastGPT's sandbox proxy: tickets, keep-alives, terminals and previews."""

import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastgpt_app import (HOLDER, SECRET, Editor, FastGptApp, Terminal, browse, preview_port, sign)
from harness import PATIENCE, Daemon, assert_refused, sandlot, wait_until
from workspaces import DISK, Workspace

UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec_WebSocket_Version": "13",
           "Sec_WebSocket_Key": "MDEyMzQ1Njc4OWFiY2RlZg=="}


def endpoint(sandbox, port):
    """Like FastGPT, it runs a command before it answers."""
    if callable(sandbox):
        return sandbox(port)
    assert sandbox.sh("echo password") == "password"
    return f"https://sandlot.invalid/base/sandboxes/{sandbox.id}/proxy/{port}"


@pytest.fixture(scope="module")
def app():
    with FastGptApp(endpoint) as started:
        yield started


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, app):
    with Daemon(tmp_path_factory.mktemp("proxy"), workspaces_disk=DISK,
                agent_proxy_keepalive_seconds=0.1, **app.settings) as started:
        started.previews = preview_port(started)
        yield started


def knock(daemon, path, ticket):
    return browse(daemon.port, f"{path}?ticket={ticket}", **UPGRADE)


@pytest.mark.parametrize("settings, cause", [
    ({"app_url": "http://127.0.0.1:1"}, "agent_proxy.secret must be"),
    ({"app_url": "http://127.0.0.1:1", "secret": "hush" * 7 + "hus"}, "32 characters"),
    ({"app_url": "127.0.0.1:1", "secret": SECRET}, "agent_proxy.app_url must be"),
    ({"app_url": "http://127.0.0.1:1/?a", "secret": SECRET}, "agent_proxy.app_url must be"),
    ({"secret": SECRET}, "needs agent_proxy.app_url"),
])
def test_settings_that_cannot_work_are_refused(tmp_path, settings, cause):
    done = sandlot("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path,
                   **{f"agent_proxy_{name}": value for name, value in settings.items()})
    assert done.returncode != 0 and cause in done.stderr
    assert SECRET not in done.stderr and "hush" not in done.stderr


def test_without_an_app_the_routes_name_the_setting(start_daemon, app):
    daemon = start_daemon(workspaces_enabled="false")
    for response in (knock(daemon, "/fs", app.ticket(None)), knock(daemon, "/terminal", ""),
                     browse(preview_port(daemon), app.preview(None) + "/a")):
        assert_refused(response, 404, "not_found", "agent_proxy.app_url")


def test_a_bad_ticket_is_refused_without_asking_fastgpt(daemon, app):
    claims = HOLDER | {"channel": "fs", "permission": "write", "exp": time.time() + 60}
    asked = len(app.verified)
    for path, ticket, cause in [
        ("/fs", "", "missing"),
        ("/fs", "%ff%00", "malformed"),
        ("/fs", sign(claims, secret="x" * 32), "not signed"),
        ("/fs", sign(claims, algorithm="none"), "HS256"),
        ("/fs", app.ticket(None, exp=time.time() - 6), "expired"),
        ("/fs", app.ticket(None, "terminal"), "not for /fs"),
        ("/terminal", app.ticket(None), "not for /terminal"),
        ("/terminal", app.ticket(None, "terminal", "read"), "for writing"),
    ]:
        assert_refused(knock(daemon, path, ticket), 401, "unauthorized", cause)
    assert_refused(browse(daemon.port, f"/fs?ticket={app.ticket(None)}"), 400, "invalid_request",
                   "WebSocket")
    assert len(app.verified) == asked


def test_fastgpt_has_the_last_word_and_names_a_workspace_of_the_project(daemon, app, workspace):
    assert_refused(knock(daemon, "/fs", app.ticket(lambda _: None)), 403, "forbidden", "status 500")
    assert_refused(knock(daemon, "/fs", app.ticket(lambda _: "x" * 100_000)), 403, "forbidden",
                   "too large")
    assert_refused(knock(daemon, "/fs", app.ticket(lambda _: "http://other.invalid/proxy/1318")),
                   502, "workspace_failed", "provider")
    with Workspace(daemon.project()) as foreign:
        assert_refused(knock(daemon, "/fs", app.ticket(foreign)), 502, "workspace_failed",
                       "agent_proxy.project")
        assert browse(daemon.previews, app.preview(foreign) + "/").status == 502
    workspace.post("/stop")
    devbox = app.ticket(lambda port: f"http://devbox-{workspace.id[3:]}-{port}.box.invalid:8090")
    with Editor(daemon.previews, devbox) as editor:
        editor.call("mkdir", path="made")
    assert workspace.get("/stat", path="made")["type"] == "directory"
    assert browse(daemon.previews, "/health").text == "OK"
    log = daemon.log_path.read_text()
    assert SECRET not in log and not any(credential[-20:] in log for credential in app.granted)


def test_keep_alives_go_on_until_fastgpt_refuses_or_fails_three_times(daemon, app, workspace):
    for statuses, code in ([500, 500, 200, 500, 500, 403], 1008), ([200, 500, 502, 500], 1011):
        app.keepalives, app.keepalive_statuses = [], list(statuses)
        with Editor(daemon.port, app.ticket(workspace, chatId="")) as editor:
            assert editor.closing()[0] == code
        assert app.keepalives == [HOLDER | {"chatId": ""}] * len(statuses)


def test_a_terminal_takes_keys_and_sizes_and_ends_with_its_shell(daemon, app, workspace):
    workspace.sh("mkdir /work")
    workspace.ensure(environment={"FASTGPT_WORKDIR": "/work"})
    with Terminal(daemon.port, app.ticket(workspace, "terminal")) as terminal:
        terminal.send("echo $PWD $TERM $(stty size)\n")
        terminal.until("/work xterm-256color 24 80")
        terminal.send(struct.pack(">BIIHH", 0xFE, 300, 50, 0, 0))
        terminal.send([b"stty si", b"ze; stty raw -echo; echo go$?; head -c 4M | wc -c; exit\n"])
        assert b"50 300" in terminal.until("go0")
        for _ in range(4):
            terminal.send(b"\xfe" * (1 << 20))
        terminal.until(str(4 << 20))
        assert terminal.closing() == (1000, "")


@pytest.mark.parametrize("how", ["close", "vanish", "refuse"])
def test_the_end_of_its_socket_kills_a_shell(daemon, app, workspace, how):
    with Terminal(daemon.port, app.ticket(workspace, "terminal")) as terminal:
        terminal.send("sleep 8601\n")
        sleeper = workspace.sleeper(8601)
        if how == "vanish":
            terminal.vanish()
        if how == "refuse":
            terminal.send(b"x" * ((1 << 20) + 1))
            assert terminal.closing() == (1009, "a message may have 1048576 bytes")
    wait_until(lambda: not sleeper.alive and not daemon.find("bash", "-i"), "they are gone")


@pytest.mark.parametrize("method, path", [("POST", "/stop"), ("DELETE", "")])
def test_sockets_close_when_their_workspace_goes(daemon, app, workspace, method, path):
    with (Terminal(daemon.port, app.ticket(workspace, "terminal")) as terminal,
          Editor(daemon.port, app.ticket(workspace)) as editor):
        editor.send(editor.request("exec", command="sleep 8602"))
        workspace.sleeper(8602)
        assert workspace.call(method, path).status == 200
        for socket in terminal, editor:
            code, reason = socket.closing()
            assert code == 1011 and "workspace" in reason


def test_a_workspace_has_32_sockets_at_most(daemon, app, workspace):
    ticket = app.ticket(lambda port: f"http://a.invalid/sandboxes/{workspace.id}/proxy/{port}")
    editors = [Editor(daemon.port, ticket) for _ in range(32)]
    assert_refused(knock(daemon, "/fs", ticket), 429, "busy", "32 editors")
    for editor in editors:
        editor.__exit__()
    with Editor(daemon.port, ticket) as editor:
        assert editor.call("read_dir", path=".") == []


def test_a_preview_serves_the_whole_workspace_from_the_guests_origin(daemon, app, workspace):
    workspace.sh("""
        mkdir -p site bare odd/index.html; echo home >index.html; echo site >site/index.html
        printf 0123456789 >'site/表 #1.txt'; ln -s site inside
        ln -s /etc/passwd out; mkfifo pipe""")
    base = app.preview(workspace)
    text = f"{base}/site/%E8%A1%A8%20%231.txt"

    def get(path, *method, **headers):
        response = browse(daemon.previews, path, *method, **headers)
        assert [response.getheader(name) for name in (
            "Cache-Control", "Referrer-Policy", "X-Content-Type-Options")
        ] == ["private, no-store", "no-referrer", "nosniff"]
        return response

    whole = get(text + "?v=1")
    assert whole.text == "0123456789"
    assert whole.getheader("Content-Type") == "text/plain; charset=utf-8"
    assert get(text, "HEAD").getheader("Content-Length") == "10"
    assert get(text, If_None_Match=whole.getheader("ETag")).status == 304
    part = get(text, Range="bytes=-3")
    assert (part.status, part.text, part.getheader("Content-Range")) == (206, "789", "bytes 7-9/10")
    assert get(text, Range="bytes=10-").getheader("Content-Range") == "bytes */10"
    assert [get(base + path).text for path in ("/", "/site", "/site/", "/inside/index.html")
            ] == ["home\n", "site\n", "site\n", "site\n"]
    assert get(f"{base}/site").getheader("Content-Type") == "text/html; charset=utf-8"
    for status, paths in {
        404: ["missing", "bare", "odd", "index.html/below"],
        403: ["out", "pipe"],
        400: ["../x", "site/%2e%2e/index.html", "./index.html", "site//index.html", "/index.html",
              "a%5Cb", "a%00", "%ff", "a" * 5000],
    }.items():
        assert [get(f"{base}/{path}").status for path in paths] == [status] * len(paths)
    assert get(f"{base[:-24]}{'a' * 24}/").status == 403
    for malformed in base[:-1], base[:-24] + "A" * 24, base.replace("app-", "app%0D%0A-"):
        assert get(f"{malformed}/").status == 401
    assert browse(daemon.port, f"{base}/").status == 404


def test_a_session_is_looked_up_once_and_again_when_its_sandbox_is_replaced(daemon, app, workspace):
    def slowly(port):
        time.sleep(0.2)
        return endpoint(sandboxes[-1], port)

    base, asked = app.preview(slowly), len(app.verified)
    workspace.write("a", b"second")
    with Workspace(daemon) as first, ThreadPoolExecutor(20) as pool:
        sandboxes = [first]
        first.write("a", b"first")
        pages = pool.map(lambda _: browse(daemon.previews, f"{base}/a").text, range(60))
        assert list(pages) == ["first"] * 60 and len(app.verified) == asked + 1
    sandboxes.append(workspace)
    assert browse(daemon.previews, f"{base}/a").text == "second" and len(app.verified) == asked + 2


def test_sessions_that_fastgpt_is_slow_with_hold_up_nothing_else(daemon, app, workspace):
    workspace.write("a", b"known")
    known, released = app.preview(workspace), threading.Event()
    assert browse(daemon.previews, f"{known}/a").text == "known"
    with ThreadPoolExecutor(129) as pool:
        stuck = [pool.submit(browse, daemon.previews,
                             app.preview(lambda _: released.wait(PATIENCE) and None) + "/a")
                 for _ in range(129)]
        try:
            wait_until(lambda: any(request.done() for request in stuck), "one is refused")
            assert browse(daemon.previews, f"{known}/a").text == "known"
            with Editor(daemon.port, app.ticket(workspace)) as editor:
                assert editor.call("read_file", path="a")["content"] == "a25vd24="
        finally:
            released.set()
    assert sorted(request.result().status for request in stuck) == [403] * 128 + [429]


def test_other_settings_and_a_stop_while_fastgpt_is_silent(start_daemon, app):
    daemon = start_daemon(workspaces_disk=DISK, previews_share_api_origin="true",
                          agent_proxy_project="theirs", agent_proxy_cache_seconds=0,
                          agent_proxy_timeout_seconds=600, server_shutdown_seconds=0,
                          **app.settings)
    with Workspace(daemon.project("theirs")) as workspace:
        workspace.write("index.html", b"page")
        base = app.preview(workspace)
        page = browse(daemon.port, f"{base}/")
        assert page.text == "page" and "sandbox " in page.getheader("Content-Security-Policy")
        del app.granted[app.verified[-1]]
        assert browse(daemon.port, f"{base}/").status == 403
    released = threading.Event()
    ticket = app.ticket(lambda _: released.wait(PATIENCE) and None)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(knock, daemon, "/fs", ticket)
        wait_until(lambda: ticket in app.verified, "it has asked")
        daemon.stop()
        released.set()
    assert daemon.popen.returncode == 0 and waiting.result().status == 503
