"""Commands, sessions and files in an OpenSandbox sandbox."""

import json
import os
import socket

import pytest

from harness import cut_off, wait_until
from opensandbox import lines, refusal, verdict

BAD_BODY = 400, "INVALID_REQUEST_BODY"
NO_FILE = 404, "FILE_NOT_FOUND"
FAILED = 500, "RUNTIME_ERROR"


@pytest.mark.conformance
def test_output_comes_as_lines_and_the_exit_code_as_an_error(sandbox):
    result = sandbox.run(r"printf 'a\r\n\nb\rc\0\xff\n\xe8\xa1'; sleep 0.05; printf '\xa8\r'; "
                         r"sleep 0.05; printf '\nlast'; echo bad >&2; exit 3")
    assert lines(result) == ["a", "\n", "b", "c\0\ufffd", "表", "last"]
    assert (lines(result, "stderr"), result["exitCode"]) == (["bad"], 3)
    assert result["error"]["name"] == "CommandExecError" and "complete" not in result
    assert sandbox.sh("echo $A; pwd", workingDirectory="/tmp", envs={"A": "$b"}) == "$b\n/tmp"
    assert sandbox.run("kill -9 $$")["exitCode"] == -1
    assert sandbox.run("exit 137")["exitCode"] == 137
    result = cut_off(lambda limit: sandbox.run("echo before; sleep 100", timeoutSeconds=limit),
                     lines)
    assert (lines(result), result["exitCode"]) == (["before"], -1)


def test_the_stream_has_bare_objects_and_loses_nothing(sandbox):
    response = sandbox.raw("POST", "/command",
                           {"command": "seq 200000; head -c 3M /dev/zero | tr '\\0' x"})
    assert response.getheader("Content-Type").startswith("text/event-stream")
    events = [json.loads(text) for text in response.text.split("\n\n")[:-1]]
    assert [event["type"] for event in events[:2] + events[-1:]] == [
        "init", "ping", "execution_complete"]
    assert [event["text"] for event in events if event["type"] == "stdout"] == [
        *map(str, range(1, 200001)), "x" * (3 << 20)]


def test_a_command_takes_a_user_and_refuses_what_cannot_start(sandbox):
    assert sandbox.sh("id -u; id -g", uid=65534) == "65534\n65534"
    assert sandbox.sh("id -u; id -g", uid=0, gid=33) == "0\n33"
    assert sandbox.sh("pwd", workingDirectory="~") == "/root"
    for body in ({}, {"command": "a", "cwd": "/etc/passwd"}, {"command": "a", "gid": 1}, "[", [],
                 {"command": "a\0"}, {"command": "a", "timeout": -1}):
        assert verdict(sandbox.raw("POST", "/command", body)) == BAD_BODY


def test_a_command_outlives_its_caller_until_it_is_interrupted(server, sandbox):
    connection = server.daemon.send(
        {"command": "trap 'touch asked' TERM; touch began; while :; do sleep 0.05; done 2>&-"},
        path=f"{sandbox.execd}/command")
    with connection.getresponse() as response:
        command = json.loads(response.readline())["text"]
    connection.close()
    wait_until(lambda: sandbox.sh("ls") == "began", "it has begun")
    assert sandbox.call("commands.getCommandStatus", command)["running"]
    sandbox.call("commands.interrupt", command)
    status = wait_until(lambda: not (now := sandbox.call("commands.getCommandStatus", command))[
        "running"] and now, "it is killed")
    assert status["exitCode"] == -1 and status["finishedAt"] > status["startedAt"]
    assert sandbox.sh("ls") == "asked\nbegan"
    assert refusal(sandbox.call, "commands.interrupt", "unknown") == FAILED
    assert refusal(sandbox.call, "commands.getCommandStatus", "unknown")[0] == 404


def test_a_background_commands_log_is_read_by_a_cursor(sandbox):
    command = sandbox.run(
        r"echo a; echo b >&2; printf '\xe8\xa1'; until [ -e go ]; do sleep 0.01; done;"
        r"printf '\xa8'; seq 100000; exit 2", background=True)["id"]

    def log(*cursor):
        return sandbox.call("commands.getBackgroundCommandLogs", command, *cursor)

    wait_until(lambda: log() == {"content": "a\nb\n", "cursor": 4}, "it has printed")
    sandbox.sh("touch go")
    wait_until(lambda: sandbox.call("commands.getCommandStatus", command)["exitCode"] == 2,
               "it ends")
    rest = log(4)
    assert rest["content"] == "表" + "".join(f"{n}\n" for n in range(1, 100001))
    assert log(rest["cursor"]) == {"content": "", "cursor": rest["cursor"]}
    assert refusal(sandbox.call, "commands.getBackgroundCommandLogs", "unknown") == BAD_BODY


