"""An HTTP proxy between two loopback ports that fails on request, as a network or a service does.

Heads and bodies pass byte for byte, so signatures hold.
"""

import contextlib
import dataclasses
import json
import socket
import threading
import time
from http import HTTPStatus
from typing import Callable
from urllib.parse import urlsplit

PIECE = 1 << 16
KEPT_OF_A_BODY = 1 << 20


class Message:
    """A head as it came. `headers` has the names in lower case, and `body` no chunk framing."""

    def __init__(self, stream):
        self.head = b""
        while not self.head.endswith(b"\r\n\r\n"):
            if not (line := stream.readline()):
                raise ConnectionError("closed")
            self.head += line
        first, *lines = self.head.decode("latin-1").split("\r\n")[:-2]
        self.words = first.split(" ", 2)
        pairs = (line.split(":", 1) for line in lines)
        self.headers = {name.lower(): value.strip() for name, value in pairs}
        self.body = b""

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def chunked(self):
        return "chunked" in self.headers.get("transfer-encoding", "")

    def pieces(self, stream, keep=KEPT_OF_A_BODY):
        """The body as it is on the wire."""
        def exactly(size):
            while size:
                if not (piece := stream.read1(min(size, PIECE))):
                    raise ConnectionError("cut short")
                size -= len(piece)
                if len(self.body) < keep:
                    self.body += piece
                yield piece

        if not self.chunked:
            yield from exactly(int(self.headers.get("content-length", 0)))
            return
        while line := stream.readline():
            yield line
            yield from exactly(size := int(line.split(b";")[0], 16))
            yield stream.readline()
            if size == 0:
                return
        raise ConnectionError("cut short")


class Request(Message):
    """`body` has the first MiB. `status` is the server's, if it has answered."""

    def __init__(self, stream):
        super().__init__(stream)
        self.method, self.target = self.words[:2]
        self.path = urlsplit(self.target).path
        self.time = time.monotonic()
        self.fault = self.status = None


class Reply(Message):
    def __init__(self, stream):
        super().__init__(stream)
        self.status = int(self.words[1])


def whole_reply(status, body, headers):
    if not isinstance(body, bytes):
        body, headers = json.dumps(body).encode(), {"content-type": "application/json"} | headers
    framing = ("content-length", "transfer-encoding")
    lines = [f"{name}: {value}" for name, value in headers.items() if name.lower() not in framing]
    phrase = HTTPStatus(status).phrase if status in set(HTTPStatus) else "Unknown"
    head = [f"HTTP/1.1 {status} {phrase}", *lines, f"content-length: {len(body)}", "", ""]
    return "\r\n".join(head).encode("latin-1") + body


@dataclasses.dataclass
class Fault:
    kind: str
    when: Callable[[Request], bool]
    times: float
    detail: object = None
    hits: int = 0


class FaultyProxy:
    """Each fault strikes the next `times` requests for which `when(request)` holds, and counts
    them in `hits`. The first that was added wins. `times` may be `math.inf`, until `heal`."""

    def __init__(self, port):
        self.target_port = port  # May be changed, for a server that has started again.
        self.requests = []
        self._faults = []
        self._sockets = set()
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=128)
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def slow(self, when, seconds, times=1):
        """Forwards the request after a wait."""
        return self._add("slow", when, times, seconds)

    def refuse(self, when, status, body=b"refused", headers={}, times=1):
        """Answers in the server's place. A body that is not bytes is sent as JSON."""
        return self._add("refuse", when, times, whole_reply(status, body, headers))

    def drop(self, when, times=1):
        """Closes the connection. The server hears nothing."""
        return self._add("drop", when, times)

    def lose_reply(self, when, times=1):
        """Closes the connection once the server has done the work and answered."""
        return self._add("lose_reply", when, times)

    def heal(self):
        with self._lock:
            self._faults.clear()

    def cut(self):
        """Breaks every open connection, upgraded ones too."""
        with self._lock:
            for each in self._sockets:
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def seen(self, when):
        return [request for request in list(self.requests) if when(request)]

    def rewrites(self, request):
        """For a subclass: whether the reply is held back whole, and given to `rewrite`."""
        return False

    def rewrite(self, request, reply):
        """May change the reply's `status`, `headers` and `body` (bytes, or else JSON)."""

    def _add(self, *fields):
        with self._lock:
            self._faults.append(fault := Fault(*fields))
        return fault

    def _fault_for(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                if fault.hits < fault.times and fault.when(request):
                    fault.hits += 1
                    request.fault = fault.kind
                    return fault

    def _accept(self):
        with contextlib.suppress(OSError):
            while client := self._listener.accept()[0]:
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    @contextlib.contextmanager
    def _opened(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, connection.makefile("rb") as stream:
            with self._lock:
                self._sockets.add(connection)
            try:
                yield connection, stream
            finally:
                with self._lock:
                    self._sockets.discard(connection)

    def _serve(self, client):
        with contextlib.suppress(OSError), self._opened(client) as near:
            while self._exchange(*near):
                pass

    def _exchange(self, client, from_client):
        """One request. Returns whether the client's connection can take another."""
        request = Request(from_client)
        if request.headers.get("expect", "").lower() == "100-continue":
            client.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        # A predicate sees the start of the body, and all of a small one.
        body, ahead = request.pieces(from_client), []
        while len(request.body) < KEPT_OF_A_BODY and (piece := next(body, None)) is not None:
            ahead.append(piece)
        fault = self._fault_for(request)
        if request.fault == "drop":
            return False
        if request.fault == "refuse":
            for _ in body:
                pass
            client.sendall(fault.detail)
            return True
        if request.fault == "slow":
            time.sleep(fault.detail)
        address = "127.0.0.1", self.target_port
        with self._opened(socket.create_connection(address)) as (server, from_server):
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):  # An early answer.
                server.sendall(request.head + b"".join(ahead))
                for piece in body:
                    server.sendall(piece)
            while (reply := Reply(from_server)).status == 100:
                pass
            request.status = reply.status
            if reply.status == 101 and request.fault != "lose_reply":
                client.sendall(reply.head)
                return self._join(client, from_client, server, from_server)
            return self._answer(request, reply, from_server, client)

    def _answer(self, request, reply, from_server, client):
        empty = request.method == "HEAD" or reply.status in (101, 204, 304)
        framed = empty or reply.chunked or "content-length" in reply.headers
        held = request.fault == "lose_reply" or self.rewrites(request)
        pieces = [] if empty else reply.pieces(from_server, keep=float("inf") if held else 0)
        if not held:
            client.sendall(reply.head)
            for piece in pieces if framed else iter(lambda: from_server.read1(PIECE), b""):
                client.sendall(piece)
            return framed and reply.headers.get("connection", "").lower() != "close"
        for _ in pieces:
            pass
        if request.fault == "lose_reply":
            return False
        if not framed:
            reply.body = from_server.read()
        self.rewrite(request, reply)
        client.sendall(whole_reply(reply.status, reply.body, reply.headers))
        return reply.headers.get("connection", "").lower() != "close"

    @staticmethod
    def _join(client, from_client, server, from_server):
        def carry(stream, to):
            with contextlib.suppress(OSError):
                while piece := stream.read1(PIECE):
                    to.sendall(piece)
            for each in client, server:
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

        back = threading.Thread(target=carry, args=[from_server, client], daemon=True)
        back.start()
        carry(from_client, server)
        back.join()
        return False
