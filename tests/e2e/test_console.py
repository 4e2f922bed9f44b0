import pytest

from harness import BACKEND, failure, outputs

PRINT = {
    "python": """
        import sys
        def run(inputs):
            sys.stdout.write(inputs.out)
            sys.stderr.write(inputs.err)
            while inputs.get("hang"):
                pass
            return {}
    """,
    "javascript": """
        function main(out, err, hang) {
          process.stdout.write(out);
          process.stderr.write(err);
          if (hang) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
          return {};
        }
    """,
}
both_languages = pytest.mark.parametrize("language", PRINT)


@pytest.mark.conformance
@both_languages
def test_streams_stay_apart_and_survive_a_timeout(daemon, language):
    reply = daemon.run(language, PRINT[language], {"out": "好\0", "err": "bad", "hang": True},
                       timeout_seconds={"native": 1, "lambda": 3}.get(BACKEND, 8))  # With start-up.
    failure(reply, "timeout")
    assert (reply["stdout"], reply["stderr"]) == ("好\0", "bad")


@pytest.mark.conformance
def test_console_survives_a_kill(daemon):
    reply = daemon.python("import os\nprint('last', end='')\nos.kill(0, 9)")
    failure(reply, "crash")
    assert reply["stdout"] == "last"


@both_languages
@pytest.mark.parametrize("character", ["a", "漢", "👩"])
def test_each_stream_is_cut_at_30000_characters(daemon, language, character):
    full = character * 30_000
    reply = daemon.run(language, PRINT[language], {"out": full, "err": full})
    assert (reply["stdout"], reply["stderr"], reply["truncated"]) == (full, full, False)
    reply = daemon.run(language, PRINT[language], {"out": full * 20, "err": full + character})
    assert outputs(reply) == {} and reply["truncated"]
    assert reply["stdout"] == reply["stderr"] == full + "\n[truncated at 30000 characters]"


@both_languages
def test_fail_on_stderr(daemon, language):
    def run(err, **members):
        return daemon.run(language, PRINT[language], {"out": "fine", "err": err}, **members)

    assert outputs(run("careful")) == outputs(run("", fail_on_stderr=True)) == {}
    assert "careful" in failure(run("careful", fail_on_stderr=True), "stderr")["message"]


def test_bytes_that_are_not_text_are_replaced(daemon):
    reply = daemon.python("import os\nos.write(1, b'a\\xffb\\xe6\\xbc')\ndef run(): return {}")
    assert outputs(reply) == {} and reply["stdout"] == "a\ufffdb\ufffd"


def test_children_and_wrappers_reach_the_console(any_python):
    reply = any_python.python("""
        import io, os, sys
        def run(inputs):
            os.system("echo child; echo device >/dev/stderr")
            sys.stdout = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8")
            print("wrapped")
            return {"stdin": sys.stdin.read()}
    """)
    assert outputs(reply) == {"stdin": ""}
    assert (reply["stdout"], reply["stderr"]) == ("child\nwrapped\n", "device\n")


def test_console_methods(any_node):
    reply = any_node.javascript("console.log({ a: 1n }); console.warn('%d', 2);")
    assert (reply["stdout"], reply["stderr"]) == ("{ a: 1n }\n", "2\n")
