import asyncio
import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import websockets

from harness import MEMORY_IS_INFLATED, answer, assert_refused, cut_off, wait_until

ESCAPE = "(trap '' TERM HUP; setsid sleep 8101 &); sleep 8102"


def memory_of(process):
    return int(process.status["VmRSS"][0]) << 10


@pytest.mark.parametrize("language, code", [
    (None, 'echo "$(cat) $WORD $PWD"; echo oops >&2; exit 3'),
    ("python", "import os, sys\nprint(input(), os.environ['WORD'], os.getcwd())\n"
               "print('oops', file=sys.stderr); sys.exit(3)"),
    ("Node", "console.log(fs.readFileSync(0, 'utf8'), process.env.WORD, process.cwd());"
             "console.error('oops'); process.exitCode = 3"),
])
@pytest.mark.parametrize("padding", [0, 1 << 20])
def test_each_language_has_a_directory_variables_and_stdin(workspace, language, code, padding):
    result = workspace.exec(code + "\n" * padding, language=language, stdin="输入", directory="/tmp",
                            environment={"WORD": "a 'b' $c"})
    assert (result["exit_code"], result["stderr"]) == (3, "oops\n")
    assert result["stdout"] == "输入 a 'b' $c /tmp\n"


def test_the_images_libraries_are_at_hand(workspace):
    assert workspace.sh("import pandas; print(pandas.Series([1, 2]).sum())",
                        language="python") == "3"
    assert workspace.sh("console.log(require('lodash').sum([1, 2]))", language="javascript") == "3"
    assert workspace.sh("git init -q r && cd r && git status -s && python -m venv v --without-pip"
                        "&& useradd -m ann && su ann -c whoami") == "ann"


def test_stdin_is_empty_unless_given_and_may_be_large_or_unread(workspace):
    large = "x" * (5 << 20)
    assert workspace.sh("wc -c") == "0" and workspace.sh("wc -c", stdin=large) == str(len(large))
    assert workspace.sh("echo unread", stdin=large) == "unread"


@pytest.mark.parametrize("members, status, cause", [
    ({"command": None}, 400, "command is missing"),
    ({"command": "a\0"}, 400, "command has a NUL"),
    ({"command": "#" * (8 << 20)}, 413, "more than 8 MiB"),
    ({"timeout_seconds": 86401}, 400, "timeout_seconds must be a number from 0.001 to 86400"),
    ({"language": "ruby"}, 400, "must be shell, python or javascript"),
    ({"shell": "../x"}, 400, "shell must be 1 to 100 letters"),
    ({"shell": "s", "language": "python"}, 400, "only shell commands"),
    ({"background": True, "stream": True}, 400, "/events"),
    ({"cwd": "/"}, 400, 'unknown member "cwd"'),
], ids=lambda value: str(value)[:20])
def test_a_bad_command_is_named(workspace, members, status, cause):
    response = workspace.call("POST", "/exec", {"command": "true"} | members)
    assert response.status == status and cause in response.json["error"]["message"]


def test_a_missing_directory_is_named(workspace):
    result = workspace.exec("true", directory="nowhere")
    assert result["exit_code"] == 126 and "/workspace/nowhere: No such" in result["stderr"]


@pytest.mark.conformance
def test_a_timeout_kills_the_whole_tree_and_keeps_the_output(workspace):
    result = cut_off(lambda limit: workspace.exec(f"echo so far; {ESCAPE}", timeout_seconds=limit),
                     lambda result: result["stdout"])
    assert (result["exit_code"], result["error"]["kind"]) == (124, "timeout")
    assert result["stdout"] == "so far\n"
    wait_until(lambda: workspace.exec("pgrep sleep")["exit_code"] == 1, "all is gone")


@pytest.mark.conformance
def test_hanging_up_kills_the_whole_tree(workspace):
    connection = workspace.start(ESCAPE)
    sleepers = workspace.sleeper(8101), workspace.sleeper(8102)
    connection.close()
    wait_until(lambda: not any(sleeper.alive for sleeper in sleepers), "all is gone")


@pytest.mark.conformance
def test_what_a_command_leaves_running_holds_up_no_answer_and_lives_on(workspace):
    result = workspace.exec("python -m http.server 8000 & echo started")
    assert result["stdout"].startswith("started\n")
    assert "Directory listing" in workspace.sh(
        "curl -s --retry 100 --retry-connrefused --retry-delay 1 localhost:8000")
    workspace.post(f"/commands/{result['id']}/kill")
    assert workspace.exec("pgrep python")["exit_code"] == 1


