"""Each limit stops a run that passes it, names itself, and lets one that stays below it through."""

import pytest

from harness import BACKEND, REUSES, answer, failure, outputs
from limits import Capped


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    with Capped(tmp_path_factory.mktemp("strict"), limits_memory_mib=96, limits_disk_mib=8,
                limits_processes=16, limits_cpu_cores=0.5, limits_result_mib=1,
                limits_nesting_depth=10, limits_timeout_seconds=120) as started:
        yield started


def assert_names(reply, kind, *words):
    message = failure(reply, kind)["message"]
    assert all(word in message for word in words), message


@pytest.mark.conformance
@pytest.mark.jail
def test_wall_time(daemon):
    code = "import signal, time\nsignal.signal(15, signal.SIG_IGN)\n" \
           "def run(i):\n time.sleep(i.seconds)\n return {}"
    assert outputs(daemon.python(code, {"seconds": 0.1}, timeout_seconds=60)) == {}
    reply = daemon.python(code, {"seconds": 600}, timeout_seconds=0.5)
    assert_names(reply, "timeout", "0.5 s", "timeout_seconds")
    assert reply["usage"]["wall_ms"] >= 500 and reply["usage"]["peak_memory_bytes"] > 0


@pytest.mark.conformance
@pytest.mark.jail
def test_memory(strict):
    code = "def run(i):\n print('start')\n return {'size': len(b'x' * (i.mib << 20))}"
    reply = strict.python(code, {"mib": 200})
    assert_names(reply, "memory", "96 MiB", "limits.memory_mib")
    assert reply["stdout"] == "start\n"
    for _ in range(REUSES):  # Enough to meet that slot again, with its counters and its peak.
        reply = strict.python(code, {"mib": 30})
        assert outputs(reply) == {"size": 30 << 20}
        assert 30 << 20 < reply["usage"]["peak_memory_bytes"] < 70 << 20


@pytest.mark.conformance
@pytest.mark.jail
@pytest.mark.parametrize("language, code", [
    ("python", "import os, time\nos.system('dd bs=200M count=1 </dev/zero >/dev/null')\n"
               "time.sleep(600)"),
    ("python", "import mmap\nm = mmap.mmap(-1, 200 << 20)\nwhile True: m.write(b'x' * 65536)"),
    ("python", "bytearray(1 << 60)"),
    ("javascript", "Buffer.alloc(200 << 20, 1);"),
])
def test_memory_however_it_is_taken(strict, language, code):
    assert_names(strict.run(language, code), "memory", "limits.memory_mib")


def test_javascript_heap(any_node):
    code = """
        function main(keep) {
          const kept = [];
          for (let i = 0; i < 1000; i++) kept[keep ? i : 0] = new Array(100000).fill(i);
          return {};
        }
    """
    assert outputs(any_node.javascript(code, {"keep": False})) == {}
    assert_names(any_node.javascript(code, {"keep": True}), "memory", "256 MiB")


def test_memory_of_all_runs_together(start_daemon):
    daemon = start_daemon(runs_total_memory_mib=300)
    code = "import time\ndef run(i):\n held = b'x' * (180 << 20)\n time.sleep(i.wait)\n return {}"
    assert outputs(daemon.python(code, {"wait": 0})) == {}
    replies = [answer(c).json for c in [daemon.start("python", code, {"wait": 3}) for _ in "ab"]]
    stopped = min(replies, key=lambda reply: reply["status"])
    assert_names(stopped, "memory", "runs.total_memory_mib")


@pytest.mark.conformance
@pytest.mark.not_on_lambda("Lambda has its own limit")
@pytest.mark.jail
def test_processes(strict):
    code = "import os, time\ndef run(i):\n" \
           " for _ in range(i.count):\n  os.fork() or time.sleep(600)\n return {}"
    # Only its node can limit a pod's, and the rig's allows 256.
    spawning = "import os\nwhile True: os.posix_spawnp('sleep', ['sleep', '600'], {})"
    reply = strict.python(spawning if BACKEND == "kubernetes" else code, {"count": 16})
    assert_names(reply, "process_limit", "16", "limits.processes")
    assert outputs(strict.python(code, {"count": 15})) == {}
    for _ in range(REUSES):  # Its slot's counter must not be held against a later run.
        failure(strict.python("1 / 0"), "exception")


@pytest.mark.conformance
@pytest.mark.not_on_lambda("Lambda has its own limit")
@pytest.mark.jail
@pytest.mark.parametrize("place", [".", "/tmp", "/dev/shm"])
def test_disk(strict, place):
    code = "def run(i): return {'size': open(i.place + '/f', 'wb').write(bytes(i.mib << 20))}"
    assert outputs(strict.python(code, {"place": place, "mib": 7})) == {"size": 7 << 20}
    reply = strict.python(code, {"place": place, "mib": 9})
    assert_names(reply, "disk", "8 MiB", "limits.disk_mib")


@pytest.mark.parametrize("language, code", [
    ("python", "for n in range(9999): open(str(n), 'w').close()"),
    ("python", "import os\nassert os.system('head -c 9M /dev/zero >f') == 0"),
    ("javascript", "require('fs').writeFileSync('f', Buffer.alloc(9 << 20));"),
])
def test_disk_however_it_is_filled(strict, language, code):
    assert_names(strict.run(language, code), "disk", "limits.disk_mib")


@pytest.mark.conformance
@pytest.mark.not_on_lambda("Lambda has its own limit")
@pytest.mark.jail
def test_share_of_cpu(strict):
    usage = strict.python("import os\nos.fork()\nwhile True: pass", timeout_seconds=2)["usage"]
    assert 0 < usage["cpu_ms"] < 0.5 * usage["wall_ms"] + 200  # Quota comes in periods of 100 ms.


@pytest.mark.conformance
def test_cpu_time(start_daemon):
    daemon = start_daemon(limits_cpu_seconds=0.5)
    assert outputs(daemon.python("import time\ntime.sleep(1)\ndef run(): return {}")) == {}
    assert_names(daemon.python("while True: pass"), "timeout", "0.5 s", "limits.cpu_seconds")


@pytest.mark.conformance
def test_result_size(strict):
    code = "def run(i): return {'text': 'x' * i.size}"
    assert len(outputs(strict.python(code, {"size": 1_000_000}))["text"]) == 1_000_000
    assert_names(strict.python(code, {"size": 1 << 20}), "invalid_output", "limits.result_mib")
    flood = "import os\nwhile True: os.write(4, bytes(65536))"
    assert_names(strict.python(flood), "invalid_output", "limits.result_mib")


@pytest.mark.parametrize("language, code", [
    ("python", "def run(i):\n v = 1\n for _ in range(i.depth): v = [v]\n return {'v': v}"),
    ("javascript", "function main(depth) { let v = 1; while (depth--) v = [v]; return { v }; }"),
])
def test_result_depth(strict, language, code):
    assert str(outputs(strict.run(language, code, {"depth": 10}))["v"]).count("[") == 10
    for depth in 11, 50_000:
        assert_names(strict.run(language, code, {"depth": depth}), "invalid_output",
                     "10 deep", "limits.nesting_depth")
