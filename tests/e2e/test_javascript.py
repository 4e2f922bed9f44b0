import pytest

from harness import failure, outputs


def test_both_versions_are_forked(daemon, node24):
    for server, major in (daemon, "20"), (node24, "24"):
        code = "const main = () => ({ version: process.versions.node });"
        assert outputs(server.javascript(code))["version"].split(".")[0] == major
        assert server.events("fork_server_ready", runtime="node") and not server.events("cold_path")


@pytest.mark.parametrize("code", [
    "async function main(b, a) { return { a, b }; }",
    "function main({ a, b = 9 }) { return { a, b }; }",
    "function main(params) { return params; }",
    "function main(params = {}) { return params; }",
    "function main(limit = 2) { return { a: 1, b: limit }; }",
    "const main = async (/* a, */ b = f(1, 2), unset, a) => ({ a, b, unset });",
    "export async function main(b, a) { return { a, b }; }",
    "export default async function main(b, a) { return { a, b }; }",
    "export default (async (b, a) => ({ a, b }));",
    "function main(b, a) { return { a, b }; }\nexport { main };",
    "module.exports = { async main(b, a) { return { a, b }; } };",
    "exports.main = (b, a) => ({ a, b }) // the end",
    "#!/usr/bin/env node\nconst zero = await 0;\nconst main = (b, a) => ({ a: a + zero, b });",
    "const text = `\nimport x from 'y';\nfunction main(z) {}`;\nconst main = (b, a) => ({ a, b });",
])
def test_ways_to_write_main(any_node, code):
    assert outputs(any_node.javascript(code, {"a": 1, "b": 2})) == {"a": 1, "b": 2}


def test_import_and_require_mix(any_node):
    assert outputs(any_node.javascript("""
        const early = typeof dayjs;
        import dayjs from "dayjs";
        import * as uuid from "uuid";
        import _, { chunk as split } from "lodash";
        import utc from "dayjs/plugin/utc.js";
        import axios from "axios";
        import { createRequire } from "node:module";
        const require = createRequire(import.meta.url);
        async function main() {
          dayjs.extend(utc);
          require("fs").writeFileSync("made.mjs", "export default await 5;");
          return {
            early, same: _ === require("lodash"), parts: split([1, 2], 1), nil: uuid.NIL.length,
            day: dayjs.utc(0).format("YYYY"), get: typeof axios.get,
            late: (await import("qs")).default.stringify({ a: 1 }),
            made: (await import("./made.mjs")).default,
          };
        }
    """)) == {"early": "function", "same": True, "parts": [[1], [2]], "nil": 36, "day": "1970",
              "get": "function", "late": "a=1", "made": 5}


def test_only_unsafe_integers_become_bigint(any_node):
    reply = any_node.javascript("const main = (all) => ({ types: all.map((n) => typeof n) });",
                                {"all": [2 ** 53 - 1, 2 ** 53 + 1, -2 ** 70, 1e300, "9" * 20]})
    assert outputs(reply) == {"types": ["number", "bigint", "bigint", "number", "string"]}


@pytest.mark.parametrize("expression, expected", [
    ("await fs.promises.writeFile('f', 'x').then(() => fs.promises.readFile('f', 'utf8'))", "x"),
    ("(await util.promisify(crypto.pbkdf2)('a', 'b', 1, 4, 'sha256')).length", 4),
    ("(await crypto.subtle.digest('SHA-256', new Uint8Array(1))).byteLength", 32),
    ("String(zlib.gunzipSync(await util.promisify(zlib.gzip)('text')))", "text"),
    ("(await util.promisify(cp.exec)('echo hi')).stdout", "hi\n"),
    ("String(cp.execSync('node -p 6*7'))", "42\n"),
    ("(await events.once(new Worker('require(\"worker_threads\").parentPort.postMessage(7)',"
     " { eval: true }), 'message'))[0]", 7),
    ("await new Promise((done) => { process.on('SIGUSR2', done); setTimeout(done, 20000);"
     " process.kill(process.pid, 'SIGUSR2'); })", "SIGUSR2"),
    ("new Date(0).toLocaleString('zh-CN', { timeZone: 'Asia/Shanghai' })", "1970/1/1 08:00:00"),
    ("await new Promise((done) => { const server = http.createServer((_, r) => r.end('served'))"
     ".listen(0, '127.0.0.1', () => done(fetch(`http://localhost:${server.address().port}`)"
     ".then((r) => r.text()))); })", "served"),
    ("Array.from({ length: 3e6 }, (_, i) => ({ i }).i).reduce((a, b) => a + b)", 4499998500000),
    ("[require('os').userInfo().username, process.cwd()]", ["sandbox", "/sandbox/work"]),
])
def test_node_survives_the_fork(any_node, expression, expected):
    assert outputs(any_node.javascript(f"""
        const [fs, util, crypto, zlib, cp, events, http, {{ Worker }}] = ["fs", "util", "crypto",
          "zlib", "child_process", "events", "http", "worker_threads"].map((name) => require(name));
        const main = async () => ({{ value: {expression} }});
    """)) == {"value": expected}


