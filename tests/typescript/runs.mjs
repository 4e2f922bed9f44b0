// Runs, files, flows and settings. test_typescript_client.py runs it beside the installed package.
import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { test } from "node:test";
import { ApiError, CodeFailedError, check, NotFoundError, Sandlot } from "sandlot";
import { all, ODD_NAMES, text } from "./common.mjs";

const api = new Sandlot();
const python = (code, members) => ({ language: "python", code, ...members });

test("runs are followed, cancelled and listed", async () => {
  const code = "import os, time; os.write(1, b'up\\n'); time.sleep(99)";
  const started = await api.runs.submit(python(code, { execution_id: "e@1" }));
  const events = api.runs.follow(started);
  assert.deepEqual((await events.next()).value, { type: "stdout", text: "up\n" });
  assert.equal((await api.runs.get(started.id)).status, "running");
  await assert.rejects(api.runs.wait(started, { signal: AbortSignal.timeout(20) }), {
    name: "TimeoutError",
  });
  assert.equal((await api.runs.cancel(started)).error.kind, "cancelled");
  assert.deepEqual(await all(events, (event) => event.result.error_kind), ["cancelled"]);
  assert.deepEqual(await all(api.runs.follow(started), ({ type }) => type), ["stdout", "result"]);

  const ids = [];
  for (const idempotencyKey of "aab") {
    ids.push((await api.runs.run(python("def run(): return {}"), { idempotencyKey })).id);
  }
  const listed = (filter) => all(api.runs.list(filter), (run) => run.id);
  assert.deepEqual(await listed({ limit: 1 }), [ids[2], ids[0], started.id]);
  assert.deepEqual(await listed({ execution_id: "e@1", since: new Date(0) }), [started.id]);
  assert.deepEqual(await listed({ until: new Date(1e12) }), []);
});

test("values survive", async () => {
  const values = {
    big: 10n ** 40n + 1n,
    small: Number.MAX_SAFE_INTEGER,
    huge: 1e20,
    text: 'é\u2028😀\ud800 "12345678901234567890" \\',
    flag: true,
    nested: { deep: [-(2n ** 53n), 0.1234567890123456, 1.5e300], ["__proto__"]: null },
    bytes: Uint8Array.from({ length: 30_000 }, (_, at) => at),
    moment: new Date("2025-04-30T09:30:01.123Z"),
  };
  const types = "integer integer number string boolean object binary date".split(" ");
  const request = python(
    `def run(inputs):
      assert (inputs.nothing, type(inputs.bytes)) == (None, bytes)
      kept = {name: value for name, value in inputs.items() if name != "nothing"}
      return kept | {"moment": inputs.moment.replace(tzinfo=None)}`,
    {
      inputs: { ...values, nothing: null, absent: undefined },
      output_fields: Object.fromEntries(Object.keys(values).map((name, at) => [name, types[at]])),
    },
  );
  assert.deepEqual(check(await api.runs.run(request)).outputs, values);
  assert.deepEqual((await api.runs.wait(await api.runs.submit(request))).outputs, values);
  for (const value of [Number.NaN, new Map(), new Blob()]) {
    await assert.rejects(api.runs.run(python("", { inputs: { value } })), /has no JSON form/);
  }
});

test("a failed run is returned, and check throws", async () => {
  const run = await api.runs.run(python("\n1 / 0"));
  assert.throws(() => check(run), CodeFailedError);
  assert.throws(() => check(run), { message: /^exception: Zero.* \(line 2\)$/, result: run });
});

test("files go in and come out", async () => {
  const bytes = Buffer.from("..téxt").subarray(2);
  const contents = ["téxt", bytes, new Blob([bytes]), new Blob([bytes]).stream()];
  const files = [];
  for (const content of [...contents, Readable.from([bytes])]) {
    files.unshift(await api.files.upload(content, "name"));
    assert.equal(text(await api.files.read(files[0])), "téxt");
  }
  const idsOf = (items) => all(items, (file) => file.id);
  assert.deepEqual(await idsOf(api.files.list({ limit: 2 })), await idsOf(files));
  for (const name of ODD_NAMES) assert.equal((await api.files.upload("", name)).name, name);
  await api.files.delete(files[0].id);
  await assert.rejects(api.files.stream(files[0]), NotFoundError);
});

test("flows", async () => {
  await api.flows.setVariables("执行:1", "start", { "a?b/c": 2n ** 70n });
  const flow = await api.flows.run({
    execution_id: "执行:1",
    inputs: { f: await api.files.upload("f", "f") },
    nodes: {
      a: python("def run(i): return {'b': open(i.f, 'rb').read()}", {
        input_fields: { f: { type: "file", source: "inputs.f" } },
        output_fields: { b: "binary" },
      }),
      bad: python("1 / 0", { retries: 1 }),
      after: python("", { input_fields: { x: { type: "string", source: "code-bad.x" } } }),
    },
  });
  assert.equal(text(flow.nodes.a.outputs.b), "f");
  assert.equal(flow.nodes.bad.attempts, 2);
  assert.throws(() => check(flow), { message: /^node bad: exception: ZeroDivision/ });
  assert.throws(() => check(flow.nodes.after), /since bad failed/);
  const { nodes } = await api.flows.get("执行:1");
  assert.deepEqual(await all(nodes, (node) => node.status), ["ok", "error", "skipped"]);
  assert.equal(await api.flows.getVariable("执行:1", 'start["a?b/c"]'), 2n ** 70n);
});

test("refusals are typed", async () => {
  const refused = api.runs.run(python("", { timeout_seconds: -1 }));
  await assert.rejects(refused, ApiError);
  await assert.rejects(refused, { name: "InvalidRequestError", kind: "invalid_request" });
  await assert.rejects(api.request("GET", "/metrics"), { name: "ForbiddenError", status: 403 });
  for (const content of ["whole", new Blob(["streamed"]).stream()]) {
    const upload = new Sandlot({ apiKey: "wrong" }).files.upload(content, "name");
    await assert.rejects(upload, { name: "UnauthorizedError" });
  }
  assert.equal((await api.request("put", "/v1/secrets/S", { value: "v" })).name, "S");
});

test("a signal ends the pause before a retry", async () => {
  const controller = new AbortController();
  const fetch = async () => {
    setTimeout(() => controller.abort());
    return new Response("", { status: 429, headers: { "retry-after": "60" } });
  };
  const call = new Sandlot({ fetch }).runs.get("run", { signal: controller.signal });
  await assert.rejects(call, { name: "AbortError" });
});

test("its settings", async () => {
  const url = `${api.url.replace("http://", "")}/`;
  const apiKey = `\ufeff${process.env.SANDLOT_API_KEY}\r\n`;
  const sent = [];
  const spy = (address, request) => {
    sent.push(Object.keys(request.headers));
    return fetch(address, request);
  };
  const own = new Sandlot({ url, apiKey, retries: 0, fetch: spy });
  check(await own.runs.run(python("def run(): return {}")));
  assert.deepEqual(sent, [["authorization", "content-type"]]);

  delete process.env.SANDLOT_URL;
  delete process.env.SANDLOT_API_KEY;
  assert.equal(new Sandlot({ apiKey }).url, "http://127.0.0.1:7263");
  assert.throws(() => new Sandlot(), /SANDLOT_API_KEY/);
  assert.throws(() => new Sandlot({ apiKey: "a\nb" }), /printable/);
  assert.throws(() => new Sandlot({ apiKey, url: "ftp://x" }), /not an address/);
});
