"""Under load every reply is right and nothing grows. Times are reported, and not asserted."""

import collections
import contextlib
import os
import random
import resource
import socket
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from daemon_parts import cgroups_of, named
from harness import MEMORY_IS_INFLATED, Daemon, answer, assert_refused, failure, outputs, wait_until
from mixed_runs import SHARES, plain_python, run_any
from soak import IS_LONG, SEED, going_on, kept_alive, report, size

CLIENTS = 8


def footprint(daemon, cgroups):
    own = [daemon.process, *named(daemon, "sandlot-launch")]
    data = [path for path in (daemon.directory / "data").rglob("*") if path.is_file()]
    return {
        "memory, KiB": sum(int(process.status["RssAnon"][0]) for process in own),
        "descriptors": sum(len(os.listdir(f"/proc/{process.pid}/fd")) for process in own),
        "mounts": sum(process.read("mountinfo").count("\n") for process in own),
        "processes": len(daemon.process.descendants()),
        "cgroups": sum(1 for top in cgroups() for _ in os.walk(top)),
        "files": len(data),
        "disk, KiB": sum(path.stat().st_blocks for path in data) // 2,
    }


def test_mixed_runs_all_get_the_right_reply_and_nothing_grows(tmp_path):
    each = size(1_600, 1_000_000) // (10 * CLIENTS)

    def work(seed):
        draw = random.Random(seed)
        with kept_alive(daemon) as client:
            for _ in range(each):
                run_any(client, draw)

    with Daemon(tmp_path, history_size_mib=size(1, 16)) as daemon, \
            ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(lambda kind: kind(daemon, 1), SHARES))
        cgroups, tenths, start = cgroups_of(daemon), [], time.monotonic()
        for tenth in range(10):
            list(pool.map(work, [f"{SEED} {tenth} {client}" for client in range(CLIENTS)]))
            tenths.append(footprint(daemon, cgroups))
        report(runs=10 * CLIENTS * each, seconds=round(time.monotonic() - start),
               **{name: [tenth[name] for tenth in tenths] for name in tenths[0]})
        log = daemon.log_path.read_text()
        assert '"level":"error"' not in log and '"level":"warning"' not in log
    # Pools breathe, and a short job ends before the history is full. A leak of one a run shows.
    room = {"memory, KiB": 4096, "descriptors": 150, "mounts": 0, "processes": 30, "cgroups": 100,
            "files": 0, "disk, KiB": 4096}
    if MEMORY_IS_INFLATED:
        del room["memory, KiB"]
    for name, most in room.items():
        assert min(t[name] for t in tenths[-2:]) <= max(t[name] for t in tenths[1:5]) + most, name


def timed(action, *arguments):
    start = time.monotonic()
    result = action(*arguments)
    return time.monotonic() - start, result


def median_ms(times):
    return round(1000 * statistics.median(times), 2)


def test_the_excess_over_capacity_is_refused_and_the_rest_is_served(tmp_path):
    places, seconds = 8, size(1, 30)
    code = "import time\ndef run(i):\n time.sleep(0.05)\n return {'n': i.n}"

    def offer(connections, pause):
        times = collections.defaultdict(list)

        def call(client, draw):
            n = draw.randrange(10 ** 9)
            took, response = timed(lambda: answer(client.start("python", code, {"n": n})))
            times[response.status].append(took)
            if response.status == 429:
                assert_refused(response, 429, "busy", "runs.queue")
                time.sleep(pause)
            else:
                assert outputs(response.json) == {"n": n}

        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(kept_alive(daemon)) for _ in range(connections)]
            start = time.monotonic()
            with going_on(*(lambda draw, c=c: call(c, draw) for c in clients)) as failed:
                failed.wait(seconds)
        return times, time.monotonic() - start

    with Daemon(tmp_path, runs_concurrency=places, runs_queue=places) as daemon:
        quiet, quiet_time = offer(2 * places, 0)
        # A client that is refused comes back as soon as one that was served would.
        flooded, flooded_time = offer(12 * places, 0.05)
    peak, rate = len(quiet[200]) / quiet_time, len(flooded[200]) / flooded_time
    report(peak_runs_a_second=round(peak), flooded_against_peak=round(rate / peak, 2),
           offered_against_peak=round(sum(map(len, flooded.values())) / flooded_time / peak, 1),
           median_refusal_ms=median_ms(flooded[429]))
    assert (set(quiet), set(flooded)) == ({200}, {200, 429})


HOGS = [
    ("timeout", "while True: pass"),
    ("memory", "held = []\nwhile True: held.append(b'x' * (1 << 20))"),
    ("process_limit", "import os, time\nwhile os.fork(): pass\ntime.sleep(60)"),
    ("disk", "with open('f', 'wb') as f:\n while True: f.write(b'x' * 65536)"),
    ("timeout", "import sys\nwhile True: sys.stdout.write('x' * 65536)"),
]


def latencies(client, count):
    with kept_alive(client) as kept:
        return [timed(plain_python, kept, n)[0] for n in range(count) if not time.sleep(0.005)]


def test_a_project_that_exhausts_all_its_limits_fails_no_run_of_another(tmp_path):
    ended = set()

    def hog(kind, code):
        def step(_):
            failure(greedy.python(code, timeout_seconds=1 if kind == "timeout" else 120), kind)
            ended.add(code)

        return step

    with Daemon(tmp_path, runs_total_memory_mib=4096) as daemon:
        greedy, modest = daemon.project(), daemon.project()
        quiet = latencies(modest, size(20, 2000))
        with going_on(*(hog(*entry) for entry in HOGS * size(1, 6))) as failed:
            beside = latencies(modest, size(20, 2000))
            while len(ended) < len(HOGS) and not failed.is_set():
                beside += latencies(modest, 20)
    report(quiet_median_ms=median_ms(quiet), median_beside_hogs_ms=median_ms(beside),
           ratio=round(median_ms(beside) / median_ms(quiet), 2))


def test_a_thousand_idle_and_slow_connections_hold_up_no_request(tmp_path):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with Daemon(tmp_path) as daemon, contextlib.ExitStack() as stack:
        quiet = latencies(daemon, size(20, 500))
        head = f"POST /v1/runs HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {daemon.key}\r\n"
        starts = ["", "POST /v1/ru", head + "X-Slow: ", head + "Content-Length: 1000000\r\n\r\n"]
        slow = []
        for n in range(1000):
            connection = stack.enter_context(socket.create_connection((daemon.host, daemon.port)))
            connection.sendall(starts[n % 4].encode())
            slow += [connection] if n % 4 else []
        descriptors = f"/proc/{daemon.popen.pid}/fd"
        wait_until(lambda: len(os.listdir(descriptors)) > 1000, "all have been accepted")

        def trickle(draw):
            draw.choice(slow).sendall(b"n")
            time.sleep(0.002 if IS_LONG else 0.02)

        with going_on(trickle):
            beside = latencies(daemon, size(20, 500))
        assert len(os.listdir(descriptors)) > 1000
    report(quiet_median_ms=median_ms(quiet), median_beside_them_ms=median_ms(beside))