def test_results_convert(daemon):
    assert outputs(daemon.javascript("""
        class Point { x = 1; }
        const main = () => ({
          big: -(2n ** 80n), gaps: [NaN, Infinity, undefined], unset: undefined, set: new Set([1]),
          map: new Map([["k", new Date(0)]]), floats: new Float64Array([0.5]), point: new Point(),
          day: require("dayjs")(0), url: new URL("http://a/b"), never: new Date("x"),
        });
    """)) == {"big": -2 ** 80, "gaps": [None] * 3, "set": [1], "floats": [0.5], "point": {"x": 1},
              "map": {"k": "1970-01-01T00:00:00.000Z"}, "day": "1970-01-01T00:00:00.000Z",
              "url": "http://a/b", "never": None}


@pytest.mark.parametrize("expression, message", [
    ("[Promise.resolve()]", "await"), ("Buffer.alloc(1)", "binary"),
    ("{ k: Symbol() }", 'value["k"] is of type symbol'), ("/x/", "RegExp"),
])
def test_anything_else_is_refused_with_its_path(daemon, expression, message):
    reply = daemon.javascript(f"const main = () => ({{ value: {expression} }});")
    assert message in failure(reply, "invalid_output")["message"]


def test_long_work_between_timers_is_not_taken_for_a_stall(any_node):
    assert outputs(any_node.javascript("""
        async function main() {
          for (let i = 0; i < 4; i++) {
            const later = new Promise((resolve) => setTimeout(resolve, 230));
            for (const end = Date.now() + 260; Date.now() < end; );
            await later;
          }
          return {};
        }
    """)) == {}


def test_timers_left_running_do_not_hold_the_answer(any_node):
    code = "function main() { setInterval(() => {}, 1000); return {}; }"
    assert outputs(any_node.javascript(code)) == {}


@pytest.mark.parametrize("code, kind, line, message", [
    ("import {\n  v4,\n} from 'uuid';\nfunction main() {\n  null.x;\n}", "exception", 5, "Type"),
    ("let a;\nimport x from 'not-installed';", "exception", 2, "not-installed"),
    ("let a;\nimport { nope } from 'lodash';", "exception", 2, "nope"),
    ("async function main() {\n  await import('absent');\n}", "exception", 2, "absent"),
    ("function main() {\n  JSON.parse('{');\n}", "exception", 2, "SyntaxError"),
    ("function main() {\n  return {};\n}}", "syntax", 3, "Unexpected token"),
    ("let a;\nlet a;", "syntax", 2, "already been declared"),
    ("const main = () => new Promise(() =>\n  setTimeout(() => x));", "exception", 2, "x is not"),
    ("function main() { throw { code: 5 }; }", "exception", None, "code: 5"),
    ("const main = () => new Promise(() => {});", "exception", None, "never finished"),
    ("function main() {\n  process.exit(3);\n}", "exception", 2, "process.exit(3)"),
    ("function main() {\n  main();\n}", "exception", (1, 2), "call stack"),
    ("function run() {}", "exception", None, "function main"),
    ("process.kill(process.pid, 'SIGKILL');", "crash", None, "SIGKILL"),
])
def test_failures_name_their_cause(any_node, code, kind, line, message):
    error = failure(any_node.javascript(code), kind)
    assert message in error["message"]
    assert error.get("line") in (line if isinstance(line, tuple) else (line,))
    assert "sandlot" not in str(error) and "node:internal" not in str(error)
