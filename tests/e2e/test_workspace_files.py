import hashlib
import os
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from harness import MEMORY_IS_INFLATED, assert_refused, wait_until
from workspaces import CUT_OFF, Workspace


def paths(page):
    return [entry["path"] for entry in page["entries"]]


def begin_write(workspace, path, size, sent):
    connection = socket.create_connection(("127.0.0.1", workspace.client.port))
    connection.sendall(f"PUT {workspace.url}/files/{path} HTTP/1.1\r\nContent-Length: {size}\r\n"
                       f"Authorization: Bearer {workspace.client.key}\r\n\r\n".encode() + sent)
    return connection


@pytest.mark.parametrize("path", ["a", "深/い dir/#?%+ é.txt", "-rf", "a\nb", ".hidden/" + "n" * 255])
def test_bytes_and_names_pass_unchanged(workspace, path):
    for content in bytes(range(256)) * 3, b"":
        assert workspace.write(path, content).items() >= {
            "path": path, "size": len(content), "type": "file", "mode": "644"}.items()
        assert workspace.read(path) == workspace.read(f"/workspace/./{path}") == content
        assert workspace.sh('wc -c <"$F"', environment={"F": path}) == str(len(content))
    assert workspace.file("DELETE", path).status == 200
    assert_refused(workspace.file("GET", path), 404, "not_found", "No such file")


def test_a_large_file_passes_both_ways_in_little_memory(start_daemon):
    workspace = Workspace(start_daemon())
    block = random.Random(1).randbytes(1 << 20)

    def peaks():
        return [int(p.status["VmHWM"][0]) for p in (workspace.client.process, workspace.agent())]

    before = peaks()
    workspace.post("/pause")
    workspace.write("big", (block for _ in range(200)))
    digest = hashlib.md5(block * 200).hexdigest()
    assert workspace.sh("md5sum <big").startswith(digest)
    assert hashlib.md5(workspace.read("big")).hexdigest() == digest
    of_daemon, of_agent = (after - earlier for earlier, after in zip(before, peaks()))
    assert of_agent < 16 << 10 and (of_daemon < 16 << 10 or MEMORY_IS_INFLATED)


def test_ranges_and_head(workspace):
    workspace.write("a.html", b"0123456789")
    part = workspace.call("GET", "/files/a.html", Range="bytes=2-4")
    assert (part.status, part.text, part.getheader("Content-Range")) == (206, "234", "bytes 2-4/10")
    assert workspace.call("GET", "/files/a.html", Range="bytes=10-").status == 416
    head = workspace.call("HEAD", "/files/a.html")
    assert (head.getheader("Content-Length"), head.bytes) == ("10", b"")
    assert head.getheader("Content-Disposition").startswith("attachment")
    workspace.write("a.html", b"abcdefghij")
    stale = workspace.call("GET", "/files/a.html", Range="bytes=8-", If_Range=head.headers["ETag"])
    assert (stale.status, stale.text) == (200, "abcdefghij")


@pytest.mark.conformance
def test_a_download_that_is_cut_short_cannot_pass_for_whole(workspace):
    workspace.sh("truncate -s 1G big")
    response = workspace.client.send(None, "GET", f"{workspace.url}/files/big").getresponse()
    workspace.post("/stop")
    with pytest.raises(CUT_OFF):
        response.read()