@pytest.mark.conformance
def test_a_background_command_has_status_logs_and_a_kill(workspace):
    started = workspace.exec(f"cat; echo err >&2; {ESCAPE}", background=True, stdin="out\n")
    assert (started["status"], started["exit_code"]) == ("running", None)
    path = f"/commands/{started['id']}"
    sleepers = workspace.sleeper(8101), workspace.sleeper(8102)
    assert [c["status"] for c in workspace.get("/commands")["commands"]] == ["running"]
    assert workspace.get(path).items() >= {"stdout": "out\n", "stderr": "err\n"}.items()
    assert workspace.call("GET", f"{path}/stdout", Range="bytes=1-").text == "ut\n"
    with workspace.events(f"{path}/events") as events:
        assert [next(events)[0] for _ in range(3)] == ["start", "stdout", "stderr"]
        killed = workspace.post(f"{path}/kill")
        assert list(events)[-1] == ("result", killed)
    assert (killed["exit_code"], killed["error"]["kind"]) == (137, "killed")
    assert not any(sleeper.alive for sleeper in sleepers)
    assert_refused(workspace.call("GET", "/commands/cmd_1"), 404, "not_found", "no command")


def test_a_gentler_signal_can_be_handled(workspace):
    path = "/commands/" + workspace.exec("trap 'echo bye; exit 5' TERM; sleep 8103 & wait",
                                         background=True)["id"]
    workspace.sleeper(8103)
    workspace.post(f"{path}/kill", signal="sigterm")
    result = wait_until(lambda: (now := workspace.get(path))["exit_code"] and now, "it has ended")
    assert (result["exit_code"], result["stdout"]) == (5, "bye\n")


@pytest.mark.conformance
def test_output_is_streamed_as_it_comes_in_whole_characters(workspace):
    command = r"printf 'a\xe4\xb8'; sleep 8104 & wait; printf '\xad\xff'"
    with workspace.events("/exec", {"command": command, "stream": True}) as events:
        assert next(events)[0] == "start" and next(events) == ("stdout", {"text": "a"})
        workspace.client.release(8104)
        *rest, (last, result) = events
    assert "".join(data["text"] for name, data in rest if name == "stdout") == "中\ufffd"
    assert (last, result["exit_code"]) == ("result", 0)


@pytest.mark.conformance
def test_a_stop_ends_a_stream_with_its_reason(workspace):
    with workspace.events("/exec", {"command": "sleep 8105", "stream": True}) as events:
        workspace.post("/stop")
        name, data = list(events)[-1]
    assert name == "error" and "stopped on request" in data["error"]["message"]


@pytest.mark.conformance
def test_a_slow_reader_holds_back_the_command_and_not_memory(workspace):
    before = memory_of(workspace.client.process)
    body = {"command": "yes 123456789 | head -c 100000000; touch done", "stream": True}
    with workspace.events("/exec", body) as events:
        time.sleep(1)
        assert workspace.sh("ls") == ""
        assert memory_of(workspace.client.process) - before < 16 << 20 or MEMORY_IS_INFLATED
        assert sum(len(data["text"]) for name, data in events if name == "stdout") == 100_000_000


def test_long_output_keeps_its_tail_and_says_where_the_rest_is(workspace):
    whole = "".join(f"{n}\n" for n in range(1, 200_001))
    result = workspace.exec("seq 200000")
    note, tail = result["stdout"].split("\n", 1)
    assert tail == whole[-256 << 10:] and result["stdout_file"] in note
    assert result["truncated"] and result["stdout_bytes"] == len(whole)
    assert workspace.call("GET", f"/commands/{result['id']}/stdout").text == whole
    assert workspace.sh(f"head -1 {result['stdout_file']}") == "1"
    assert not workspace.exec(f"head -c {256 << 10} /dev/zero")["truncated"]

    flood = workspace.exec("head -c 200000000 /dev/zero; echo end")
    assert flood["stdout"].endswith("end\n") and f"the first {64 << 20} are in" in flood["stdout"]
    assert memory_of(workspace.agent()) < 32 << 20


def test_a_shell_keeps_its_state_through_failures_and_a_stop(workspace):
    workspace.sh("mkdir 'a b'; cd 'a b'; export A=$'1\\n2'; B=(x y); f() { echo f$1; }", shell="s")
    show, shown = 'echo "$PWD" $(printenv A) ${B[1]} $(f 3)', "/workspace/a b 1 2 y f3"
    assert workspace.exec("set -e; false", shell="s")["exit_code"] == 1
    assert workspace.exec("cd /; sleep 9", shell="s", timeout_seconds=0.2)["exit_code"] == 124
    assert workspace.exec("if then", shell="s")["exit_code"] == 2
    workspace.post("/stop")
    assert workspace.sh(show, shell="s") == shown
    assert workspace.sh("echo $PWD $A", shell="other") == "/workspace"

    waiting = workspace.start("sleep 8106", shell="s")
    workspace.sleeper(8106)
    assert_refused(answer(workspace.start("true", shell="s")), 409, "conflict", "shell is busy")
    workspace.client.release(8106), answer(waiting)
    assert workspace.call("DELETE", "/shells/s").status == 200
    assert workspace.sh("echo $PWD $A", shell="s") == "/workspace"


