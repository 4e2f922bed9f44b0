"""Both sides of a limit, on a daemon whose memory and time are capped."""

import contextlib
import functools
import http.client
import inspect
import os
import sqlite3
import time

import pytest

from harness import PATIENCE, Daemon, answer, wait_until
from workspaces import DISK

# A zip of 50 MiB, with its copies, takes about 400 MiB. A sanitizer holds freed memory back.
MEMORY_CAP_MIB = 4096 if os.environ.get("TEST_SANITIZER") else 512
TIME_CAP = PATIENCE / 4  # Seconds, for what takes one or two at most.
LEAN = {"runs_warm": "python", "runs_spares": 1, "workspaces_disk": DISK}
MIB = 1 << 20
CHANGED_BY_ANY_RUN = "runs", "usage_totals"


class Refused(Exception):
    """With all that the caller was told."""


def accepted(response):
    if response.status >= 400:
        raise Refused(f"{response.status} {response.text}")
    return response


def succeeded(reply):
    """A run's outputs."""
    if reply["status"] != "ok":
        raise Refused(f"{reply['error']['kind']}: {reply['error']['message']}")
    return reply["outputs"]


def nested(depth):
    """As JSON, which Python's own encoder cannot write so deep."""
    return "[" * depth + "]" * depth


class Capped(Daemon):
    """Its peak of memory is checked when it is left, and after each side of a limit."""

    time_cap = PATIENCE

    def connect(self):
        return http.client.HTTPConnection(self.host, self.port, timeout=self.time_cap)

    def assert_within_its_memory(self):
        assert int(self.process.status["VmHWM"][0]) >> 10 < MEMORY_CAP_MIB

    def __exit__(self, *_):
        try:
            self.assert_within_its_memory()
        finally:
            self.stop()


class Tried(Capped):
    """Raises `Refused` for any request that is."""

    time_cap = TIME_CAP

    def __init__(self, directory, **settings):
        super().__init__(directory, **LEAN | settings)

    def request(self, *arguments, **options):
        return accepted(super().request(*arguments, **options))

    def run(self, *arguments, **members):
        return accepted(answer(self.start(*arguments, **members))).json

    def holdings(self):
        """How many rows each table has, and the names of all that is stored beside them."""
        data = self.directory / "data"
        with contextlib.closing(sqlite3.connect(data / "sandlot.db", timeout=PATIENCE)) as database:
            tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            rows = {name: database.execute(f"SELECT count(*) FROM {name}").fetchone()
                    for name, in tables.fetchall() if name not in CHANGED_BY_ANY_RUN}
        return rows, set(data.glob("*/*"))

    def drafts(self):
        return list((self.directory / "data").glob("*/drafts/*"))


@contextlib.contextmanager
def within_caps(daemon):
    start = time.monotonic()
    yield
    assert time.monotonic() - start < TIME_CAP
    daemon.assert_within_its_memory()


def assert_edge(daemon, attempt, most, *words, beyond=None):
    """`attempt(most)` passes. The next value, or `beyond`, is refused in these words and leaves the
    store as it was."""
    with within_caps(daemon):
        attempt(most)
    before = daemon.holdings()
    with within_caps(daemon), pytest.raises(Refused) as refusal:
        attempt(most + 1 if beyond is None else beyond)
    assert all(word in str(refusal.value) for word in words), str(refusal.value)[:1000]
    assert daemon.holdings() == before
    wait_until(lambda: not daemon.drafts(), "no draft is left")


def edge(most, *words, **options):
    """Makes that a test, of a function that takes fixtures and the value `n`."""
    def decorate(attempt):
        own = [name for name in inspect.signature(attempt).parameters if name != "n"]

        @functools.wraps(attempt)
        def test(**fixtures):
            given = {name: fixtures[name] for name in own}
            assert_edge(fixtures["daemon"], lambda n: attempt(n=n, **given), most, *words,
                        **options)

        test.__signature__ = inspect.Signature([
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
            for name in sorted({"daemon", *own})])
        return test

    return decorate


def assert_range(daemon, attempt, least, most, *words):
    """Both of its ends are edges."""
    assert_edge(daemon, attempt, most, *words)
    assert_edge(daemon, attempt, least, *words, beyond=least - 1 if least % 1 == 0 else least / 2)
