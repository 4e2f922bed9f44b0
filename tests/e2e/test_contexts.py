"""Interpreters in a workspace that keep their variables between calls."""

import base64
import struct
import textwrap

import pytest

from harness import answer, assert_refused, cut_off, failure, wait_until
from workspaces import Workspace

BOTH = pytest.mark.parametrize("language", ["python", "javascript"])


def start(workspace, code, language="python", **members):
    body = {"code": textwrap.dedent(code).lstrip("\n"), **members}
    return workspace.client.send(body, path=f"{workspace.url}/contexts/{language}")


def run(*arguments, **members):
    response = answer(start(*arguments, **members))
    assert response.status == 200, response.text
    return response.json


def value(*arguments, **members):
    reply = run(*arguments, **members)
    assert reply["status"] == "ok", reply
    return reply["results"][-1]["json"]


def sleeping(language, marker):
    return {"python": f"import subprocess; subprocess.run(['sleep', '{marker}'])",
            "javascript": f"require('child_process').execFileSync('sleep', ['{marker}'])"}[language]


@pytest.mark.conformance
@BOTH
def test_variables_last_and_the_last_value_comes_back(workspace, language):
    first = run(workspace, "x = 20;", language)
    assert first["context"] == {"cells": 1, "lost": False}
    second = run(workspace, "x += 1; [x * 2, 'é😀']", language)
    assert second["results"] == [{"type": "text", "json": [42, "é😀"], "text": {
        "python": "[42, 'é😀']", "javascript": "[ 42, 'é😀' ]"}[language]}]
    assert second["context"]["cells"] == 2


def test_python_is_a_notebook(workspace):
    workspace.write("token.py", "MINE = True")  # Not to be taken for the library's.
    reply = run(workspace, """
        import asyncio, multiprocessing, os, sys
        def square(n): return n * n
        print("ours"); os.system("echo child; echo oops >/dev/stderr"); print("again")
        with multiprocessing.Pool(2) as pool: display(pool.map(square, [2, 3]))
        await asyncio.sleep(0, __name__)""")
    assert (reply["stdout"], reply["stderr"]) == ("ours\nchild\nagain\n", "oops\n")
    assert [result["json"] for result in reply["results"]] == [[4, 9], "__main__"]
    assert value(workspace, "asyncio.run(asyncio.sleep(0, 10 ** 30))") == 10 ** 30
    assert run(workspace, "square(3);")["results"] == []
    assert run(workspace, "{1}")["results"] == [{"type": "text", "text": "{1}"}]
    failure(run(workspace, "import helper"), "exception")
    workspace.write("helper.py", "ANSWER = 42")
    assert value(workspace, "import helper; helper.ANSWER") == 42
    assert run(workspace, "sys.exit(0)")["status"] == "ok"
    assert failure(run(workspace, "sys.exit(3)"), "exception")["message"] == "SystemExit: 3"
    assert "EOFError" in failure(run(workspace, "input()"), "exception")["message"]
    assert value(workspace, "square(5)") == 25


def test_javascript_is_a_notebook(workspace):
    workspace.write("node_modules/.keep", "")
    for code in "require('mine')", "import 'mine'":
        assert "Cannot find" in failure(run(workspace, code, "javascript"), "exception")["message"]
    workspace.write("node_modules/mine/package.json", '{"main": "main.js"}')
    workspace.write("node_modules/mine/main.js", "module.exports = {answer: 42}")
    workspace.write("modern.mjs", "export const half = await Promise.resolve(21)")
    for _ in range(2):
        reply = run(workspace, """
            import _, { sum } from "lodash";
            import { answer } from "mine";
            const { half } = await import("./modern.mjs");
            class Box { static size = sum([half, half]) }
            console.log("ours");
            require("child_process").execSync("echo child; echo oops >&2", {stdio: "inherit"});
            [Box.size, answer, require("mine").answer, _.max([1, 2])]""", "javascript")
        assert (reply["stdout"], reply["stderr"]) == ("ours\nchild\n", "oops\n"), reply
        assert reply["results"][0]["json"] == [42, 42, 42, 2]
    assert value(workspace, "let half = 1; (async () => half + Box.size)()", "javascript") == 43
    assert run(workspace, "const map = new Map()", "javascript")["results"] == []
    assert run(workspace, "map", "javascript")["results"] == [{"type": "text", "text": "Map(0) {}"}]
    assert "json" not in run(workspace, "Buffer.alloc(1e8)", "javascript")["results"][0]
    reply = run(workspace, """
        Promise.reject(new Error("stray"));
        await new Promise((resolve) => setTimeout(resolve, 5, 10n))""", "javascript")
    assert "Error: stray" in reply["stderr"] and reply["results"][0]["text"] == "10n"


