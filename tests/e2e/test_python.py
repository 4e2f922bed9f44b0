import pytest

from harness import failure, fields, outputs


def returning(daemon, expression, imports="import datetime"):
    return daemon.python(f"{imports}\ndef run(inputs):\n    return {{'value': {expression}}}")


def test_inputs_and_outputs_come_from_the_declared_fields(any_python):
    reply = any_python.python("""
        def run(inputs: Inputs) -> Outputs:
            declared = {**Inputs.__annotations__, **Outputs.__annotations__}
            result = Outputs(items=inputs.items + inputs["keys"] + [inputs.self])
            result.types = {name: kind.__name__ for name, kind in declared.items()}
            return result
    """, {"items": [1], "keys": [2], "self": 3},
        input_fields=fields(items="array", keys="array", self="integer"),
        output_fields=fields(items="array", types="object"))
    assert outputs(reply) == {"items": [1, 2, 3], "types": {
        "items": "list", "keys": "list", "self": "int", "types": "dict"}}


def test_async_run(any_python):
    assert outputs(any_python.python("""
        import asyncio
        async def run(inputs):
            both = asyncio.gather(asyncio.sleep(0.01, 1), asyncio.to_thread(int, "2"))
            return {"all": await both}
    """)) == {"all": [1, 2]}


def test_a_main_block_is_left_alone(daemon):
    reply = daemon.python("def run(): return {}\nif __name__ == '__main__':\n    print('local')")
    assert outputs(reply) == {} and reply["stdout"] == ""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_process_pools(any_python, method):
    assert outputs(any_python.python("""
        import concurrent.futures, multiprocessing
        def square(n):
            return n * n
        def run(inputs: Inputs) -> Outputs:
            context = multiprocessing.get_context(inputs.method)
            with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
                return {"squares": list(pool.map(square, [1, 2, 3]))}
    """, {"method": method})) == {"squares": [1, 4, 9]}


def test_a_forked_child_that_returns_gives_no_second_result(daemon):
    assert outputs(daemon.python("""
        import os
        def run(inputs):
            if child := os.fork():
                os.waitpid(child, 0)
            return {"parent": child > 0}
    """)) == {"parent": True}


def test_signals_work_as_in_any_process(daemon):
    assert outputs(daemon.python("""
        import signal, time
        def run(inputs):
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
            try:
                time.sleep(20)
            except KeyboardInterrupt:
                return {"woken": True}
    """)) == {"woken": True}
    reply = daemon.python("import os, time\nos.kill(os.getpid(), 15)\ntime.sleep(20)")
    assert "SIGTERM" in failure(reply, "crash")["message"]


@pytest.mark.parametrize("expression, expected", [
    ("decimal.Decimal('1234567890123456789012345678901')", 1234567890123456789012345678901),
    ("{3, 1, 2}", [1, 2, 3]),
    ("(range(2), {1: 2}.items())", [[0, 1], [[1, 2]]]),
    ("{1: float('nan'), datetime.date(2025, 1, 2): None}", {"1": None, "2025-01-02": None}),
    ("np.uint64(2**64 - 1)", 2 ** 64 - 1),
    ("np.array(['2025-01-02T03:04', 'NaT'], 'M8[ns]')", ["2025-01-02T03:04:00", None]),
    ("np.datetime64('2025-01-02')", "2025-01-02"),
    ("np.array([1.5], np.longdouble)", [1.5]),
    ("[pd.NA, pd.NaT, pd.Timestamp('2025-01-02 03:04Z')]",
     [None, None, "2025-01-02T03:04:00+00:00"]),
    ("pd.array([1, None])", [1, None]),
    ("pd.DataFrame({'a': [1]}).columns", ["a"]),
    ("pd.Series([1, 2], np.array([5, 6])).to_dict()", {"5": 1, "6": 2}),
])
def test_results_convert(daemon, expression, expected):
    imports = "import datetime, decimal, numpy as np, pandas as pd"
    assert outputs(returning(daemon, expression, imports)) == {"value": expected}


@pytest.mark.parametrize("expression, message", [
    ("[b'raw']", "value[0] is of type bytes"),
    ("{'k': datetime.timedelta(1)}", "value['k'] is of type timedelta"),
    ("{(1, 2): 3}", "value has a key of type tuple"),
    ("(loop := [], loop.append(loop))", "value[0][0] contains itself"),
    ("__import__('pandas').DataFrame()", 'to_dict("records")'),
])
def test_anything_else_is_refused_with_its_path(daemon, expression, message):
    assert message in failure(returning(daemon, expression), "invalid_output")["message"]


@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_a_traceback_holds_only_the_users_story(any_python, keyword):
    error = failure(any_python.python(f"""
        import fractions
        def parse(text):
            return fractions.Fraction(text)
        {keyword} run(inputs):
            try:
                inputs.txet
            except AttributeError:
                parse("nonsense")
    """, {"text": ""}), "exception")
    assert error["line"] == 3 and error["message"].startswith("ValueError: Invalid literal")
    assert 'parse("nonsense")' in error["traceback"] and "it has: text" in error["traceback"]
    assert "sandlot" not in error["traceback"] and "asyncio" not in error["traceback"]


@pytest.mark.parametrize("code, kind, line, message", [
    ("x = 1\ndef run(inputs)\n    pass", "syntax", 2, "expected ':'"),
    ("def run(inputs):\n    x = 1\n      y = 2", "syntax", 3, "IndentationError"),
    ("\n\nx = '\0'", "syntax", None, "null bytes"),
    ("def run(inputs):\n    eval('1 +')", "exception", 2, "SyntaxError"),
    ("x = 1\nimport not_installed", "exception", 2, "not_installed"),
    ("def main(): pass", "exception", None, "def run(inputs)"),
    ("import sys\nsys.exit(3)", "exception", 2, "exit(3)"),
    ("def run(inputs):\n    run(inputs)", "exception", 2, "RecursionError"),
    ("import os\nos._exit(7)", "crash", None, "code 7"),
    ("import ctypes\nctypes.string_at(0)", "crash", None, "SIGSEGV"),
])
def test_failures_name_their_cause(any_python, code, kind, line, message):
    error = failure(any_python.python(code), kind)
    assert message in error["message"] and error.get("line") == line