def test_a_session_keeps_its_directory_and_variables(sandbox):
    session = sandbox.call("commands.createSession", {"workingDirectory": "/tmp"})

    def run(command, **options):
        return sandbox.call("commands.runInSession", session, command, options)

    assert run("export A=1; cd /var; echo bad >&2; exit 7")["exitCode"] == 7
    assert run("A=2; sleep 100", timeoutSeconds=0.2)["exitCode"] == -1
    assert lines(run("echo $A; pwd >&2")) == ["1", "/var"]
    assert lines(run("pwd", workingDirectory="/etc")) == ["/etc"]
    assert sandbox.sh("echo x$A") == "x"
    sandbox.call("commands.deleteSession", session)
    assert refusal(run, "true") == refusal(sandbox.call, "commands.deleteSession", session) == (
        404, "CONTEXT_NOT_FOUND")


def test_metrics_can_be_watched_until_the_sandbox_is_gone(server, sandbox):
    connection = server.daemon.send(None, "GET", f"{sandbox.execd}/metrics/watch")
    with connection.getresponse() as response:
        assert json.loads(response.readline())["mem_total_mib"] == 2048
        sandbox.call("kill")
        assert all(json.loads(line)["cpu_count"] == 1 for line in response)


@pytest.mark.conformance
@pytest.mark.parametrize("directory", ["/workspace/new", "/tmp/new"])
def test_files_go_in_and_out_wherever_commands_see_them(sandbox, directory):
    content, path = os.urandom(3 << 20), f'{directory}/表 "a$b"; name=x.bin'
    sandbox.write(path, "old", mode=600)
    sandbox.write(path, {"streamed": content})
    assert sandbox.read(path) == content and sandbox.read(path, range="bytes=5-9") == content[5:10]
    assert sandbox.sh(
        f"stat -c '%a %s' {directory}/*; ls -A {directory} | wc -l") == f"600 {3 << 20}\n1"
    sandbox.write(f"{directory}/text", "1\n2\n3\n4")
    assert sandbox.read(f"{directory}/text", offset=2, limit=2) == b"2\n3\n"
    assert sandbox.read(f"{directory}/text", offset=4) == b"4"
    assert sandbox.read(f"{directory}/text", offset=9) == b""
    assert refusal(sandbox.read, f"{directory}/missing") == NO_FILE
    assert refusal(sandbox.read, directory) == refusal(sandbox.write, directory, "") == FAILED


def test_paths_are_expanded_and_kept_out_of_the_agents_own_proc(sandbox):
    sandbox.write("~/a", "home"), sandbox.write("../tmp/${USER}-$NONE", "user")
    assert sandbox.sh("cat /root/a '/tmp/root-$NONE'; ln -s /proc/1 agent") == "homeuser"
    for path in "/proc/self/environ", "agent/maps", "agent/fd/4", "agent/exe", "/dev/zero":
        assert refusal(sandbox.read, path)[0] in (400, 500)
    assert refusal(sandbox.write, "agent/oom_score_adj", "0") == FAILED
    assert verdict(sandbox.raw("GET", "/files/info")) == (400, "MISSING_QUERY")
    assert verdict(sandbox.raw("GET", "/files/info?path=%00")) == BAD_BODY
    response = sandbox.raw("GET", "/files/download?path=~/a", Range="bytes=9-")
    assert verdict(response)[0] == 416


