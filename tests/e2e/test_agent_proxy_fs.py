"""What FastGPT's editor does over the socket /fs."""

import base64
import hashlib
import json
import os
import struct

import pytest

from fastgpt_app import Editor, FastGptApp
from harness import Daemon, wait_until
from workspaces import DISK, Workspace

STALE, READ_ONLY, TOO_LARGE, UNKNOWN, FAILED = -32001, -32003, -32004, -32601, -32603


@pytest.fixture(scope="module")
def app():
    with FastGptApp() as made:
        yield made


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, app):
    with Daemon(tmp_path_factory.mktemp("fs"), workspaces_disk=DISK, **app.settings) as started:
        yield started


@pytest.fixture
def connect(daemon, app):
    return lambda workspace, **claims: Editor(daemon.port, app.ticket(workspace, **claims))


@pytest.fixture
def editor(connect, workspace):
    with connect(workspace) as connected:
        yield connected


def encode(content):
    return base64.b64encode(content).decode()


def etag(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def refused(reply, code, cause):
    assert reply["error"]["code"] == code and cause in reply["error"]["message"], reply


def outline(nodes):
    return [(node["path"], node["level"], node["type"], node.get("loaded"),
             *([outline(node["children"])] if "children" in node else [])) for node in nodes]


def start_message(editor, pieces):
    """Sends large fragments, masked with zeros, but no last one; and waits until they are read."""
    for number, piece in enumerate(pieces):
        head = struct.pack(">BBQI", number == 0, 0xFF, len(piece), 0)
        editor.socket.transport.write(head + piece)
        editor.wait(editor.socket.drain())
    editor.wait(editor.wait(editor.socket.ping()))


def test_saving_needs_the_etag_of_what_is_there(editor, workspace):
    path = "new/表 1.txt"
    assert editor.call("write_file", path=path, content="") == {"etag": etag(b"")}
    refused(editor.ask("write_file", path=path, content="eA=="), STALE, "exists")
    for old, new in (b"", b"\xff\xfe?>"), (b"\xff\xfe?>", b"12345"):
        saved = editor.call("write_file", path=path, content=encode(new), old_etag=etag(old))
        assert saved == {"etag": etag(new)} and workspace.read(path) == new
        assert editor.call("read_file", path=path) == {"content": encode(new), "etag": etag(new)}
    workspace.write(path, b"theirs", mode="755")
    refused(editor.ask("write_file", path=path, content="", old_etag=etag(new)), STALE, "changed")
    for content in "eA", "e A==", "eA==eA==", "-_-_", 7, None:
        refused(editor.ask("write_file", path=path, content=content, old_etag=etag(b"theirs")),
                FAILED, "content")
    editor.send(editor.request("write_file", path=path, content="////", old_etag=etag(b"theirs"))
                .replace("/", "\\/"))
    assert editor.reply()["result"] == {"etag": etag(b"\xff" * 3)}
    assert workspace.sh("stat -c %a new/*; ls -A new | wc -l") == "755\n1"


def test_of_editors_with_the_same_etag_only_one_saves(connect, workspace):
    workspace.write("f", b"old")
    editors = [connect(workspace) for _ in range(6)]
    for number, editor in enumerate(editors):
        editor.send(editor.request("write_file", path="f", content=encode(b"%d" % number),
                                   old_etag=etag(b"old")))
    replies = [editor.reply() for editor in editors]
    assert [r["result"] for r in replies if "result" in r] == [{"etag": etag(workspace.read("f"))}]
    assert [r["error"]["code"] for r in replies if "error" in r] == [STALE] * 5
    for editor in editors:
        editor.__exit__()


def test_listings(editor, workspace):
    workspace.sh(r"""
        mkdir -p skills/one/deep Zoo; touch skills/one/deep/f skills/.DS_Store B $'\xff\n'
        printf abc >a; touch -d @1000000000.9 a; ln -s skills link""")
    flat = {entry.pop("name"): entry for entry in editor.call("read_dir", path=".")}
    assert flat["a"] == {"is_dir": False, "size": 3, "mtime": 1000000000}
    assert {name for name, entry in flat.items() if entry["is_dir"]} == {"skills", "Zoo"}
    tree = editor.call("read_dir_recursive", maxDepth=2)
    assert tree["expandedPaths"] == ["skills"]
    assert outline(tree["files"]) == [
        ("skills", 0, "directory", True, [
            ("skills/one", 1, "directory", True, [("skills/one/deep", 2, "directory", False)])]),
        ("Zoo", 0, "directory", True, []),
        *[(name, 0, "file", None) for name in ("a", "B", "link", "\ufffd\n")]]
    assert tree["files"][2] == {"name": "a", "type": "file", "size": 3, "mtime": 1000000000,
                                "path": "a", "level": 0}
    below = editor.call("read_dir_recursive", path="./link/", maxDepth=999, excludeNames=["deep"])
    assert below["expandedPaths"] == [] and outline(below["files"]) == [
        ("one", 0, "directory", True, []), (".DS_Store", 0, "file", None)]
    refused(editor.ask("read_dir", path="missing"), FAILED, "No such file")
    refused(editor.ask("read_dir_recursive", maxDepth=-1), FAILED, "maxDepth")
    refused(editor.ask("read_dir_recursive", excludeNames=[1]), FAILED, "names")


def test_a_tree_of_several_pages_is_whole_and_a_larger_one_is_left_shallow(editor, workspace):
    workspace.sh("mkdir d; cd d; touch f; perl -e 'link \"f\", $_ for 1..10050'")
    (top,) = editor.call("read_dir_recursive")["files"]
    assert sorted(n["name"] for n in top["children"]) == sorted(["f", *map(str, range(1, 10051))])
    deep = "/".join(["n" * 250] * 15)
    workspace.sh(f"mkdir -p {deep}; mv d {deep}/")
    nodes, levels = editor.call("read_dir_recursive")["files"], []
    while nodes:
        levels.append(nodes[0]["loaded"])
        nodes = nodes[0].get("children")
    assert levels == [True, True, True, False]


def test_making_moving_and_deleting(editor, workspace):
    workspace.sh("echo 1 >one; echo 2 >two; ln -s /etc out")
    for method, params in [
        ("mkdir", {"path": "a/b"}), ("mkdir", {"path": "a/b"}),
        ("move", {"from": "one", "to": "two"}), ("move", {"from": "two", "to": "c/d/two"}),
        ("move", {"from": "out", "to": "a/b/out"}), ("delete", {"path": "a"}),
    ]:
        assert editor.call(method, **params) == {"success": True}
    assert workspace.sh("ls; cat c/d/two; ls /etc/passwd") == "c\n1\n/etc/passwd"
    refused(editor.ask("delete", path="."), FAILED, "itself")
    refused(editor.ask("delete", path="a"), FAILED, "No such file")
    refused(editor.ask("read_file", path="c"), FAILED, "directory")
    refused(editor.ask("write_file", path="c", content=""), FAILED, "directory")


def test_no_path_leaves_the_workspace(editor, workspace):
    workspace.sh("mkdir /outside; echo kept >/outside/f; ln -s /outside out; touch mine")
    for path, cause in [("/workspace/mine", "relative"), ("../outside/f", '".."'),
                        ("out/f", "outside"), ("a\0", "NUL"), ("\ud800", "UTF-8"), (7, "string")]:
        for method in "read_file", "write_file", "read_dir", "read_dir_recursive", "delete":
            refused(editor.ask(method, path=path, content="", old_etag=etag(b"kept\n")), FAILED,
                    cause)
        refused(editor.ask("move", **{"from": "mine", "to": path}), FAILED, cause)
    assert workspace.sh("cat /outside/*") == "kept"


def test_a_ticket_for_reading_changes_nothing(connect, workspace):
    workspace.write("f", b"x")
    with connect(workspace, permission="read") as editor:
        for method in "write_file", "mkdir", "delete", "move", "exec":
            refused(editor.ask(method, path="f", content="", old_etag=etag(b"x"), command="rm f",
                               to="g", **{"from": "f"}), READ_ONLY, "reading")
        assert editor.call("read_file", path="f")["content"] == "eA=="


def test_commands(editor, workspace):
    assert editor.call("exec", command="echo $0 \"'$PWD'\"; printf 'a\\350\\241' >&2; exit 3") == {
        "exitCode": 3, "stdout": "sh '/workspace'\n", "stderr": "a\ufffd"}
    assert workspace.sh("echo $PATH") in editor.call("exec", command="echo $PATH")["stdout"]
    long = editor.call("exec", command="seq 400000")
    assert long["stdout"] == "".join(f"{n}\n" for n in range(1, 200_000))[:1 << 20]
    assert editor.call("exec", command="sleep 8603", timeoutMs=100) == {
        "exitCode": -1, "stdout": "", "stderr": "Command timed out after 100ms"}
    refused(editor.ask("exec", command=" "), FAILED, "command")
    editor.send(editor.request("exec", command="sleep 8604"))
    sleeper = workspace.sleeper(8604)
    editor.vanish()
    wait_until(lambda: not sleeper.alive, "it is gone")


def test_requests_are_answered_in_order_and_nonsense_is_ignored(editor):
    editor.send(editor.request("exec", command="sleep .1; echo late >f"))
    for nonsense in "", "{", "[]", "7", b"\xff", '{"id": 1}', '{"method": "fs/mkdir"}', "[" * 9999:
        editor.send(nonsense)
    for _ in range(600):
        editor.send(editor.request("read_file", path="f").encode())
    editor.send(json.dumps({"id": "last", "method": "fs/nothing"}))
    replies = [editor.reply() for _ in range(602)]
    assert [reply["id"] for reply in replies] == [*range(1, 602), "last"]
    assert {reply["result"]["etag"] for reply in replies[1:-1]} == {etag(b"late\n")}
    refused(replies[-1], UNKNOWN, "fs/nothing")
    refused(editor.ask("exec", command="x" * (1 << 20)), FAILED, "1 MiB")


def test_changes_are_told_in_batches(editor, workspace):
    workspace.sh("mkdir d; touch d/gone d/kept")
    assert editor.notice() == {"seq": 1, "paths": ["d", "d/gone", "d/kept"], "kinds": ["create"],
                               "overflow": False}
    workspace.sh(r"rm d/gone; echo >>d/kept; touch $'\xff'")
    assert editor.notice() == {"seq": 2, "paths": ["d/gone", "d/kept", "\ufffd"],
                               "kinds": ["create", "modify", "remove"], "overflow": False}
    workspace.sh("touch {1..201}")
    many = editor.notice()
    assert (len(many["paths"]), many["overflow"]) == (200, True)


def test_packages_are_left_out_of_a_watch_that_would_be_too_large(connect, workspace):
    workspace.sh("mkdir node_modules; cd node_modules; perl -e 'mkdir $_ for 3..20000'")
    with connect(workspace) as editor:
        workspace.sh("mkdir last")
        assert editor.notice()["overflow"]
        workspace.sh("touch node_modules/ignored last/seen")
        assert editor.notice()["paths"] == ["last/seen"]
        workspace.sh("mv node_modules other")
    with connect(workspace) as unwatched:
        assert [entry["name"] for entry in unwatched.call("read_dir", path="last")] == ["seen"]


def test_files_pass_up_to_the_cap_and_the_message_limit(daemon, app, connect, monkeypatch):
    content = os.urandom((12 << 20) + 1)
    cap = {"FASTGPT_IDE_MAX_FILE_BYTES": str(len(content))}
    with Workspace(daemon, environment=cap) as workspace:
        with connect(workspace) as editor:
            assert editor.call("write_file", path="f", content=encode(content)) == {
                "etag": etag(content)}
            assert editor.call("read_file", path="f") == {
                "content": encode(content), "etag": etag(content)}
            refused(editor.ask("write_file", path="g", content=encode(content + b"x")), TOO_LARGE,
                    "FASTGPT_IDE_MAX_FILE_BYTES")
            workspace.sh("echo >>f; truncate -s 10M usual; truncate -s 10485761 over")
            refused(editor.ask("read_file", path="f"), TOO_LARGE, str(len(content)))
        workspace.ensure(environment=None)
        with connect(workspace) as editor:
            assert editor.call("read_file", path="usual")["etag"] == etag(bytes(10 << 20))
            refused(editor.ask("read_file", path="over"), TOO_LARGE, "10485760")
        monkeypatch.setattr(app, "max_message_bytes", 100_000)
        with connect(workspace) as editor:
            refused(editor.ask("read_file", path="usual"), TOO_LARGE, "100000")
            editor.send(editor.request("mkdir", path="fits").ljust(100_000))
            assert editor.reply()["result"]
            editor.send([editor.request("mkdir", path="not").ljust(100_000), " "])
            assert editor.closing()[0] == 1009
        assert workspace.sh("ls").split() == ["f", "fits", "over", "usual"]


def test_a_file_waits_for_a_slow_reader_and_may_fail_on_the_way(daemon, app, connect, monkeypatch):
    monkeypatch.setattr(app, "max_message_bytes", 1 << 30)
    cap = {"FASTGPT_IDE_MAX_FILE_BYTES": str(1 << 30)}
    with Workspace(daemon, environment=cap) as workspace, connect(workspace) as editor:
        workspace.sh("truncate -s 500M f")
        agent = workspace.agent()
        editor.send(editor.request("read_file", path="f"))
        editor.socket.transport.pause_reading()
        wait_until(lambda: int(agent.read("io").split()[1]) > 2 << 20, "it is being read")
        workspace.sh("sleep .5; : >f")
        editor.socket.transport.resume_reading()
        reply = editor.reply()
        refused(reply, FAILED, "shrank")
        assert 0 < len(reply["result"]["content"]) < 64 << 20
        assert editor.notice()["paths"] == ["f"]


def test_large_messages_share_a_limit(app, connect, workspace, monkeypatch):
    monkeypatch.setattr(app, "max_message_bytes", 1 << 30)
    with connect(workspace) as hog, connect(workspace) as large, connect(workspace) as small:
        start_message(hog, [b" " * (1 << 20)] * 252)
        assert large.call("write_file", path="e", content="A" * (3 << 20))
        large.send(large.request("write_file", path="f", content="A" * (4 << 20)))
        assert large.closing()[0] == 1013
        assert small.call("write_file", path="g", content="A" * 500_000)
        hog.vanish()
        assert small.call("write_file", path="f", content="A" * (4 << 20))


def test_a_browser_that_leaves_saves_all_or_nothing(connect, workspace):
    workspace.write("f", b"old")
    content = os.urandom(6 << 20)
    with connect(workspace) as editor:
        request = editor.request("write_file", path="f", content=encode(content),
                                 old_etag=etag(b"old"))
        start_message(editor, [request.encode()])
        editor.vanish()
    assert workspace.read("f") == b"old"
    with connect(workspace) as editor:
        editor.send(request)
        editor.vanish()
    assert workspace.read("f") in (b"old", content) and workspace.sh("ls -A") == "f"
    with connect(workspace) as editor:
        editor.send(editor.request("exec", command="sleep .1"))
        editor.send(editor.request("write_file", path="g", content="eA=="))
    assert workspace.read("g") == b"x"