@pytest.mark.conformance
def test_a_write_is_all_or_nothing_and_keeps_the_mode(workspace):
    workspace.write("run.sh", b"old", mode="755")
    with begin_write(workspace, "run.sh", 8 << 20, bytes(4 << 20)):
        assert workspace.sh("ls -A; cat run.sh") == "run.sh\nold"
    assert workspace.sh("ls -A; cat run.sh") == "run.sh\nold"
    versions = [bytes([n]) * 300_000 for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        seen = pool.map(lambda v: workspace.write("run.sh", v) and workspace.read("run.sh"),
                        versions * 4)
        assert set(seen) <= set(versions)
    assert workspace.sh("ls -A; stat -c %a run.sh") == "run.sh\n755"


def test_uploads_go_to_the_chats_folder_and_overwrite_nothing(client):
    shared, dedicated = Workspace(client), Workspace(client, chat="c", scope="chat")
    for content, saved in (b"1", "表 1.csv"), (b"2", "表 1-1.csv"):
        name = quote("C:\\Users\\..\\表 1.csv")
        entry = shared.call("POST", f"/uploads?chat=c&name={name}", content).json
        assert entry["path"] == f"sessions/c/user_files/{saved}"
    assert shared.sh("cat user_files/*1.csv", chat="c") == "21"
    assert_refused(shared.call("POST", "/uploads?name=a", b""), 400, "invalid_request", "chat")
    assert_refused(shared.call("POST", "/uploads?chat=c&name=..", b""), 400, "invalid_request", "a")
    assert dedicated.call("POST", "/uploads?name=a", b"").json["path"] == "user_files/a"


@pytest.mark.conformance
def test_list_stat_move_and_delete(workspace):
    workspace.sh("mkdir -p d/e empty; printf abc >d/e/f; ln -s d/e/f link; mkfifo pipe")
    assert [(e["name"], e["type"]) for e in workspace.get("/list")["entries"]] == [
        ("d", "directory"), ("empty", "directory"), ("link", "link"), ("pipe", "other")]
    first = workspace.get("/list", depth=9, limit=2)
    assert paths(first) == ["d", "d/e"]
    rest = workspace.get("/list", depth=9, offset=first["next_offset"], exclude="pipe,link")
    assert paths(rest) == ["d/e/f", "empty"] and rest["next_offset"] is None
    assert workspace.get("/stat", path="link")["target"] == "d/e/f"
    assert workspace.read("link") == b"abc" and workspace.get("/stat", path="d/e/f")["size"] == 3
    assert_refused(workspace.file("GET", "d"), 409, "conflict", "is a directory")
    assert_refused(workspace.file("GET", "pipe"), 409, "conflict", "not a regular file")
    assert_refused(workspace.file("PUT", "d/e/f/g", b""), 409, "conflict", "Not a directory")

    assert workspace.post("/mkdir", path="x/y")["type"] == "directory"
    assert workspace.post("/move", to="new/place", **{"from": "d"})["path"] == "new/place"
    move = {"from": "new/place/e/f", "to": "pipe"}
    assert_refused(workspace.call("POST", "/move", move), 409, "conflict", "exists")
    workspace.post("/move", overwrite=True, **move)
    assert workspace.read("pipe") == b"abc"
    assert_refused(workspace.file("DELETE", "new"), 409, "conflict", "recursive=true")
    assert_refused(workspace.file("DELETE", "", recursive=1), 400, "invalid_request", "itself")
    assert workspace.file("DELETE", "new", recursive="True").status == 200
    assert paths(workspace.get("/list")) == ["empty", "link", "pipe", "x"]


def test_replacing_text_is_exact_and_keeps_line_endings(workspace):
    def replace(old, new, **members):
        return workspace.call("POST", "/replace", {"path": "a", "old": old, "new": new, **members})

    workspace.write("a", b"\xef\xbb\xbfx = 1\r\ny = 1\r\n\xff")
    assert_refused(replace("z", ""), 409, "conflict", "does not have that text")
    assert_refused(replace("= 1", "= 2"), 409, "conflict", "2 times")
    assert replace("= 1", "= $&", all=True).json["replaced"] == 2
    assert replace("x = $&\ny", "中\ny").status == 200
    assert workspace.read("a") == "\ufeff中\r\ny = $&\r\n".encode() + b"\xff"

    workspace.write("a", "".join(f"<{n}>" for n in range(20)).encode())
    with ThreadPoolExecutor(10) as pool:
        assert {r.status for r in pool.map(lambda n: replace(f"<{n}>", "."), range(20))} == {200}
    assert workspace.read("a") == b"." * 20


def test_glob_and_grep(workspace):
    for path, content in {"a.py": b"one\nTwo (2)\r\nthree", "src/b.py": "二 two\n".encode(),
                          "src/c.js": b"two", "node_modules/d.js": b"two",
                          "e.bin": b"two\0"}.items():
        workspace.write(path, content)
    for pattern, expected in {"*.py": "a.py src/b.py", "src/*.{py,js}": "src/b.py src/c.js",
                              "**/[cd].?s": "node_modules/d.js src/c.js", "*.c": ""}.items():
        assert paths(workspace.post("/glob", pattern=pattern)) == expected.split()

    def grep(pattern, **members):
        matches = workspace.post("/grep", pattern=pattern, **members)["matches"]
        return [f"{match['path']}:{match['line']}" for match in matches]

    assert grep("two", exclude=["node_modules"]) == ["src/b.py:1", "src/c.js:1"]
    assert grep("two", ignore_case=True, glob="*.py") == ["a.py:2", "src/b.py:1"]
    assert grep(r"^\w two$") == ["src/b.py:1"] and grep("(2", literal=True) == ["a.py:2"]
    assert workspace.post("/grep", pattern=r"\)$", path="a.py", context=1)["matches"] == [
        {"path": "a.py", "line": 2, "text": "Two (2)", "before": ["one"], "after": ["three"]}]
    assert_refused(workspace.call("POST", "/grep", {"pattern": "(2"}), 400, "invalid_request",
                   "parenthesis")
    workspace.write("slow", b"a" * 5000 + b"!b")
    assert workspace.call("POST", "/grep", {"pattern": "(a+)+b"}).status in (200, 400, 413)


@pytest.mark.conformance
def test_watching_reports_changes_in_new_directories_too(workspace):
    workspace.sh("mkdir old; touch old/a old/b")
    with workspace.events("/watch?exclude=skip") as events:
        assert next(events)[0] == "start"
        workspace.sh("mkdir -p skip new/deep; touch skip/x new/deep/c; echo >>old/a; rm old/b")
        workspace.write("last", b"")
        changes = {}
        while "last" not in changes:
            for change in next(events)[1]["changes"]:
                changes.setdefault(change["path"], change["kind"])
    assert changes == {"old/a": "modify", "old/b": "delete"} | dict.fromkeys(
        ["new", "new/deep", "new/deep/c", "last"], "create")


def attempts_on(workspace, path):
    for method in "GET", "PUT", "DELETE":
        yield workspace.file(method, path, b"changed" if method == "PUT" else None)
    for route in "stat", "list", "watch":
        yield workspace.call("GET", f"/{route}?path={quote(path)}")
    for route, members in [
        ("mkdir", {"path": path}), ("move", {"from": path, "to": "out"}),
        ("move", {"from": "inside", "to": path, "overwrite": True}),
        ("replace", {"path": path, "old": "secret", "new": ""}),
        ("grep", {"path": path, "pattern": "."}), ("glob", {"path": path, "pattern": "*"}),
    ]:
        yield workspace.call("POST", f"/{route}", members)


@pytest.mark.jail
def test_no_path_or_link_leads_outside(workspace):
    workspace.sh("mkdir /etc/x; echo secret >/etc/x/s; echo in >inside; ln -s /etc/x absolute;"
                 "ln -s ../etc/x relative; ln -s /proc/self/root magic; ln -s /etc/x/s file;"
                 "ln -s /etc/x/new dangling; ln -s /workspace/inside home")
    for path in ["../etc/x/s", "a/../../etc/x/s", "/etc/x/s", "/workspace/../etc/x/s", "a\0b",
                 "/workspacex", "absolute/s", "relative/s", "magic/etc/x/s"]:
        assert {response.status for response in attempts_on(workspace, path)} <= {400, 403}, path
    for method, path in ("GET", "file"), ("PUT", "file"), ("PUT", "dangling"):
        assert_refused(workspace.file(method, path), 403, "forbidden", "outside /workspace")
    assert workspace.post("/grep", pattern="secret")["matches"] == []
    assert workspace.read("home") == b"in\n" and workspace.write("home", b"through")
    assert workspace.file("DELETE", "absolute", recursive=1).status == 200
    assert workspace.sh("ls /etc/x; cat /etc/x/s inside") == "s\nsecret\nthrough"


NAMES = ["a", "b", "c", "s"]
TARGETS = [*NAMES, "..", "../..", ".", "a/b", "/", "/workspace", "/workspace/a", "/maze", "/maze/a",
           "/maze/s", "/maze/new", "../maze", "../../maze/a", "/proc/self/root/maze"]
OUTSIDE = "find /maze -printf '%p %y %m %s %n %C@\\n' | sort; ls -A /"


def some_call(draw, workspace):
    def path():
        steps = draw.choices([*NAMES * 5, "maze", "new", ".", "..", ""], k=draw.randrange(1, 4))
        return draw.choice(["", "", "", "/workspace/"]) + "/".join(steps)

    def post(route, **members):
        return workspace.call("POST", route, members)

    return draw.choice([
        lambda: workspace.file("GET", path()),
        lambda: workspace.file("PUT", path(), b"inside", mode="600"),
        lambda: workspace.file("DELETE", f"{path()}/{path()}", recursive=1),
        lambda: workspace.call("GET", f"/list?depth=4&path={quote(path())}"),
        lambda: post("/mkdir", path=path()),
        lambda: post("/move", to=path(), overwrite=True, **{"from": path()}),
        lambda: post("/replace", path=path(), old="side", new="side!"),
        lambda: post("/grep", path=path(), pattern="side"),
    ])()


@pytest.mark.parametrize("seed", range(2))
def test_no_path_among_random_links_reaches_outside(workspace, seed):
    draw, statuses = random.Random(seed), []
    workspace.sh("mkdir -p /maze/{a,b}; echo outside | tee /maze/{s,a/s,b/outside}")
    before = workspace.sh(OUTSIDE)
    for _ in range(8):
        places = ["b", "c", "s", "a/a", "a/c", "a/s", "a/b/a", "a/b/c"]
        workspace.sh("find . -mindepth 1 -delete; mkdir -p a/b; echo inside >a/b/s;" + "".join(
            f"ln -s {draw.choice(TARGETS)} {place};" for place in places))
        for _ in range(25):
            response = some_call(draw, workspace)
            assert response.status < 500, response.text
            assert response.status != 200 or "outside" not in response.text
            statuses.append(response.status)
    assert workspace.sh(OUTSIDE) == before
    assert statuses.count(200) > 20 and statuses.count(403) > 20


def test_no_race_leads_outside(workspace):
    workspace.sh("mkdir /etc/x d; echo secret >/etc/x/s; echo plain >d/s; ln -s /etc/x other")
    workspace.exec("""
        import ctypes
        while True: ctypes.CDLL(None).renameat2(-100, b"d", -100, b"other", 2)
    """, language="python", background=True)
    seen = set()

    def try_once():
        seen.add((response := workspace.file("GET", "d/s")).status == 200 and response.text)
        workspace.file("PUT", f"d/new/{os.urandom(4).hex()}", b"")
        workspace.file("DELETE", "d/new", recursive=1)
        return len(seen) >= 2

    wait_until(try_once, "both sides of the race have been seen")
    for _ in range(200):
        try_once()
    assert seen == {False, "plain\n"} and workspace.sh("ls /etc/x") == "s"
