"""What the soak tests share: their size, their seed, their clients and their figures."""

import contextlib
import copy
import http.client
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import PATIENCE

IS_LONG = bool(os.environ.get("TEST_SOAK"))
SEED = int(os.environ.get("TEST_SEED", 1))
DISKS = ["image", "directory"] if IS_LONG else ["image"]


def size(short, long):
    """`scripts/soak` sets TEST_SOAK to the share of the long size that it wants."""
    return max(short, round(long * float(os.environ["TEST_SOAK"]))) if IS_LONG else short


def report(**figures):
    print("", *(f"{name.replace('_', ' ')}: {value}" for name, value in figures.items()), sep="\n")


class KeptConnection(http.client.HTTPConnection):
    """Outlives the harness's `close` after each answer."""

    def close(self):
        pass

    def end(self):
        super().close()


@contextlib.contextmanager
def kept_alive(client):
    """The same client, with all its requests on one connection."""
    connection = KeptConnection(client.host, client.port, timeout=PATIENCE)
    kept = copy.copy(client)
    kept.connect = lambda: connection
    try:
        yield kept
    finally:
        connection.end()


@contextlib.contextmanager
def going_on(*steps):
    """Repeats each step in a thread, with a generator of its own. One that fails stops them all."""
    stop = threading.Event()

    def repeat(number, step):
        draw = random.Random(f"{SEED} {number}")
        try:
            while not stop.is_set():
                step(draw)
        finally:
            stop.set()

    with ThreadPoolExecutor(len(steps)) as pool:
        threads = [pool.submit(repeat, *numbered) for numbered in enumerate(steps)]
        try:
            yield stop
        finally:
            stop.set()
            for thread in threads:
                thread.result()
