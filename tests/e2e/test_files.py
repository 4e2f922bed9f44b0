import hashlib
import http.client
import json
import random
import socket
from urllib.parse import unquote

import pytest

from harness import (MEMORY_IS_INFLATED, PATIENCE, assert_refused, failure, fields, outputs,
                     problems, sandlot, wait_until)

BYTES = random.Random(1).randbytes(300_000) + b"\0fram\r\n\xef\xbb\xbf"
COPY = {
    "python": """
        import os, pathlib, shutil
        def run(inputs):
            shutil.copy(inputs.data, "copy " + os.path.basename(inputs.data))
            return {"copy": pathlib.Path("copy " + os.path.basename(inputs.data))}
    """,
    "javascript": """
        const fs = require("fs"), { basename } = require("path");
        function main(data) {
          fs.copyFileSync(data, `copy ${basename(data)}`);
          return { copy: `copy ${basename(data)}` };
        }
    """,
}


def copy(daemon, reference, language="python"):
    return daemon.run(language, COPY[language], {"data": reference},
                      input_fields=fields(data="file"), output_fields=fields(copy="file"))


def stored(daemon):
    return [p for p in (daemon.directory / "data/files").rglob("*") if p.is_file()]


@pytest.mark.store
@pytest.mark.parametrize("name", ["销售 报表 (1).xlsx", 'a"b\r\nX-Evil: 1;%41+\\.html', ".hidden"])
def test_bytes_and_names_pass_unchanged(client, name):
    reference = client.upload(name, BYTES)
    assert reference == {"id": reference["id"], "name": name, "size": len(BYTES),
                         "url": f"/v1/files/{reference['id']}"}
    response = client.call("GET", reference["url"])
    assert response.bytes == BYTES and response.getheader("X-Evil") is None
    disposition = response.getheader("Content-Disposition")
    assert disposition.startswith("attachment;") and disposition.count('"') == 2
    assert unquote(disposition.split("filename*=UTF-8''")[1]) == name
    copied = outputs(copy(client, reference))["copy"]
    assert (copied["name"], client.download(copied)) == (f"copy {name}", BYTES)


@pytest.mark.jail
def test_files_go_through_python(any_python):
    assert any_python.download(
        outputs(copy(any_python, any_python.upload("a b", BYTES)))["copy"]) == BYTES


def test_files_go_through_node(any_node):
    for content in BYTES, b"":
        reply = copy(any_node, {"id": any_node.upload("表.bin", content)["id"]}, "javascript")
        assert any_node.download(outputs(reply)["copy"]) == content and reply["files"] == []


@pytest.mark.parametrize("query, cause", [
    ("", "name=NAME"), ("?name=..", "not a file's name"), ("?name=a%2Fb", "any directory"),
    ("?name=a%00", "not a file's name"), ("?name=%FF", "UTF-8"), ("?name=" + "x" * 256, "255"),
    ("?filename=a", '"filename"'),
])
def test_a_bad_name_is_refused(daemon, query, cause):
    assert_refused(daemon.call("POST", f"/v1/files{query}", b"x"), 400, "invalid_request", cause)


def test_a_form_is_not_mistaken_for_the_file(daemon):
    response = daemon.call("POST", "/v1/files?name=a", b"--x", Content_Type="multipart/form-data")
    assert_refused(response, 400, "invalid_request", "--data-binary")


@pytest.mark.parametrize("header, status, part", [
    ("bytes=2-4", 206, b"234"), ("bytes=7-", 206, b"789"), ("bytes=-2", 206, b"89"),
    ("BYTES=8-99999999999999999999999", 206, b"89"), ("bytes=-99", 206, b"0123456789"),
    ("bytes=10-", 416, None), ("bytes=-0", 416, None),
    ("bytes=4-2", 200, b"0123456789"), ("bytes=0-1,3-4", 200, b"0123456789"),
    ("lines=1-2", 200, b"0123456789"),
])
def test_ranges(daemon, header, status, part):
    response = daemon.call("GET", daemon.upload("digits", b"0123456789")["url"], Range=header)
    assert response.status == status and part in (None, response.bytes)
    span = f"{part[:1].decode()}-{part[-1:].decode()}" if part else "*"
    assert response.getheader("Content-Range") == (None if status == 200 else f"bytes {span}/10")


@pytest.mark.store
def test_head_and_conditional_ranges_on_one_connection(daemon):
    url = daemon.upload("a", BYTES)["url"]
    connection = http.client.HTTPConnection("127.0.0.1", daemon.port, timeout=PATIENCE)

    def ask(method, **headers):
        connection.request(method, url, None, {"Authorization": f"Bearer {daemon.key}"} | headers)
        response = connection.getresponse()
        return response, response.read()

    head, body = ask("HEAD")
    assert (head.getheader("Content-Length"), body) == (str(len(BYTES)), b"")
    assert ask("GET", Range="bytes=5-", **{"If-Range": head.getheader("ETag")})[1] == BYTES[5:]
    assert ask("GET", Range="bytes=5-", **{"If-Range": '"other"'})[1] == BYTES


