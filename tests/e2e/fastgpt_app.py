"""FastGPT as its sandbox proxy meets it: the app's two callbacks, and its user's browser."""

import asyncio
import base64
import hmac
import http.client
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import websockets

from harness import PATIENCE, answer

SECRET = "the-secret-that-fastgpt-and-its-proxy-share"
HOLDER = {"sourceType": "app", "sourceId": "a1", "userId": "u1", "chatId": "c1", "teamId": "t1"}


def sign(claims, secret=SECRET, algorithm="HS256"):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    header = {"alg": algorithm, "typ": "JWT"}
    covered = ".".join(encode(json.dumps(part).encode()) for part in (header, claims))
    return f"{covered}.{encode(hmac.digest(secret.encode(), covered.encode(), 'sha256'))}"


class Callbacks(BaseHTTPRequestHandler):
    def do_GET(self):
        app, url = self.server.app, urlsplit(self.path)
        assert url.path == "/api/core/ai/sandbox/verifyTicket"
        session = self.headers["X-Sandbox-Preview-Session"]
        credential = session or parse_qs(url.query)["ticket"][0]
        app.verified.append(credential)
        if self.headers["X-Proxy-Token"] != SECRET or credential not in app.granted:
            return self.reply(500, None)
        sandbox_url = app.resolve(app.granted[credential], 1319 if session else 1318)
        self.reply(200 if sandbox_url else 500, {
            "sandbox_url": sandbox_url, "agent_token": "unused",
            "ws_limits": {"max_message_bytes": app.max_message_bytes, "max_frame_bytes": 16 << 20}})

    def do_POST(self):
        app = self.server.app
        assert self.path == "/api/core/ai/sandbox/keepalive"
        assert self.headers["X-Proxy-Token"] == SECRET
        app.keepalives.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.reply(app.keepalive_statuses.pop(0) if app.keepalive_statuses else 200, None)

    def reply(self, status, data):
        body = json.dumps({"code": status, "statusText": "", "message": "", "data": data}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def endpoint_by_path(sandbox, port):
    return f"http://a.invalid/sandboxes/{sandbox.id}/proxy/{port}"


class FastGptApp:
    """`resolve(sandbox, port)` gives the endpoint of the sandbox that a ticket or a session was
    made for, or None to refuse. It runs while the daemon waits, and may call the daemon."""

    def __init__(self, resolve=endpoint_by_path):
        self.resolve = resolve
        self.max_message_bytes = 64 << 20
        self.keepalive_statuses = []  # For the next ones; after those, 200.
        self.granted = {}  # Sandboxes, by ticket or session.
        self.verified = []
        self.keepalives = []
        self.server = Server(("127.0.0.1", 0), Callbacks)
        self.server.app = self
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        self.settings = {"agent_proxy_app_url": f"http://127.0.0.1:{self.server.server_port}",
                         "agent_proxy_secret": SECRET}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def ticket(self, sandbox, channel="fs", permission="write", **claims):
        usual = HOLDER | {"exp": int(time.time()) + 60, "jti": os.urandom(4).hex()}
        ticket = sign(usual | {"channel": channel, "permission": permission} | claims)
        self.granted[ticket] = sandbox
        return ticket

    def preview(self, sandbox, sandbox_id="app-0123456789abcdef"):
        """The path of a new session, without a final slash."""
        session = "s" + os.urandom(12).hex()[1:]
        self.granted[f"{sandbox_id}:{session}"] = sandbox
        return f"/preview/{sandbox_id}/{session}"


def preview_port(daemon):
    return int(daemon.events("listening")[0]["previews"].rsplit(":", 1)[1])


def browse(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
    connection.request(method, path, None, {k.replace("_", "-"): v for k, v in headers.items()})
    return answer(connection)


class Socket:
    """A WebSocket that is read and written only while a test waits for it."""

    def __init__(self, port, channel, ticket):
        async def connect():
            return await websockets.connect(f"ws://127.0.0.1:{port}/{channel}?ticket={ticket}",
                                            max_size=None, ping_interval=None, open_timeout=None)

        self.loop = asyncio.new_event_loop()
        self.socket = self.wait(connect())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait(self.socket.close())
        self.loop.close()

    def wait(self, work):
        return self.loop.run_until_complete(asyncio.wait_for(work, PATIENCE / 4))

    def send(self, message):
        self.wait(self.socket.send(message))

    def receive(self):
        return self.wait(self.socket.recv())

    def vanish(self):
        self.socket.transport.abort()
        self.wait(self.socket.wait_closed())

    def closing(self):
        """Reads to the end, and gives the daemon's code and reason."""
        try:
            while True:
                self.receive()
        except websockets.ConnectionClosed as closed:
            return closed.rcvd.code, closed.rcvd.reason


class Editor(Socket):
    def __init__(self, port, ticket):
        super().__init__(port, "fs", ticket)
        self.last_id = 0
        self.notices = []

    def request(self, method, **params):
        self.last_id += 1
        return json.dumps(
            {"jsonrpc": "2.0", "id": self.last_id, "method": f"fs/{method}", "params": params})

    def reply(self):
        while "id" not in (message := json.loads(self.receive())):
            self.notices.append(message)
        return message

    def ask(self, method, **params):
        self.send(self.request(method, **params))
        reply = self.reply()
        assert (reply["jsonrpc"], reply["id"]) == ("2.0", self.last_id)
        return reply

    def call(self, method, **params):
        reply = self.ask(method, **params)
        assert "error" not in reply, reply["error"]
        return reply["result"]

    def notice(self):
        message = self.notices.pop(0) if self.notices else json.loads(self.receive())
        assert message["method"] == "fs/did_change"
        return message["params"]


class Terminal(Socket):
    def __init__(self, port, ticket):
        super().__init__(port, "terminal", ticket)

    def until(self, text):
        seen = b""
        while text.encode() not in seen:
            seen += self.receive()
        return seen
