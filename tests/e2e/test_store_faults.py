"""PostgreSQL and S3 that fail, stall or go away."""

import os

import pytest

from gate import Gate, canned, to_port
from harness import assert_refused, benchmark, outputs, s3, sandlot, shared_store, wait_until
from workspaces import Workspace

pytestmark = pytest.mark.servers

TRIVIAL = {"language": "python", "code": "def run(): return {}"}


@pytest.fixture
def gated(start_daemon, tmp_path):
    store = shared_store(tmp_path)
    with Gate(to_port(5433)) as database, Gate(to_port(8333)) as bucket:
        daemon = start_daemon(
            backend="native", runs_warm="python", blobs=store["blobs"], replicas_lease_seconds=1,
            database=store["database"].replace("5433", str(database.port)),
            s3_endpoint=f"http://127.0.0.1:{bucket.port}")
        yield daemon, database, bucket
        daemon.stop()


@pytest.mark.parametrize("fault, value", [("is_open", False), ("is_stalled", True)])
def test_a_database_that_is_away_gives_503_and_loses_nothing(gated, fault, value):
    daemon, database, _ = gated
    workspace = Workspace(daemon)
    workspace.exec("sleep 9301", background=True), workspace.sleeper(9301)
    run = daemon.ok("POST", "/v1/runs", TRIVIAL)
    setattr(database, fault, value)
    wait_until(lambda: daemon.events("lease_not_renewed"), "it has noticed")
    for refusal in daemon.call("POST", "/v1/runs", TRIVIAL), workspace.call("POST", "/stop"):
        assert_refused(refusal, 503, "unavailable", "cannot reach the database")
    assert daemon.call("GET", "/health").status == 200
    setattr(database, fault, not value)
    wait_until(lambda: daemon.call("GET", f"/v1/runs/{run['id']}").status == 200, "it is back")
    assert workspace.sh("pgrep -c sleep") == "1"


def test_a_dead_replica_is_expelled_though_the_databases_clock_was_set_back(gated):
    daemon, *_ = gated
    daemon.query("INSERT INTO replicas SELECT 'dead', address, 'other', shared, "
                 "expires_at + 86400e6 FROM replicas")
    wait_until(lambda: daemon.query("SELECT count(*) FROM replicas WHERE id = 'dead'") == "0",
               "it is expelled")


def test_any_text_may_be_looked_for(gated):
    daemon, *_ = gated
    for path in "/v1/files/a%00b", "/v1/runs/%00", "/v1/workspaces/'%3F":
        assert daemon.call("GET", path).status == 404
    assert daemon.ok("GET", "/v1/workspaces?user=%FF%00")["workspaces"] == []


def test_a_bucket_that_is_away_gives_503_and_loses_nothing(gated):
    daemon, _, bucket = gated
    reference, kept, packed = daemon.upload("a", b"a"), Workspace(daemon), Workspace(daemon)
    kept.write("a", b"kept"), packed.write("a", b"packed"), packed.post("/archive")
    writer = {"language": "python", "code": "def run(): return {'n': open('f', 'w').write('x')}"}
    bucket.is_open = False
    for refusal in (daemon.call("GET", reference["url"]), kept.call("POST", "/archive"),
                    packed.file("GET", "a"), daemon.call("POST", "/v1/files?name=b", b"b"),
                    daemon.call("POST", "/v1/runs", writer, Idempotency_Key="k")):
        assert_refused(refusal, 503, "unavailable", "S3 at http://127.0.0.1")
    assert outputs(daemon.ok("POST", "/v1/runs", TRIVIAL)) == {} and kept.read("a") == b"kept"
    bucket.is_open = True
    assert daemon.download(reference) == b"a" and packed.read("a") == b"packed"
    assert kept.post("/archive")["state"] == "archived" and kept.read("a") == b"kept"
    assert_refused(daemon.call("POST", "/v1/runs", writer, Idempotency_Key="k"), 409, "conflict",
                   "may have run")
    assert len(daemon.ok("GET", "/v1/files")["files"]) == 1


def test_large_blobs_go_in_parts_which_are_retried_and_checked(gated):
    daemon, _, bucket = gated
    content = os.urandom(17 << 20)
    bucket.faults += [(b"?uploads=", canned(503, "<Error><Code>SlowDown</Code></Error>")),
                      (b"partNumber=2", b""),
                      (b"?uploadId=", canned(200, "<Error><Code>InternalError</Code></Error>"))]
    reference = daemon.upload("a", content)
    parts = [head for head in bucket.heads if b"partNumber=" in head]
    assert bucket.faults == [] and len(parts) > 3 and all(b"Content-MD5" in head for head in parts)

    def flip_once(data):
        if len(data) < 10_000:
            return data
        bucket.change = None
        return data[:-1] + bytes([data[-1] ^ 1])

    bucket.change = flip_once
    assert daemon.download(reference) == content and bucket.change is None
    key = f"{daemon.store['blobs'].split('/')[-1]}/files/{reference['id']}"
    s3(key, "-X", "PUT", "-H", "x-amz-meta-sha256: other", "-H", "Content-Type: a/b", "-d", "x")
    assert_refused(daemon.call("GET", reference["url"]), 503, "unavailable", "comes back damaged")


def test_what_a_dead_replica_half_stored_is_swept_after_a_day(gated, start_daemon):
    daemon, _, bucket = gated
    kept, top = daemon.upload("a", b"a")["id"], daemon.store["blobs"].split("/")[-1]
    for key in "file_lost", "drafts/file_lost", f"drafts/{kept}":
        s3(f"{top}/files/{key}", "-X", "PUT", "-H", "Content-Type: a/b", "-d", "")
    daemon.stop()
    settings = daemon.store | {"backend": "native", "files_expiry_seconds": 1,
                               "s3_endpoint": f"http://127.0.0.1:{bucket.port}"}
    bucket.heads.clear()
    with start_daemon(**settings) as daemon:
        wait_until(lambda: b"archives%2Fdrafts" in b"".join(bucket.heads), "it has swept")
        assert len(daemon.blobs("files")) == 2
        bucket.change = lambda data: data.replace(b"<LastModified>20", b"<LastModified>19")
        wait_until(lambda: not daemon.blobs("files%2Fdrafts"), "it has swept again")
        assert daemon.blobs("files") == [kept]


@pytest.mark.parametrize("settings, variables, cause", [
    ({"database": "mysql://a:hush@b"}, {}, "must start with postgresql://"),
    ({"database": "postgresql://a:hush%@b"}, {}, "special characters"),
    ({"database": "postgresql://postgres:hush@127.0.0.1:5433/none"}, {}, '"none" does not exist'),
    ({"blobs": "s3://none"}, {}, "NoSuchBucket"),
    ({"blobs": "s3://bucket"}, {"AWS_SECRET_ACCESS_KEY": "hush"}, "SignatureDoesNotMatch"),
    ({"blobs": "s3://bucket"}, {"AWS_ACCESS_KEY_ID": ""}, "needs AWS_ACCESS_KEY_ID"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_wrong_setting_stops_the_start_and_shows_no_password(
        tmp_path, monkeypatch, settings, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    done = sandlot("serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path, backend="native",
                   **settings)
    assert done.returncode == 2 and cause in done.stderr and "hush" not in done.stderr, done.stderr


def test_the_benchmark_runs_and_checks_its_replies():
    assert "Among 1000 workspaces" in benchmark("replicas")
