"""A real daemon on a loopback port, and a look at its processes from the host's side."""

import contextlib
import copy
import hashlib
import http.client
import json
import os
import re
import sqlite3
import subprocess
import textwrap
import time
from pathlib import Path
from urllib.parse import quote

import pytest

ROOT = Path(__file__).resolve().parents[2]
SANITIZER = os.environ.get("TEST_SANITIZER")  # Set by scripts/sanitize.
BUILD = ROOT / (f"build-{SANITIZER}" if SANITIZER else "build")
SANDLOT = str(BUILD / "sandlot")
# A sanitizer holds freed memory back and shadows the rest, so the daemon's size then says nothing.
MEMORY_IS_INFLATED = bool(SANITIZER)
KEY = "test-key"
BACKEND = os.environ.get("SANDLOT_BACKEND", "native")
REUSES = 8 if BACKEND == "native" else 1  # Runs that it takes to meet a slot again.
# Seconds. Only ever used up by a failure, or in part on an emulated CPU, which is given more.
PATIENCE = int(os.environ.get("TEST_PATIENCE", 240))


def skip_unless(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value


def cut_off(attempt, has_begun, seconds=0.3):
    """The result of `attempt(seconds)` with a timeout that is short, but lets the work begin."""
    while not has_begun(result := attempt(seconds)):
        assert (seconds := 2 * seconds) < PATIENCE / 4, result
    return result


def environment(**settings):
    """limits_memory_mib=64 becomes SANDLOT_LIMITS_MEMORY_MIB; None leaves a variable out."""
    inherited = {
        name: value for name, value in os.environ.items()
        if not name.startswith("SANDLOT_")
        or name.startswith(("SANDLOT_AWS_", "SANDLOT_BACKEND", "SANDLOT_DEVBOX_", "SANDLOT_IMAGE_",
                            "SANDLOT_OPENSANDBOX_", "SANDLOT_RUNS_"))
    }
    settings = {"config": os.devnull} | settings  # Not that of an installed package.
    ours = {f"SANDLOT_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
    return inherited | ours


def sandlot(*arguments, stdin="", **settings):
    return subprocess.run([SANDLOT, *map(str, arguments)], env=environment(**settings), input=stdin,
                          capture_output=True, text=True, timeout=PATIENCE)


def benchmark(part, *options):
    return subprocess.check_output(
        [ROOT / "build/benchmark", "--sandlot", SANDLOT, "--part", part, "--seconds", "0.1",
         "--scale", "0.01", "--image", sandlot("image", "build").stdout.strip(), *options],
        text=True, timeout=PATIENCE, env=environment(backend="native", runs_warm="python-data"))


def fields(**types):
    return [{"name": name, "type": type_name} for name, type_name in types.items()]


def outputs(reply):
    assert reply["status"] == "ok", reply
    return reply["outputs"]


def failure(reply, kind):
    assert reply["status"] == "error" and reply["error"]["kind"] == kind, reply
    return reply["error"]


def problems(reply, kind):
    return {field["name"]: field["message"] for field in failure(reply, kind)["fields"]}


def assert_refused(response, status, kind, cause):
    assert (response.status, response.json["error"]["kind"]) == (status, kind), response.text
    assert cause in response.json["error"]["message"]


class Process:
    def __init__(self, pid):
        self.pid = pid

    def read(self, name):
        try:
            return Path(f"/proc/{self.pid}/{name}").read_text(errors="replace")
        except OSError:
            return ""

    @property
    def status(self):
        lines = (line.split(":", 1) for line in self.read("status").splitlines())
        return {name: value.split() for name, value in lines}

    @property
    def arguments(self):
        return self.read("cmdline").split("\0")[:-1]

    @property
    def alive(self):
        return self.status.get("State", "Z")[0] not in "ZX"

    def descendants(self):
        """Each generation with its oldest first, also if pids have come round since this one."""
        children = {}
        for process in sorted(processes(), key=lambda process: process.pid < self.pid):
            if stat := process.read("stat"):
                children.setdefault(int(stat.rsplit(")", 1)[1].split()[1]), []).append(process)
        found = list(children.get(self.pid, []))
        for process in found:
            found += children.get(process.pid, [])
        return found


def processes():
    return [Process(int(name)) for name in os.listdir("/proc") if name.isdigit()]


def s3(target, *options):
    return subprocess.check_output([
        "curl", "-fsS", "--aws-sigv4", "aws:amz:us-east-1:s3", "-u", "test:testsecret", "-H",
        "x-amz-content-sha256: UNSIGNED-PAYLOAD", *options,
        f"{os.environ['AWS_ENDPOINT_URL']}/bucket/{target}"])


def shared_store(name):
    """Settings for a database and a place in the bucket of that name's own."""
    schema = "s" + hashlib.md5(str(name).encode()).hexdigest()
    subprocess.run(["psql", os.environ["TEST_POSTGRES"], "-qc",
                    f"CREATE SCHEMA IF NOT EXISTS {schema}"], check=True, capture_output=True)
    return {"database": f"{os.environ['TEST_POSTGRES']}?options=-csearch_path%3D{schema}",
            "blobs": f"s3://bucket/{schema}"}


class Daemon:
    host = "127.0.0.1"

    def __init__(self, directory, *arguments, under=(), variables={}, listen="127.0.0.1:0",
                 **settings):
        """`under` is a command that execs the daemon, such as one that enters a namespace."""
        self.directory = Path(directory)
        self.key = KEY
        settings = (shared_store(directory) if os.environ.get("TEST_SHARED") else {}) | settings
        self.store = {name: settings.get(name) for name in ("database", "blobs")}
        self.log_path = self.directory / "log"
        command = [SANDLOT, "serve", "--data-dir", f"{directory}/data"]
        command += ["--listen", listen] if listen else []
        cleared = {name: "" for name in os.environ
                   if name.lower().endswith("_proxy") and "--as" in arguments}
        with open(self.log_path, "w") as log, open(self.directory / "stdout", "w") as stdout:
            self.popen = subprocess.Popen(
                [*map(str, [*under, *command, *arguments])], stdout=stdout, stderr=log,
                env=environment(**{"api_key": KEY} | settings) | cleared | variables, cwd=directory)
        self.process = Process(self.popen.pid)
        try:
            wait_until(lambda: self.events("listening") or self.popen.poll() is not None,
                       f"it listens (its log is {self.log_path})")
            assert self.popen.poll() is None, self.log_path.read_text()
            self.port = int(self.events("listening")[0]["address"].rsplit(":", 1)[1])
        except BaseException:
            self.crash()  # Nobody else has it yet.
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self.popen.terminate()
        try:
            self.popen.wait(PATIENCE)
        finally:
            self.popen.kill()

    def crash(self):
        self.popen.kill()
        self.popen.wait(PATIENCE)

    def cli(self, *arguments, **options):
        done = sandlot(*arguments, "--data-dir", self.directory / "data", **self.store | options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def project(self, name=None):
        """The same daemon, seen with a new key of that project, or of a new one."""
        client = copy.copy(self)
        client.key = self.cli("key", "create", "--project", name or os.urandom(6).hex()).strip()
        return client

    def blobs(self, folder):
        """The names of those that are stored."""
        if not self.store["blobs"]:
            return [p.name for p in (self.directory / "data" / folder).iterdir() if p.is_file()]
        prefix = f"{self.store['blobs'].split('/')[-1]}%2F{folder}%2F"
        listing = s3(f"?delimiter=%2F&list-type=2&prefix={prefix}").decode()
        return re.findall("<Key>[^<]*/([^<]+)</Key>", listing)

    def query(self, sql):
        """The first row's first column, as text."""
        if self.store["database"]:
            return subprocess.check_output(["psql", self.store["database"], "-Atc", sql],
                                           text=True).strip()
        with contextlib.closing(sqlite3.connect(self.directory / "data/sandlot.db")) as database:
            with database:
                return str(database.execute(sql).fetchall()[0][0])

    def stored_bytes(self):
        """Without workspaces' disks, whose holes would be read as 10 GiB each."""
        data = self.directory / "data"
        return b"".join(path.read_bytes() for path in data.rglob("*")
                        if path.is_file() and not path.is_relative_to(data / "workspaces"))

    def call(self, method, path, body=None, **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return self.request(body, method, path, {"Authorization": f"Bearer {self.key}"} | named)

    def ok(self, *arguments, **headers):
        response = self.call(*arguments, **headers)
        assert response.status in (200, 202), response.text
        return response.json

    def upload(self, name, content):
        return self.ok("POST", f"/v1/files?name={quote(name)}", content)

    def download(self, reference):
        response = self.call("GET", reference["url"])
        assert response.status == 200, response.text
        return response.bytes

    def submit(self, code, **members):
        request = {"language": "python", "code": code, "async": True} | members
        response = self.call("POST", "/v1/runs", request)
        assert response.status == 202, response.text
        return f"/v1/runs/{response.json['id']}"

    def result(self, url):
        def finished():
            record = self.ok("GET", url)
            return record["status"] in ("ok", "error") and record

        return wait_until(finished, "the run has finished")

    def release(self, marker):
        """Ends a run's `sleep MARKER`, once it has begun."""
        os.kill(wait_until(lambda: self.find("sleep", str(marker)), "it sleeps")[0].pid, 15)

    def events(self, name, **members):
        lines = self.log_path.read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [e for e in entries if e["event"] == name and members.items() <= e.items()]

    def warm(self, runtime, language, hint):
        """Until its fork server is up, a job goes to the plain one."""
        self.run(language, hint)
        wait_until(lambda: self.events("fork_server_ready", runtime=runtime), f"{runtime} is up")

    def connect(self):
        return http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)

    def send(self, body, method="POST", path="/v1/runs", headers=None):
        """Returns the connection, with the answer still to be read."""
        connection = self.connect()
        if headers is None:
            headers = {"Authorization": f"Bearer {self.key}"}
        if isinstance(body, dict):
            body = json.dumps(body)
        connection.request(method, path, body, headers)
        return connection

    def request(self, *arguments, **options):
        return answer(self.send(*arguments, **options))

    def start(self, language, code, inputs=None, **members):
        code = textwrap.dedent(code).lstrip("\n")
        return self.send({"language": language, "code": code, "inputs": inputs, **members})

    def run(self, *arguments, **members):
        response = answer(self.start(*arguments, **members))
        assert response.status == 200, response.json
        return response.json

    def python(self, *arguments, **members):
        return self.run("python", *arguments, **members)

    def javascript(self, *arguments, **members):
        return self.run("javascript", *arguments, **members)

    def find(self, *arguments):
        """The live processes of this daemon, or of the rig, with exactly these arguments."""
        among = self.process.descendants() if BACKEND == "native" else processes()
        return [p for p in among if p.arguments == list(arguments)]

    def hold(self, marker, **members):
        """Starts a run that lasts until its `sleep MARKER` is killed; returns it and that sleep."""
        connection = self.start("python", sleeper(marker), timeout_seconds=120, **members)
        return connection, wait_until(lambda: self.find("sleep", str(marker)), "it sleeps")[0]


def sleeper(marker):
    return f"import os\ndef run():\n os.system('sleep {marker}')\n return {{'held': True}}"


def events(response):
    for line in response:
        if line.startswith(b"event: "):
            yield line[7:].strip().decode(), json.loads(next(response)[6:])


def answer(connection):
    response = connection.getresponse()
    response.bytes = response.read()
    is_json = response.getheader("Content-Type") == "application/json"
    response.text = response.bytes.decode(errors="strict" if is_json else "replace")
    response.json = json.loads(response.text) if is_json and response.text else None
    connection.close()
    return response
