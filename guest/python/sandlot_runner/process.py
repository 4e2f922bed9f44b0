"""The life of the process: preload, fork, read a job, write its result, leave."""

import gc
import io
import json
import os
import sys

from . import heap, job, places, preload, shim

RESULT_FD = 4
BUFFERING = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)

REHEARSAL = json.dumps(
    {
        "convention": "typed_run",
        "code": """
def run(inputs: Inputs) -> Outputs:
    return {"total": sum(row["price"] * 2 for row in inputs.rows), "count": len(inputs.rows)}
""",
        "max_depth": 8,
        "input_types": {"rows": "array"},
        "output_types": {"total": "number", "count": "integer"},
        "inputs": {"rows": [{"price": 1.5, "name": "a"}]},
    }
)


def main(runtime: str) -> None:
    sys.argv = [places.source()]
    sys.path = ["/sandbox/work", *sys.path[1:], "/sandbox/code", sys.path[0]]
    sys.dont_write_bytecode = True
    sys.set_int_max_str_digits(0)
    del os.environ["GLIBC_TUNABLES"]
    preload.watch_for_matplotlib()
    if runtime.endswith("-cold"):
        places.settle()
    else:
        _become_fork_server(runtime)

    worker = os.getpid()
    os.set_inheritable(RESULT_FD, False)
    result = job.perform(shim.read_job())
    # Code that forks and lets the child return must not yield two results.
    if os.getpid() == worker:
        _flush()
        shim.finish(result)
    os._exit(0)


def _become_fork_server(runtime: str) -> None:
    """Returns in each new sandbox."""
    del os.environ["LD_PRELOAD"]
    preload.load(runtime)
    job.load_conventions()
    for _ in range(10):  # Until the interpreter has specialised our bytecode.
        _rehearse()
    heap.freeze()

    has_time = shim.fork_sandboxes()
    places.settle()
    preload.reseed()
    if has_time:
        _rehearse()
    shim.await_job()


def _rehearse() -> None:
    """Touches the pages that a job will, before anyone is waiting for it."""
    job.perform(REHEARSAL)
    preload.rehearse()


def _flush() -> None:
    """Does for files that the code left open what the interpreter's exit would."""
    # Our console is unbuffered, but code often wraps it to set an encoding.
    streams: list[object] = [sys.stdout, sys.stderr]
    if shim.has_work_files():
        streams += [item for item in gc.get_objects() if type(item) in BUFFERING]
    for stream in streams:
        try:
            stream.flush()  # type: ignore[attr-defined]
        except (AttributeError, OSError, ValueError):
            pass
