"""Stands in for the native shim, which needs a newer C library than Lambda's. The event comes on
stdin, and the result goes to its pipe as src/channel/job.h says."""

from __future__ import annotations

import binascii
import json
import os
import stat
import struct

RESULT_FD = 4
FILE, UNCHANGED_INPUT, FILE_TOO_LARGE, DIRECTORY, LINK, SPECIAL, EXIT = range(7)
CODE = f"{os.path.dirname(__file__)}/../../code.json"
MISSING_MODULE = b'"message": "ModuleNotFoundError: '
WHY_MISSING = (". On AWS Lambda, Python has only the standard library: no pandas, and none of the "
               "image's other packages")

_work = os.getcwdb()
_inputs: dict[bytes, tuple[int, int, int]] = {}
_most_file_bytes = 0


def read_job() -> str:
    global _most_file_bytes
    with open(0, "rb", closefd=False) as stdin, open(CODE, encoding="utf-8") as code:
        event = json.load(stdin)
        job = f'{event["job"][:-1]},"code":{code.read()}}}'
    _most_file_bytes = event["file_bytes"]
    for path, content in event["files"].items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "wb") as file:
            file.write(binascii.a2b_base64(content))
        # File times are coarse. Set back a little, this one is sure to change with any write.
        earlier = os.stat(path).st_mtime - 1
        os.utime(path, (earlier, earlier))
        _inputs[os.fsencode(path)] = _version(os.stat(path))
    return job


def has_work_files() -> bool:
    return os.access(_work, os.R_OK) and bool(os.listdir(_work))


def finish(result: bytes) -> None:
    if result.startswith(b'{"error"') and MISSING_MODULE in result[:100]:
        failure = json.loads(result)
        failure["error"]["message"] += WHY_MISSING
        result = json.dumps(failure).encode()
    _write(result)
    if result.startswith(b'{"outputs"'):
        _send_directory(b"")
    with open("/proc/self/status", "rb") as status:
        _write_frame(EXIT, b"", int(status.read().split(b"VmHWM:")[1].split()[0]))
    os._exit(0)


def _version(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def _write(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(RESULT_FD, rest):]


def _write_frame(kind: int, path: bytes, size: int) -> None:
    _write(struct.pack("<5sBHqQ", b"\0fram", kind, len(path), 0, size) + path)


def _kind(path: bytes, status: os.stat_result) -> int:
    if not stat.S_ISREG(status.st_mode):
        kinds = {stat.S_IFDIR: DIRECTORY, stat.S_IFLNK: LINK}
        return kinds.get(stat.S_IFMT(status.st_mode), SPECIAL)
    if _inputs.get(path) == _version(status):
        return UNCHANGED_INPUT
    return FILE_TOO_LARGE if status.st_size > _most_file_bytes else FILE


def _send_directory(prefix: bytes) -> None:
    directory = _work + b"/" + prefix
    for name in os.listdir(directory) if os.access(directory, os.R_OK | os.X_OK) else []:
        status = os.lstat(directory + name)
        kind = _kind(prefix + name, status)
        _write_frame(kind, prefix + name, status.st_size)
        if kind == DIRECTORY:
            _send_directory(prefix + name + b"/")
        elif kind == FILE:
            os.chmod(directory + name, 0o400)
            with open(directory + name, "rb") as file:
                _write(file.read(status.st_size))
