"""A relay on a loopback port, in front of a server of the test's own. It can be shut, or fail."""

import contextlib
import select
import socket
import ssl
import threading
import time


def to_port(port, host="127.0.0.1"):
    return lambda: socket.create_connection((host, port))


def canned(status, body="", *headers):
    lines = [f"HTTP/1.1 {status} Canned", f"Content-Length: {len(body)}", "Connection: close",
             *headers, "", body]
    return "\r\n".join(lines).encode()


class Gate:
    def __init__(self, connect, tls=None, address=("127.0.0.1", 0)):
        self.connect, self.tls = connect, tls
        self.is_open, self.is_stalled = True, False
        self.heads = []  # The first piece of each HTTP request.
        self.faults = []  # Pairs, each used once: some bytes of such a piece, and the answer.
        self.change = None  # Is given each piece that the server sends.
        self.listener = socket.create_server(address)
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.is_open = False
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                accepted = self.listener.accept()
                threading.Thread(target=self.relay, args=accepted, daemon=True).start()

    def fault_for(self, data):
        if b" HTTP/1.1\r\n" not in data[:2000]:
            return None
        self.heads.append(data[:5000])
        for fault in self.faults:
            if fault[0] in data:
                self.faults.remove(fault)
                return fault[1]

    def relay(self, plain, _):
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError), plain, self.connect() as far, \
                self.tls.wrap_socket(plain, True) if self.tls else plain as near:
            peers = {near: far, far: near}
            while self.is_open:
                for side in select.select(list(peers), [], [], 0.05)[0]:
                    while self.is_stalled:
                        time.sleep(0.02)
                    side.setblocking(False)  # TLS may have had only a message of its own.
                    try:
                        data = side.recv(65536)
                    except ssl.SSLWantReadError:
                        continue
                    finally:
                        side.setblocking(True)
                    if not data or not self.is_open:
                        return
                    if side is near and (answer := self.fault_for(data)) is not None:
                        return near.sendall(answer)
                    peers[side].sendall(self.change(data) if side is far and self.change else data)
