"""Declared fields, and values crossing into and out of both languages."""

import base64
import datetime
import json
import math
import random
import struct

import pytest

from harness import failure, fields, outputs, problems

ECHO = {
    "python": "def run(inputs):\n    return vars(inputs)",
    "javascript": "async function main({ ...all }) { return all; }",
}
both_languages = pytest.mark.parametrize("language", ECHO)


def test_the_first_example(daemon):
    reply = daemon.python("""
        def run(inputs: Inputs) -> Outputs:
            total = sum(r["price"] * r["quantity"] for r in inputs.records)
            return {"total": total, "count": len(inputs.records)}
    """, {"records": [{"price": 2.5, "quantity": 4}, {"price": 1, "quantity": 3}]},
        input_fields=fields(records="array"), output_fields=fields(total="number", count="integer"))
    usage = reply.pop("usage")
    assert reply.pop("id").startswith("run_")
    assert reply == {"status": "ok", "outputs": {"total": 13, "count": 2}, "files": [],
                     "stdout": "", "stderr": "", "truncated": False}
    assert sorted(usage) == ["cpu_ms", "peak_memory_bytes", "wall_ms"]


@both_languages
def test_inputs_are_converted_and_defaults_apply(daemon, language):
    declared = fields(n="integer", x="number", s="string", b="boolean", a="array", o="object") + [
        {"name": "left_out", "type": "integer", "default": "7"},
        {"name": "given_null", "type": "string", "default": "x"},
        {"name": "optional", "type": "date", "default": None},
        {"name": "falsy", "type": "integer", "default": 5},
    ]
    given = {"n": "42", "x": " 1.5 ", "s": 12, "b": "TRUE", "a": "[1]", "o": '{"k": 2}',
             "given_null": None, "falsy": 0}
    assert outputs(daemon.run(language, ECHO[language], given, input_fields=declared)) == {
        "n": 42, "x": 1.5, "s": "12", "b": True, "a": [1], "o": {"k": 2},
        "left_out": 7, "given_null": "x", "optional": None, "falsy": 0}


def test_every_bad_input_is_named_and_nothing_runs(daemon):
    reply = daemon.python(
        'print("ran")', {"n": "4.5", "fine": 1, "when": "04/05/2025", "stray": 1},
        input_fields=fields(n="integer", fine="number", when="date", gone="array"))
    found = problems(reply, "invalid_input")
    assert sorted(found) == ["gone", "n", "stray", "when"]
    assert found["n"] == 'expected an integer, got a string ("4.5")'
    assert reply["stdout"] == ""


@pytest.mark.parametrize("language, code", [
    ("python", 'def run(i): return {"n": "3", "fine": 1, "stray": [], "odd": {"k": [object()]}}'),
    ("javascript", 'const main = () => ({ n: "3", fine: 1, stray: [], odd: { k: [() => 1] } });'),
])
def test_every_bad_output_is_reported_at_once(daemon, language, code):
    declared = fields(n="integer", fine="number", gone="string", odd="object")
    found = problems(daemon.run(language, code, output_fields=declared), "invalid_output")
    assert sorted(found) == ["gone", "n", "odd", "stray"]
    assert found["n"] == 'expected an integer, got a string ("3")'
    assert "missing" in found["gone"] and "string" in found["gone"]
    assert "not declared" in found["stray"]
    assert found["odd"].replace('"', "'").startswith("odd['k'][0] is of type")


def test_the_daemon_checks_outputs_whatever_the_guest_claims(daemon):
    code = "import os\ndef run(inputs):\n os.write(4, inputs.result.encode())\n os._exit(0)"

    def claim(result):
        return daemon.python(code, {"result": result}, output_fields=fields(n="integer"))

    assert outputs(claim('{"outputs": {"n": 1}}')) == {"n": 1}
    assert list(problems(claim('{"outputs": {"n": "x"}}'), "invalid_output")) == ["n"]
    failure(claim('{"outputs": {"n": 1}, "status": '), "crash")
    failure(claim('{"error": {"kind": "invalid_input", "line": -1, "message": 5}}'), "exception")


@pytest.mark.parametrize("language, code", [
    ("python", "def run(i): return [1]"), ("python", "def run(i): pass"),
    ("python", "def run(i): return object()"), ("javascript", "function main() {}"),
    ("javascript", "const main = () => 'text';"), ("javascript", "const main = () => main;"),
])
def test_a_result_must_be_an_object(daemon, language, code):
    assert "must return" in failure(daemon.run(language, code), "invalid_output")["message"]


@pytest.mark.parametrize("language, code, moment", [
    ("python", """
        import datetime
        def run(inputs):
            assert type(inputs.data) is bytes
            return {"data": inputs.data[::-1], "when": inputs.when + datetime.timedelta(days=1)}
     """, "2025-05-01T09:30:00+08:00"),
    ("javascript", """
        function main(when, data) {
          if (!Buffer.isBuffer(data)) throw new Error("not a Buffer");
          return { data: data.reverse(), when: new Date(when.getTime() + 86400000) };
        }
     """, "2025-05-01T01:30:00.000Z"),
])
def test_dates_and_binary(daemon, language, code, moment):
    data, declared = bytes(range(256)), fields(when="date", data="binary")
    reply = daemon.run(language, code,
                       {"when": "2025-04-30 09:30+0800", "data": base64.encodebytes(data).decode()},
                       input_fields=declared, output_fields=declared)
    assert outputs(reply) == {"when": moment, "data": base64.b64encode(data[::-1]).decode()}