def test_a_shell_follows_later_changes_to_the_settings(workspace):
    workspace.ensure(environment={"A": "old", "B": "old"})
    workspace.sh("export B=mine; unset TZ", shell="s")
    workspace.ensure(environment={"A": "new", "B": "new", "C": "new"})
    assert workspace.sh("echo $A $B $C $TZ", shell="s") == "new mine new"


def test_only_so_many_commands_have_processes(workspace):
    started = [workspace.exec("sleep 8107", background=True) for _ in range(128)]
    wait_until(lambda: len(workspace.client.find("sleep", "8107")) == 128, "all sleep")
    assert_refused(answer(workspace.start("true")), 429, "busy", "128 commands")
    workspace.post(f"/commands/{started[0]['id']}/kill")
    assert workspace.sh("pgrep -c sleep") == "127"


def converse(workspace, query, talk):
    async def connected():
        url = f"ws://127.0.0.1:{workspace.client.port}{workspace.url}/terminal?{query}"
        headers = {"Authorization": f"Bearer {workspace.client.key}"}
        name = "extra_headers" if int(websockets.__version__.split(".")[0]) < 14 else \
            "additional_headers"
        async with websockets.connect(url, **{name: headers}) as socket:
            async def until(text):
                seen = b""
                while text.encode() not in seen:
                    seen += await socket.recv()

            await asyncio.wait_for(talk(socket, until), 100)

    asyncio.run(connected())


@pytest.mark.conformance
def test_a_terminal_has_a_size_job_control_and_an_exit_code(workspace):
    async def talk(socket, until):
        await socket.send("echo $PWD $(stty size) $(tty)\n")
        await until("/workspace/sessions/c 30 100 /dev/pts/0")
        await socket.send(json.dumps({"type": "resize", "columns": 50, "rows": 10}))
        await (await socket.ping())
        await socket.send(b"stty size; sleep 8108\n")
        await until("10 50")
        workspace.sleeper(8108)
        await socket.send(b"\x03")
        await until("^C")
        await socket.send(["ex", "it 7\n"])
        assert json.loads([m async for m in socket][-1]) == {"type": "exit", "exit_code": 7}

    workspace.post("/stop")
    converse(workspace, "chat=c&columns=100&rows=30", talk)
    assert_refused(workspace.call("GET", "/terminal"), 400, "invalid_request", "WebSocket")


def test_a_terminal_takes_its_key_as_a_browser_can_send_it(workspace):
    async def connected(key):
        url = f"ws://127.0.0.1:{workspace.client.port}{workspace.url}/terminal?command=exit%205"
        offer = "sandlot.key." + base64.urlsafe_b64encode(key.encode()).decode().rstrip("=")
        async with websockets.connect(url, subprotocols=["sandlot", offer]) as socket:
            return socket.subprotocol, json.loads([m async for m in socket][-1])["exit_code"]

    assert asyncio.run(connected(workspace.client.key)) == ("sandlot", 5)
    with pytest.raises(websockets.InvalidHandshake, match="401"):
        asyncio.run(connected("wrong"))


def test_a_terminal_takes_a_long_paste_and_its_end_hangs_up(workspace):
    sleepers = []

    async def talk(socket, until):
        await socket.send("stty raw -echo; echo go$?; sleep .3; head -c 8M | wc -c; sleep 8109\n")
        await until("go0")
        for _ in range(16):
            await socket.send(b"x" * (512 << 10))
        await until(str(8 << 20))
        sleepers.append(workspace.sleeper(8109))

    converse(workspace, "", talk)
    wait_until(lambda: not sleepers[0].alive, "it is gone")


def test_a_terminal_holds_back_a_client_that_pings_and_does_not_read(workspace):
    ping, enter = b"\x89\xfd" + bytes(4 + 125), b"\x82\x81" + bytes(4) + b"\n"
    connection = workspace.client.send(
        None, "GET", f"{workspace.url}/terminal?command=read%20line%3Bexit%207",
        {"Authorization": f"Bearer {workspace.client.key}", "Connection": "Upgrade",
         "Upgrade": "websocket", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": "a2V5"})
    with connection.sock as wire, ThreadPoolExecutor() as pool:
        assert wire.recv(12) == b"HTTP/1.1 101"
        patience, sent = wire.gettimeout(), 0
        wire.settimeout(0.5)
        with pytest.raises(TimeoutError):
            while sent < 128 << 20:  # Far more than the kernel's buffers take.
                sent += wire.send((ping * 1000)[sent % len(ping):])
        wire.settimeout(patience)
        pool.submit(wire.sendall, ping[sent % len(ping):] + enter)
        assert b'"exit_code":7' in b"".join(iter(lambda: wire.recv(1 << 20), b""))
