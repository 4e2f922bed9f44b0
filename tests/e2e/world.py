"""A network namespace of a test's own, whose only hosts are those below."""

import contextlib
import ctypes
import hashlib
import http.server
import json
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

from cluster import NODE
from gate import Gate, to_port
from harness import BACKEND, Daemon

CLONE_NEWNET = 0x40000000
# The first two count as public. Here they exist only on the namespace's loopback.
HOSTS = """
11.0.0.1 site.test api.site.test blocked.test mixed.test
11.0.0.2 other.test
10.0.0.1 intranet.test mixed.test
127.0.0.1 localhost
"""


class Site(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def do_GET(self):
        address = self.connection.getsockname()[0].removeprefix("::ffff:")
        self.server.seen.append((address, self.requestline, self.headers))
        body = json.dumps({"at": address, "host": self.headers["Host"], "path": self.path,
                           "md5": hashlib.md5(self.read_body()).hexdigest()}).encode()
        _, action, argument = (self.path + "/").split("/", 2)
        if action == "bytes":
            body = bytes(int(argument[:-1]))
        if action == "wait":
            time.sleep(float(argument[:-1]))
        self.send_response({"to": 302, "missing": 404}.get(action, 200))
        self.send_header("Set-Cookie", "a=1")
        self.send_header("Location", unquote(argument[:-1]))
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = False  # As a server that ignores "Connection: close" would.

    do_POST = do_GET

    def log_message(self, *_):
        pass


class OperatorsProxy(Site):
    """Takes every name for site.test."""

    def do_CONNECT(self):
        self.server.seen.append(("proxy", self.requestline, self.headers))
        self.send_response(403 if self.path.startswith("other") else 200)
        self.end_headers()
        self.wfile.flush()
        if self.path.startswith("other"):
            return
        self.close_connection = True
        join(self.connection, 443)


class SocksProxy(socketserver.StreamRequestHandler):
    """Wants the password "p@ss", and also takes every name for site.test."""

    def handle(self):
        read, write = self.rfile.read, self.wfile.write
        assert 2 in read(read(2)[1])
        write(b"\5\2")
        user, password = read(read(2)[1]), read(read(1)[0])
        write(b"\1\0" if password == b"p@ss" else b"\1\1")
        assert read(4) == b"\5\1\0\3"
        host, port = read(read(1)[0]).decode(), int.from_bytes(read(2), "big")
        self.server.seen.append(("socks", f"{user.decode()}@{host}:{port}", {}))
        write(b"\5\0\0\3\5proxy\0\0")
        join(self.connection, port)


def join(near, port):
    with socket.create_connection(("11.0.0.1", port)) as far:
        peers = {far: near, near: far}
        while data := (ready := select.select(list(peers), [], [])[0][0]).recv(65536):
            peers[ready].sendall(data)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass


@contextlib.contextmanager
def own_network():
    """Holds for this thread, and for the threads and processes that it starts."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as home, ThreadPoolExecutor(1) as at_home:
        at_home.submit(int).result()  # Its thread starts now, and so stays behind.
        assert libc.unshare(CLONE_NEWNET) == 0
        try:
            addresses = [f"address add {address} dev lo"
                         for address in ("11.0.0.1", "11.0.0.2", "10.0.0.1", NODE)]
            subprocess.run(["ip", "-batch", "-"], input="\n".join(["link set lo up", *addresses]),
                           text=True, check=True)
            with contextlib.ExitStack() as stack:
                if BACKEND == "kubernetes":
                    stack.enter_context(Gate(
                        lambda: at_home.submit(to_port(6443, NODE)).result(),
                        address=(NODE, 6443)))
                yield
        finally:
            assert libc.setns(home.fileno(), CLONE_NEWNET) == 0


class World:
    def __init__(self, directory, stack):
        self.directory, self.stack, self.seen = directory, stack, []
        (directory / "hosts").write_text(HOSTS)
        self.certificate, key = directory / "certificate.pem", directory / "key.pem"
        names = ",".join(f"DNS:{name}.test" for name in ("site", "other", "intranet", "unknown"))
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
             "-addext", f"subjectAltName={names},IP:11.0.0.1", "-keyout", key,
             "-out", self.certificate], check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, key)
        for port, handler in (80, Site), (443, Site), (8080, OperatorsProxy), (1080, SocksProxy):
            server = stack.enter_context(Server(("0.0.0.0", port), handler))
            server.seen = self.seen
            if port == 443:
                server.socket = context.wrap_socket(server.socket, True, False)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)

    def daemon(self, name, *arguments, **settings):
        (self.directory / name).mkdir()
        under = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"',
                 self.directory / "hosts"]
        settings = {"network_enabled": "true", "network_ca_file": self.certificate} | settings
        return self.stack.enter_context(
            Daemon(self.directory / name, *arguments, under=under, **settings))
