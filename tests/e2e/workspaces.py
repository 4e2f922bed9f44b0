"""A workspace as a client sees it, and what it holds of the host."""

import contextlib
import http.client
import os
import textwrap
from pathlib import Path
from urllib.parse import quote, urlencode

from harness import Process, events, wait_until

OTHER_IMAGE = "a" * 16
ROOT_KEY = "test-root-key"
HAS_LOOP_DEVICES = os.access("/dev/loop-control", os.W_OK)
DISK = "image" if HAS_LOOP_DEVICES else "directory"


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
        return list(self.client.directory.glob(f"data/archives/{self.id}*"))

    def held(self):
        return held_by(self.id)


def consolidate(daemon, **members):
    return daemon.ok("POST", "/v1/admin/consolidate", members, Authorization=f"Bearer {ROOT_KEY}")


CUT_OFF = (ConnectionError, http.client.HTTPException)


def held_by(workspace_id):
    """Which kinds of thing it has on the host."""
    processes = [Process(int(name)) for name in os.listdir("/proc") if name.isdigit()]
    loops = []
    for path in Path("/sys/block").glob("loop*/loop/backing_file"):
        with contextlib.suppress(OSError):
            loops.append(path.read_text())
    found = {
        "processes": any(p.alive and workspace_id in p.read("cgroup") for p in processes),
        "mounts": any(workspace_id in p.read("mountinfo") for p in processes),
        "loop devices": any(workspace_id in path for path in loops),
        "cgroups": any(workspace_id in names for _, names, _ in os.walk("/sys/fs/cgroup")),
    }
    return {kind for kind, is_held in found.items() if is_held}