def random_value(rng, depth):
    alphabet = "a\"\\/\n\r\t\0\x7f é漢👩\u2028\ufeff\udc80'${}%"

    def text():
        return "".join(rng.choices(alphabet, k=rng.randrange(8)))

    makers = [text, lambda: None, lambda: rng.random() < 0.5,
              lambda: rng.randrange(-10 ** (size := rng.randrange(1, 40)), 10 ** size),
              lambda: rng.uniform(-1, 1) * 10 ** rng.randrange(-300, 15)]
    if depth:
        makers += [lambda: [random_value(rng, depth - 1) for _ in range(rng.randrange(5))],
                   lambda: {text(): random_value(rng, depth - 1) for _ in range(rng.randrange(5))}]
    return rng.choice(makers)()


@both_languages
@pytest.mark.parametrize("seed", range(5))
def test_any_value_crosses_exactly(any_node, language, seed):
    rng = random.Random(seed)
    values = {f"v{i}": random_value(rng, 4) for i in range(100)} | {"__proto__": {"self": 1}}
    assert json.dumps(outputs(any_node.run(language, ECHO[language], values))) == json.dumps(values)


def some_date(draw):
    """Each of these gives a value as it is sent, what it means, and how to read what comes back."""
    zone = datetime.timezone(datetime.timedelta(minutes=draw.randrange(-1439, 1440)))
    moment = datetime.datetime(2, 1, 1, tzinfo=zone) + datetime.timedelta(
        days=draw.randrange(3_650_000), milliseconds=draw.randrange(86_400_000))
    text = moment.isoformat(draw.choice("Tt "), "milliseconds")
    spelt = draw.choice([text, text.replace(".", ","), text[:-3] + text[-2:]])
    return spelt, moment, lambda got: datetime.datetime.fromisoformat(got.replace("Z", "+00:00"))


def some_binary(draw):
    content = draw.randbytes(draw.randrange(200))
    text = draw.choice([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])(content)
    spelt = draw.choice([text, text.rstrip(b"=\n")]).decode()
    return spelt, base64.b64encode(content).decode(), str


def some_integer(draw):
    number = draw.choice([-1, 1]) * (2 ** draw.choice([31, 53, 64, draw.randrange(200)])
                                     + draw.randrange(-2, 3))
    return draw.choice([number, f" {number:+} ", f"{number}.0", f"{number}e0"]), repr(number), repr


def some_number(draw):
    (number,) = struct.unpack("d", draw.randbytes(8))
    if not math.isfinite(number) or draw.random() < 0.3:
        number = draw.random() * 2 ** draw.randrange(50, 80)  # Where JavaScript's spelling changes.
    return draw.choice([number, repr(number)]), number, float


def some_string(draw):
    points = [draw.randrange(draw.choice([0x80, 0xD800, 0x110000])) for _ in range(20)]
    text = " ".join(map(chr, points))  # The spaces keep halves of surrogate pairs apart.
    return text, text, str


@both_languages
def test_a_value_of_any_declared_type_keeps_its_meaning(daemon, language):
    draw = random.Random(1)
    makers = {"date": some_date, "binary": some_binary, "integer": some_integer,
              "number": some_number, "string": some_string}
    types = {f"{kind}{n}": kind for kind in makers for n in range(200)}
    values = {name: makers[kind](draw) for name, kind in types.items()}
    inputs = {name: sent for name, (sent, _, _) in values.items()}
    # What one language gives is the next one's input, as in a flow.
    for each in language, *(ECHO.keys() - {language}):
        inputs = outputs(daemon.run(each, ECHO[each], inputs, input_fields=fields(**types),
                                    output_fields=fields(**types)))
        for name, (sent, meant, read) in values.items():
            assert read(inputs[name]) == meant, (each, sent)


@both_languages
def test_integers_of_thousands_of_digits(daemon, language):
    digits = "7" * 6000
    body = json.dumps({"language": language, "code": ECHO[language], "inputs": {"n": "N"}})
    connection = daemon.send(body.replace('"N"', digits))
    assert f'"outputs":{{"n":{digits}}}' in connection.getresponse().read().decode()


@pytest.mark.conformance
@pytest.mark.not_on_lambda("6 MiB is the most each way")
@both_languages
def test_twenty_megabytes_each_way(daemon, language):
    values = {"text": "0123456789" * 2_000_000}
    assert outputs(daemon.run(language, ECHO[language], values)) == values


@pytest.mark.parametrize("language, code", [
    ("python", "\ufeff# first\r\n\r\ndef run(inputs):\r\n    raise ValueError('no')\r\n"),
    ("javascript", "\ufeff// first\r\n\r\nfunction main() {\r\n  throw new Error('no');\r\n}\r\n"),
])
def test_code_as_windows_saves_it(daemon, language, code):
    reply = daemon.request({"language": language, "code": code}).json
    assert failure(reply, "exception")["line"] == 4
