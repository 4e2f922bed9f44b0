import os
import subprocess
from pathlib import Path

import pytest

from harness import answer, assert_refused, outputs, skip_unless, wait_until

WRITE = "def run():\n open('out', 'wb').write(bytes(1 << 20))\n return {}"


@pytest.fixture
def small_disk(tmp_path):
    """Puts the data directory on 16 MiB, in a mount namespace that outlives any one daemon."""
    skip_unless(os.geteuid() == 0, "mounting a small disk needs root")
    (tmp_path / "data").mkdir()
    script = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo && exec cat'
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script, tmp_path / "data"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield ["nsenter", "--mount", "--target", holder.pid], Path(
            f"/proc/{holder.pid}/root{tmp_path}/data")


def fill(directory):
    with pytest.raises(OSError, match="No space"), open(directory / "filler", "ab", 0) as filler:
        for _ in range(17 << 8):
            filler.write(bytes(4096))


def test_a_full_disk_is_named_loses_nothing_and_passes(start_daemon, small_disk):
    under, data = small_disk
    daemon = start_daemon(under=under)
    kept, spare = daemon.upload("kept", b"x" * 100_000), daemon.upload("spare", bytes(1 << 20))
    daemon.ok("PUT", "/v1/executions/e/variables/a", {"n": 1})
    fill(data)

    large = {"text": "x" * 60_000}
    for response in [
        daemon.call("POST", "/v1/files?name=a", bytes(1 << 20)),
        daemon.call("PUT", "/v1/executions/e/variables/a", large),
        daemon.call("PUT", "/v1/secrets/A", {"value": large["text"]}),
        answer(daemon.start("python", WRITE)),
        answer(daemon.start("python", "def run(i): return vars(i)", large, execution_id="e",
                            node_id="b")),
        answer(daemon.start("python", WRITE, **{"async": True})),
    ]:
        assert_refused(response, 507, "storage_full", "server.data_dir")
    meanwhile = daemon.python("def run(): return {'n': 2}")
    assert outputs(daemon.ok("GET", f"/v1/runs/{meanwhile['id']}")) == {"n": 2}
    assert daemon.download(kept) == b"x" * 100_000
    wait_until(lambda: daemon.events("history_delayed"), "the operator has been told")

    daemon.ok("DELETE", spare["url"])
    assert daemon.download(daemon.upload("after", b"y")) == b"y"
    assert daemon.ok("GET", "/v1/runs?status=ok")["runs"][0]["id"] == meanwhile["id"]

    fill(data)
    daemon.crash()
    daemon = start_daemon(under=under)
    assert daemon.download(kept) == b"x" * 100_000
    assert daemon.ok("GET", "/v1/executions/e")["variables"] == {"a": {"n": 1}}
    (data / "filler").unlink()
    assert len(daemon.python(WRITE)["files"]) == 1
    assert list((data / "files/drafts").iterdir()) == []
