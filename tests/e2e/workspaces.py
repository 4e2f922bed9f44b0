"""A workspace as a client sees it, and what it holds of the host."""

import contextlib
import http.client
import os
import textwrap
from pathlib import Path
from urllib.parse import quote, urlencode, urlsplit

from harness import PATIENCE, answer, events, processes, wait_until

OTHER_IMAGE = "a" * 16
ROOT_KEY = "test-root-key"
HAS_LOOP_DEVICES = os.access("/dev/loop-control", os.W_OK)
DISK = "image" if HAS_LOOP_DEVICES else "directory"
AWKWARD_FILES = r"""
    mkdir -p empty/deeper "$(printf 'd%.0s/' {1..300})" locked; chmod 1777 empty
    for name in ' a b ' $'new\nline' $'\xff\xfe' -rf 表😀 'a\b' é $'e\xcc\x81' manifest.json ._a \
        "$(printf 'n%.0s' {1..255})" locked/in; do echo "$name" >"./$name"; done
    head -c 3M /dev/urandom >big; ln big hard; chown 10001:33 big; chmod 6750 big
    ln -s /etc/passwd absolute; ln -s $'../\xff' dangling; ln -s loop loop; mkfifo pipe
    truncate -s 5G sparse; echo end >>sparse; truncate -s 1M hole; touch nothing; chmod 0 locked
    touch -h -d @1000000000.123456789 big absolute empty; touch -d @-5 nothing"""
SURVEY = r"""
    stat -c '%a %u' .; find . -mindepth 1 -printf '%p %y %m %U:%G %T@ %n %l\n' | sort | base64
    find . -type f -size -9M -print0 | sort -z | xargs -0 cat | md5sum
    stat -c %s sparse; tail -c 4 sparse; du -s --block-size=10M ."""


class Workspace:
    def __init__(self, client, app="app", user=None, **members):
        self.client = client
        self.identity = {"app": app, "user": user or os.urandom(6).hex()}
        self.identity |= {name: members[name] for name in ("chat", "scope") if name in members}
        self.record = self.ensure(**members)
        self.id = self.record["id"]
        self.url = f"/v1/workspaces/{self.id}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.call("DELETE", "")

    def ensure(self, **members):
        return self.client.ok("POST", "/v1/workspaces", self.identity | members)

    def call(self, method, path, body=None, **headers):
        return self.client.call(method, self.url + path, body, **headers)

    def get(self, path="", /, **query):
        return self.client.ok("GET", f"{self.url}{path}?{urlencode(query)}")

    def post(self, path, /, **members):
        return self.client.ok("POST", self.url + path, members)

    def exec(self, command, **members):
        return self.post("/exec", command=textwrap.dedent(command), **members)

    def start(self, command, **members):
        """Returns the connection, with the answer still to be read."""
        return self.client.send({"command": command, **members}, path=f"{self.url}/exec")

    def sh(self, command, **members):
        result = self.exec(command, **members)
        assert result["exit_code"] == 0, result["stdout"] + result["stderr"]
        return result["stdout"].rstrip("\n")

    def file(self, method, path, body=None, **query):
        return self.call(method, f"/files/{quote(path)}?{urlencode(query)}", body)

    def write(self, path, content, **query):
        response = self.file("PUT", path, content, **query)
        assert response.status == 200, response.text
        return response.json

    def read(self, path, **query):
        response = self.file("GET", path, **query)
        assert response.status == 200, response.text
        return response.bytes

    @contextlib.contextmanager
    def events(self, path, body=None):
        connection = self.client.send(body, "POST" if body else "GET", self.url + path)
        with contextlib.closing(connection), connection.getresponse() as response:
            assert response.status == 200, response.read()
            yield events(response)

    def wait_for(self, state):
        return wait_until(lambda: (now := self.get())["state"] == state and now, f"it is {state}")

    def sleeper(self, marker):
        return wait_until(lambda: self.client.find("sleep", str(marker)), "it sleeps")[0]

    def agent(self):
        (agent,) = [p for p in self.client.find("sandlot-agent") if self.id in p.read("cgroup")]
        return agent

    def disks(self):
        names = os.listdir(self.client.directory / "data/workspaces")
        return [name for name in names if name.startswith(self.id)]

    def archives(self):
        return [self.client.directory / "data/archives" / name
                for name in self.client.blobs("archives") if name.startswith(self.id)]

    def held(self):
        return held_by(self.id)


def fetch(url, method="GET", body=None, **headers):
    """With no key, and with the path just as it is given."""
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    connection = http.client.HTTPConnection(parts.netloc, timeout=PATIENCE)
    connection.request(method, url.split(parts.netloc, 1)[1], body,
                       {name.replace("_", "-"): value for name, value in headers.items()})
    return answer(connection)


def consolidate(daemon, **members):
    return daemon.ok("POST", "/v1/admin/consolidate", members, Authorization=f"Bearer {ROOT_KEY}")


CUT_OFF = (ConnectionError, http.client.HTTPException)


def held_by(workspace_id):
    """Which kinds of thing it has on the host."""
    loops = []
    for path in Path("/sys/block").glob("loop*/loop/backing_file"):
        with contextlib.suppress(OSError):
            loops.append(path.read_text())
    found = {
        "processes": any(p.alive and workspace_id in p.read("cgroup") for p in processes()),
        "mounts": any(workspace_id in p.read("mountinfo") for p in processes()),
        "loop devices": any(workspace_id in path for path in loops),
        "cgroups": any(workspace_id in names for _, names, _ in os.walk("/sys/fs/cgroup")),
    }
    return {kind for kind, is_held in found.items() if is_held}
