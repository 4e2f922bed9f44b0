import pytest

from harness import answer, assert_refused, outputs, wait_until
from small_disk import small_disk_at

WRITE = "def run():\n open('out', 'wb').write(bytes(1 << 20))\n return {}"


@pytest.fixture
def small_disk(tmp_path):
    with small_disk_at(tmp_path / "data", 16) as disk:
        yield disk


def test_a_full_disk_is_named_loses_nothing_and_passes(start_daemon, small_disk):
    daemon = start_daemon(under=small_disk.under)
    kept, spare = daemon.upload("kept", b"x" * 100_000), daemon.upload("spare", bytes(1 << 20))
    daemon.ok("PUT", "/v1/executions/e/variables/a", {"n": 1})
    small_disk.fill()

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

    small_disk.fill()
    daemon.crash()
    daemon = start_daemon(under=small_disk.under)
    assert daemon.download(kept) == b"x" * 100_000
    assert daemon.ok("GET", "/v1/executions/e")["variables"] == {"a": {"n": 1}}
    small_disk.free()
    assert len(daemon.python(WRITE)["files"]) == 1
    assert list((small_disk.path / "files/drafts").iterdir()) == []