def test_files_are_described_listed_changed_and_removed(sandbox):
    def files(method, *arguments):
        return sandbox.call(f"files.{method}", *arguments)

    def listed(method, **query):
        return [entry["path"] for entry in files(method, query)]

    files("createDirectories", [{"path": "/srv/a/b", "mode": 2750, "group": "www-data"}])
    sandbox.write("/srv/a/x.txt", "one two one", mode=640, owner="nobody", group="unknown")
    sandbox.sh("ln -s x.txt /srv/a/link")
    info = files("getFileInfo", ["/srv/a/b/", "/srv/a/x.txt", "/srv/a/link", "/"])
    assert {path: [entry[name] for name in ("path", "type", "mode", "owner", "group")]
            for path, entry in info.items()} == {
        "/srv/a/b/": ["/srv/a/b", "directory", 2750, "root", "www-data"],
        "/srv/a/x.txt": ["/srv/a/x.txt", "file", 640, "nobody", "root"],
        "/srv/a/link": ["/srv/a/link", "symlink", 777, "root", "root"],
        "/": ["/", "directory", 755, "root", "root"]}
    assert info["/srv/a/x.txt"]["size"] == 11 and info["/"]["createdAt"] and info["/"]["modifiedAt"]
    assert refusal(files, "getFileInfo", ["/", "/missing"]) == NO_FILE
    assert listed("listDirectory", path="/srv", depth=2) == [
        "/srv/a", "/srv/a/b", "/srv/a/link", "/srv/a/x.txt"]
    assert "/etc" in listed("listDirectory", path="/")
    assert refusal(listed, "listDirectory", path="/srv/a/x.txt") == BAD_BODY
    assert listed("search", path="/srv") == ["/srv/a/link", "/srv/a/x.txt"]
    assert listed("search", path="/srv", pattern="*.txt") == ["/srv/a/x.txt"]

    for count in 2, 0:
        assert files("replaceContentsDetailed", [
            {"path": "/srv/a/link", "oldContent": "one", "newContent": "$1"}]) == [
            {"path": "/srv/a/link", "replacedCount": count}]
    files("setPermissions", [{"path": "/srv/a/x.txt", "mode": 755, "group": "nogroup"}])
    files("moveFiles", [{"src": "/srv/a/x.txt", "dest": "/srv/c/y.txt"}])
    assert sandbox.sh(
        "stat -c '%a %U:%G' /srv/c/y.txt; cat /srv/c/y.txt") == "755 nobody:nogroup\n$1 two $1"
    assert refusal(files, "moveFiles", [{"src": "/srv/c/y.txt", "dest": "/srv/a/link"}]) == FAILED
    assert refusal(files, "deleteFiles", ["/srv/a/b"]) == FAILED
    files("deleteFiles", ["/srv/c/y.txt", "/no/such"])
    files("deleteDirectories", ["/srv/a", "/no"])
    assert sandbox.sh("find /srv") == "/srv\n/srv/c"


def test_a_long_list_comes_whole(sandbox):
    sandbox.sh("mkdir /dev/shm/many; cd /dev/shm/many; seq -f %0200g 20000 | xargs touch")
    found = sandbox.raw("GET", "/files/search?path=/dev/shm/many").json
    assert [entry["path"] for entry in found] == [
        f"/dev/shm/many/{n:0200}" for n in range(1, 20001)]


def form(*parts, end="--B--\r\n"):
    return "".join(f'--B\r\nContent-Disposition: form-data; name="{name}"; filename="f"\r\n\r\n'
                   f"{content}\r\n" for name, content in parts) + end


def to(path):
    return "metadata", json.dumps({"path": path})


FORM = {"Content-Type": "multipart/form-data; boundary=B"}


def test_one_form_carries_many_files(sandbox):
    parts = [part for n in range(100) for part in (to(f"d/{n}"), ("file", f"{n}\r\n--Bx"))]
    assert sandbox.raw("POST", "/files/upload", form(("other", "x"), *parts), **FORM).status == 200
    assert sandbox.sh("ls d | wc -l") == "100" and sandbox.read("d/99") == b"99\r\n--Bx"


@pytest.mark.parametrize("directory", ["/workspace", "/srv"])
def test_a_bad_or_broken_upload_leaves_the_old_file(server, sandbox, directory):
    path = f"{directory}/kept"
    sandbox.write(path, "old")
    for body, code in [
        (form(to(path), ("file", "new"), end=""), "INVALID_FILE_CONTENT"),
        (form(to(path), ("file", "new"), end="--B"), "INVALID_FILE_CONTENT"),
        (form(to(path)), "INVALID_FILE_CONTENT"), ("new", "INVALID_FILE"), ("", "INVALID_FILE"),
        ("--B\r\n" + "a" * 20000, "INVALID_FILE"), (form(), "INVALID_FILE_METADATA"),
        (form(("file", "new"), to(path)), "INVALID_FILE_METADATA"),
        (form(("metadata", "{"), ("file", "x" * (4 << 20))), "INVALID_FILE_METADATA"),
        (form(("metadata", "{}"), ("file", "new")), "INVALID_FILE_METADATA"),
    ]:
        assert verdict(sandbox.raw("POST", "/files/upload", body, **FORM)) == (400, code)
    assert verdict(sandbox.raw("POST", "/files/upload", form(to(path)))) == (400, "INVALID_FILE")

    with socket.create_connection((server.daemon.host, server.daemon.port)) as client:
        client.sendall(
            (f"POST {sandbox.execd}/files/upload HTTP/1.1\r\nContent-Length: 99999999\r\n"
             f"OPEN-SANDBOX-API-KEY: {server.daemon.key}\r\n"
             f"Content-Type: {FORM['Content-Type']}\r\n\r\n"
             + form(to(path), ("file", "x" * (16 << 20)), end="")).encode())
    wait_until(lambda: sandbox.sh(f"ls -A {directory}") == "kept", "no draft is left")
    assert sandbox.read(path) == b"old"