@pytest.mark.store
def test_listing_and_deleting(client):
    uploaded = [client.upload(f"{n}.txt", iter([b"in ", b"chunks"])) for n in range(5)]
    first = client.ok("GET", "/v1/files?limit=3")
    rest = client.ok("GET", f"/v1/files?limit=3&cursor={first['next_cursor']}")
    assert [f["id"] for f in first["files"] + rest["files"]] == [f["id"] for f in uploaded[::-1]]
    assert rest["next_cursor"] is None and rest["files"][0]["size"] == 9
    assert rest["files"][0]["expires_at"] > rest["files"][0]["created_at"]

    client.ok("DELETE", uploaded[0]["url"])
    for method in "GET", "DELETE":
        assert_refused(client.call(method, uploaded[0]["url"]), 404, "not_found", "no file")
    assert "no file" in problems(copy(client, uploaded[0]), "invalid_input")["data"]
    assert uploaded[0]["id"] not in [path.name for path in stored(client)]
    assert_refused(client.call("GET", "/v1/files?limit=0"), 400, "invalid_request", "limit")


@pytest.mark.store
def test_other_files_are_listed_but_not_inputs_that_were_left_alone(client):
    inputs = {name: client.upload("same.txt", name.encode()) for name in ("kept", "edited")}
    reply = client.python("""
        import os
        log = open("never closed.log", "w")
        def run(inputs):
            log.write("buffered")
            os.makedirs("out/週報")
            open("out/週報/a.txt", "w").write(open(inputs.kept).read())
            open(inputs.edited, "r+").write("E")
            open(b"\\xff.bin", "w").close()
            os.chmod("out/週報/a.txt", 0)
            open("/tmp/scratch", "w").close()
            os.symlink("/etc/passwd", "link")
            os.mkfifo("fifo")
            return {"same": inputs.kept}
    """, inputs, input_fields=fields(kept="file", edited="file"), output_fields=fields(same="file"))
    assert outputs(reply) == {"same": inputs["kept"]}
    assert {f["path"]: (f["name"], client.download(f)) for f in reply["files"]} == {
        "never closed.log": ("never closed.log", b"buffered"),
        "out/週報/a.txt": ("a.txt", b"kept"),
        "inputs-2/same.txt": ("same.txt", b"Edited"),
        "\ufffd.bin": ("\ufffd.bin", b""),
    }
    assert client.download(inputs["edited"]) == b"edited"


def test_a_write_stream_that_nobody_waited_for_is_whole(any_node):
    reply = any_node.javascript("""
        function main() {
          const stream = require("fs").createWriteStream("rows.txt");
          for (let i = 0; i < 20000; i++) stream.write("row\\n");
          stream.end();
          return { rows: "rows.txt" };
        }
    """, output_fields=fields(rows="file"))
    assert outputs(reply)["rows"]["size"] == 80000


def test_an_upload_is_never_imported_in_place_of_a_library(daemon):
    reply = daemon.python("import wave\ndef run(i): return {'real': hasattr(wave, 'open')}",
                          {"data": daemon.upload("wave.py", b"")}, input_fields=fields(data="file"))
    assert outputs(reply) == {"real": True}


@pytest.mark.conformance
def test_only_regular_files_in_the_working_directory_can_be_outputs(client):
    paths = {"good": "./d/../d/real", "link": "link", "through": "dlink/real", "fifo": "fifo",
             "up": "../tmp/x", "absolute": "/etc/passwd", "lookalike": "/sandbox/work2/x",
             "directory": "d", "missing": "d/none", "below": "d/real/x", "number": 5, "empty": ""}
    reply = client.python("""
        import os
        def run(inputs):
            os.mkdir("d"), open("d/real", "w").close(), open("/tmp/x", "w").close()
            os.symlink("d/real", "link"), os.symlink("d", "dlink"), os.mkfifo("fifo")
            return vars(inputs)
    """, paths, output_fields=fields(**dict.fromkeys(paths, "file")))
    causes = {"link": "link", "through": "link", "fifo": "not a regular file", "up": "not inside",
              "absolute": "not inside", "lookalike": "not inside", "directory": "is a directory",
              "missing": "does not exist", "below": "does not exist", "number": "got a number",
              "empty": "expected the path"}
    found = problems(reply, "invalid_output")
    assert found.keys() == causes.keys() and all(causes[n] in found[n] for n in causes), found
    assert client.ok("GET", "/v1/files")["files"] == []