@pytest.mark.parametrize("language, define, use, wrong, message", [
    ("python", "def f():\n  return 1 / 0", "kept = 1\n\nf()", "a = 1\nb = = 2",
     "ZeroDivisionError"),
    ("javascript", "function f() {\n  return null.x }", "kept = 1\nawait 0\nf()", "a = 1\nb = = 2",
     "TypeError")])
def test_errors_have_the_users_own_lines(workspace, language, define, use, wrong, message):
    run(workspace, define, language)
    error = failure(run(workspace, use, language), "exception")
    assert error["line"] == 3 and error["message"].startswith(message)
    place = {"python": '"<cell 1>", line 2', "javascript": "cell-1:2"}[language]
    assert place in error["traceback"] and "kernel" not in error["traceback"]
    error = failure(run(workspace, wrong, language), "syntax")
    assert error["line"] == 2 and "b = = 2" in error["traceback"]
    assert value(workspace, "kept", language) == 1


def test_tables_and_figures_are_results(workspace):
    (table,) = run(workspace, """
        import pandas as pd
        pd.DataFrame({"n": [1, 2], "x": [0.1 + 0.2, None], "s": ["表", None],
                      "at": pd.to_datetime(["2024-01-02", None])}, index=["a", "b"])""")["results"]
    assert "表" in table.pop("text")
    assert table == {
        "type": "table", "columns": ["n", "x", "s", "at"], "index": ["a", "b"], "total_rows": 2,
        "rows": [[1, 0.1 + 0.2, "表", "2024-01-02T00:00:00"], [2, None, None, None]],
        "total_columns": 4}
    (long,) = run(workspace, "pd.Series(range(5000), name='n')")["results"]
    assert (len(long["rows"]), long["total_rows"], long["columns"]) == (1000, 5000, ["n"])

    reply = run(workspace, """
        import matplotlib; matplotlib.use("Agg")
        import matplotlib.pyplot as plt
        plt.figure(figsize=(2, 1)); plt.plot([1, 2]); plt.show(); plt.close()
        plt.figure(figsize=(1, 4)); plt.plot([2, 1])""")
    assert [result["mime_type"] for result in reply["results"]] == ["image/png"] * 2
    wide, tall = (struct.unpack(">II", base64.b64decode(result["data"])[16:24])
                  for result in reply["results"])
    assert wide[0] > wide[1] and tall[0] < tall[1] and reply["stderr"] == ""
    assert run(workspace, "pass")["results"] == []


def test_output_and_results_are_bounded(workspace):
    reply = run(workspace, "for n in range(99): print(f'{n:9999}'); display(n)")
    assert reply["truncated"] and reply["stdout_bytes"] == 990_000
    assert reply["stdout"].endswith(" 98\n") and len(reply["stdout"]) < 263_000
    assert reply["stdout_file"] in reply["stdout"].split("\n")[0]
    assert workspace.sh(f"wc -c <{reply['stdout_file']}") == "990000"
    assert len(reply["results"]) == 51 and "49 left out" in reply["results"][-1]["text"]
    assert value(workspace, f"len('{'é' * 500_000}')") == 500_000


@pytest.mark.parametrize("language, endless", [
    ("python", "while True: pass"),
    ("javascript", "while (true);"),
    ("javascript", "await new Promise((resolve) => setTimeout(resolve)); while (true);"),
    ("javascript", "await new Promise(() => {})")])
def test_a_timeout_interrupts_and_keeps_variables(workspace, language, endless):
    run(workspace, "x = 1", language)
    reply = cut_off(
        lambda limit: run(workspace, f"x = 2\n{endless}", language, timeout_seconds=limit),
        lambda _: value(workspace, "x", language) == 2)
    assert "keeps its variables" in failure(reply, "timeout")["message"]


def test_a_cell_that_ignores_interrupts_is_killed(workspace):
    code = """
        import signal, time
        signal.signal(signal.SIGINT, signal.SIG_IGN); print("deaf"); time.sleep(99)"""
    reply = cut_off(lambda limit: run(workspace, code, timeout_seconds=limit),
                    lambda reply: reply["stdout"])
    assert "variables are lost" in failure(reply, "timeout")["message"]
    assert reply["stdout"] == "deaf\n" and reply["context"]["lost"]


@BOTH
def test_hanging_up_interrupts_the_cell_and_those_in_line_never_run(workspace, language):
    run(workspace, "x = 1", language)
    running = start(workspace, sleeping(language, 8101), language)
    sleeper = workspace.sleeper(8101)
    assert workspace.get("/contexts")["contexts"][0]["busy"]
    assert_refused(answer(start(workspace, "x = 2", language, timeout_seconds=0.1)),
                   409, "conflict", "did not run")
    running.close()
    wait_until(lambda: not sleeper.alive, "its child has ended")
    assert value(workspace, "x", language) == 1


def test_calls_at_once_share_one_context(workspace):
    calls = [start(workspace, "n = globals().get('n', 0) + 1; n") for _ in range(8)]
    assert sorted(answer(call).json["results"][0]["json"] for call in calls) == list(range(1, 9))