@pytest.mark.conformance
def test_the_daemon_trusts_no_path_or_size_that_a_guest_sends(client):
    code = """
        import os, struct
        def run(inputs):
            path = inputs.path.encode()
            frame = b"\\0fram\\0" + struct.pack("<HqQ", len(path), 0, inputs.size)
            os.write(4, b'{"outputs": {}}' + frame + path + b"abc")
            os._exit(0)
    """
    honest = client.python(code, {"path": "a/b", "size": 3})
    assert [client.download(file) for file in honest["files"]] == [b"abc"]
    assert client.python(code, {"path": "../b", "size": 3})["files"] == []
    failure(client.python(code, {"path": "b", "size": 1000}), "crash")
    assert "limits.file_mib" in failure(
        client.python(code, {"path": "b", "size": 1 << 60}), "invalid_output")["message"]
    assert len(client.ok("GET", "/v1/files")["files"]) == 1


def test_limits_on_size_and_count(start_daemon):
    daemon = start_daemon(limits_file_mib=1, limits_files=3, limits_disk_mib=2)
    largest = daemon.upload("a", bytes(1 << 20))
    for body in bytes((1 << 20) + 1), iter([bytes(1 << 20), b"x"]):
        assert_refused(daemon.call("POST", "/v1/files?name=a", body), 413, "too_large", "file_mib")

    def write(*sizes, **members):
        code = "def run(i):\n for n, s in enumerate(i.sizes): open(str(n), 'w').truncate(s)\n" \
               " return {'first': '0'}"
        return daemon.python(code, {"sizes": sizes}, **members)

    assert len(write(1 << 20, 0, 0)["files"]) == 3
    assert "limits.files" in failure(write(0, 0, 0, 0), "invalid_output")["message"]
    assert "limits.file_mib" in failure(write(0, (1 << 20) + 1), "invalid_output")["message"]
    assert "limits.disk_mib" in failure(write(*[1 << 20] * 3), "invalid_output")["message"]
    reply = write(1 << 40, output_fields=fields(first="file"))
    assert "limits.file_mib" in problems(reply, "invalid_output")["first"]

    reply = daemon.python("", dict.fromkeys("abc", largest),
                          input_fields=fields(a="file", b="file", c="file"))
    assert "limits.disk_mib" in problems(reply, "invalid_input")["c"]
    assert len(stored(daemon)) == 4


@pytest.mark.store
def test_the_largest_file_goes_in_and_out_in_little_memory(start_daemon):
    daemon = start_daemon()
    before = int(daemon.process.status["VmHWM"][0])
    content = random.Random(2).randbytes(1 << 20) * 100
    copied = outputs(copy(daemon, daemon.upload("big", content)))["copy"]
    assert hashlib.sha256(daemon.download(copied)).digest() == hashlib.sha256(content).digest()
    assert int(daemon.process.status["VmHWM"][0]) - before < 32 << 10 or MEMORY_IS_INFLATED


def test_what_was_acknowledged_survives_a_crash_and_nothing_else_does(start_daemon):
    daemon = start_daemon()
    kept = outputs(copy(daemon, daemon.upload("a", BYTES)))["copy"]

    def begin_upload():
        client = socket.create_connection(("127.0.0.1", daemon.port))
        client.sendall(f"POST /v1/files?name=b HTTP/1.1\r\nAuthorization: Bearer {daemon.key}\r\n"
                       "Content-Length: 9\r\n\r\nhalf".encode())
        wait_until(lambda: len(stored(daemon)) == 3, "the upload has begun")
        return client

    begin_upload().close()
    wait_until(lambda: len(stored(daemon)) == 2, "the abandoned upload is gone")
    with begin_upload():
        daemon.crash()
    daemon = start_daemon()
    assert daemon.download(kept) == BYTES and len(stored(daemon)) == 2


@pytest.mark.store
def test_files_expire(start_daemon):
    daemon = start_daemon(files_expiry_seconds=1)
    reference = daemon.upload("a", b"x")
    wait_until(lambda: not daemon.blobs("files"), "it has been swept away")
    assert_refused(daemon.call("GET", reference["url"]), 404, "not_found", "files.expiry_seconds")


def test_run_takes_and_saves_local_files(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    (tmp_path / "销售 1.bin").write_bytes(BYTES)
    (tmp_path / "step.py").write_text(
        "import os, shutil\ndef run(i):\n os.mkdir('d')\n shutil.copy(i.data, 'd')\n"
        " open('note', 'w').write(i.note)\n return {'note': 'note'}")
    run = ["run", tmp_path / "step.py", "--input", f"data=@{tmp_path}/销售 1.bin",
           "--input", 'note="@home"']
    done = sandlot(*run, "--out-dir", tmp_path / "o u t", "--output", "note=file")
    assert json.loads(done.stdout) == {
        "note": {"name": "note", "size": 5, "path": f"{tmp_path}/o u t/note"}}, done.stderr
    assert (tmp_path / "o u t/d/销售 1.bin").read_bytes() == BYTES
    assert (tmp_path / "o u t/note").read_text() == "@home"

    assert '"note" was not saved; give --out-dir' in sandlot(*run).stderr
    missing = sandlot(*run, "--input", "data=@none")
    assert missing.returncode == 2 and "No such file" in missing.stderr
    assert list((tmp_path / "tmp").iterdir()) == []