def test_a_lost_context_says_why(daemon):
    with Workspace(daemon, limits={"memory_mib": 128}) as workspace:
        reply = run(workspace, "print('bye'); import os; os._exit(7)")
        assert "code 7" in failure(reply, "crash")["message"] and reply["stdout"] == "bye\n"
        reply = run(workspace, "hog = b'x' * 300_000_000")
        assert "code 7" in reply["context"]["restarted"] and reply["context"]["lost"]
        assert "128 MiB" in failure(reply, "memory")["message"]
        failure(run(workspace, "process.exit(2)", "javascript"), "crash")

        # A kernel does not outlive its driver.
        running = start(workspace, f"import os; os.kill(os.getppid(), 9)\n{sleeping('python', 99)}")
        assert "variables are lost" in failure(answer(running).json, "crash")["message"]
        wait_until(lambda: not workspace.exec("pgrep -f 'kernel[.]py'")["stdout"], "it has gone")


def test_an_idle_context_does_not_keep_its_workspace_running(daemon):
    with Workspace(daemon, idle_seconds=1) as workspace:
        run(workspace, "x = 1")
        assert workspace.wait_for("stopped")["last_stop"]["reason"] == "idle"
        workspace.ensure(idle_seconds=600)
        reply = run(workspace, "x")
        assert "NameError" in failure(reply, "exception")["message"]
        assert "stopped" in reply["context"]["restarted"]
        assert "restarted" not in run(workspace, "1")["context"]


def test_contexts_are_apart_and_can_be_listed_reset_and_deleted(daemon):
    with Workspace(daemon, run_as="sandbox") as workspace:
        places = [{}, {"chat": "a/b"}, {"chat": "a/b", "name": "other"}]
        for number, place in enumerate(places):
            run(workspace, f"import os; x = {number}", **place)
        assert [value(workspace, "[x, os.getcwd()]", **place) for place in places] == [
            [0, "/workspace"], [1, "/workspace/sessions/a%2Fb"], [2, "/workspace/sessions/a%2Fb"]]
        listed = workspace.get("/contexts")["contexts"]
        assert {"language": "python", "name": "other", "chat": "a/b", "cells": 2,
                "busy": False} in listed and len(listed) == 3

        reply = run(workspace, "'x' in globals()", reset=True)
        assert reply["results"][0]["json"] is False
        assert reply["context"] == {"cells": 1, "lost": False}
        running = start(workspace, sleeping("python", 8102), chat="a/b")
        sleeper = workspace.sleeper(8102)
        assert workspace.call("DELETE", "/contexts/python?chat=a/b").json == {"deleted": True}
        failure(answer(running).json, "killed")
        wait_until(lambda: not sleeper.alive, "its child has ended")
        assert len(workspace.get("/contexts")["contexts"]) == 2


def test_one_context_too_many_ends_the_longest_unused(workspace):
    for number in range(32):
        run(workspace, "x = 1", name=f"n{number}")
    assert value(workspace, "x", name="n0") == 1
    run(workspace, "x = 1", name="more")
    assert "too many contexts" in run(workspace, "x", name="n1")["context"]["restarted"]
    assert value(workspace, "x", name="n0") == 1


def test_bad_requests_are_refused(workspace):
    for language, members, status, cause in [
            ("ruby", {"code": "1"}, 400, "python or javascript"),
            ("python", {}, 400, "code is missing"),
            ("python", {"code": "1", "name": "a b"}, 400, "name must be"),
            ("python", {"code": "1", "timeout_seconds": 0}, 400, "timeout_seconds"),
            ("python", {"code": "#" * ((4 << 20) + 1)}, 413, "4 MiB")]:
        response = workspace.call("POST", f"/contexts/{language}", members)
        assert response.status == status and cause in response.json["error"]["message"]
    stranger = workspace.client.project()
    assert_refused(stranger.call("GET", f"{workspace.url}/contexts"), 404, "not_found", "workspace")
    workspace.ensure(environment={"PYTHONHOME": "/nowhere"})
    assert_refused(answer(start(workspace, "1")), 502, "workspace_failed", "cannot start a python")


def test_a_forged_report_is_not_passed_on(workspace):
    forge = """
        import gc
        (results,) = [o for o in gc.get_objects() if type(o).__name__ == "Results"]
        results._results += """
    reply = run(workspace, forge + """[{"type": "image", "data": "<script>"},
        {"type": "table", "rows": 1}, {"type": "odd", "text": "\\ud800", "more": 1}] * 100""")
    assert len(reply["results"]) == 64 and set(reply["results"][0]) == {"type", "text"}
    assert_refused(answer(start(workspace, forge + '[{"text": "x" * 20_000_000}]')),
                   502, "workspace_failed", "too large")
    assert value(workspace, "1") == 1
