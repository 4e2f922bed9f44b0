// start.js RUNTIME: the Node fork server or, for a cold runtime, one run.

const v8 = require("node:v8");
const vm = require("node:vm");
const { useBlockingConsole } = require("./console.js");
const { finish } = require("./ending.js");
const { loadConventions, perform } = require("./job.js");
const { relocate } = require("./modules.js");
const places = require("./places.js");
const { preload } = require("./preload.js");
const { reseed, replaceMathRandom } = require("./random.js");
const shim = require("./shim.js");

const REHEARSAL = JSON.stringify({
  convention: "named_main",
  code: `import { sep } from "node:path";
    async function main(rows, unit) {
      const total = rows.reduce((sum, row) => sum + row.price * 2, 0);
      return { total, names: rows.map((row) => row.name + sep + unit) };
    }`,
  max_depth: 8,
  input_types: { rows: "array" },
  output_types: { total: "number" },
  inputs: { rows: [{ price: 1.5, name: "a" }], unit: "b" },
});

/** Or a collection that is nearly due would be repeated in every sandbox. */
function collectGarbage() {
  v8.setFlagsFromString("--expose-gc");
  const collect = vm.runInNewContext("gc");
  v8.setFlagsFromString("--no-expose-gc");
  collect({ type: "minor" });
  collect({ type: "minor" });
}

/**
 * V8's tasks for this thread, each of which may queue the next. A sandbox would not be woken for
 * one that was left, and its `fetch` would wait for ever for the WebAssembly of its parser.
 */
async function runQueuedTasks() {
  for (let turn = 0; turn < 12; turn++) await new Promise((resolve) => setTimeout(resolve, 2));
}

/**
 * Returns in each new sandbox.
 * @param {string} runtime
 */
async function becomeForkServer(runtime) {
  preload(runtime);
  const others = loadConventions();
  const deadline = Date.now() + 1000; // For a slow host.
  for (let i = 0; i < 50 && Date.now() < deadline; i++) {
    for (const job of [...others, REHEARSAL]) await perform(job, true).then(awaitFileWrites);
  }
  collectGarbage();
  await runQueuedTasks();
  Object.defineProperty(process, "pid", { writable: true });
  // Outside the loop's poll phase, whose descriptors are about to be replaced.
  await new Promise(setImmediate);

  const hasTime = shim.forkSandboxes();
  reseed();
  if (places.settle()) relocate();
  if (hasTime) await perform(REHEARSAL, true);
  Object.assign(process, { pid: shim.awaitJob() });
}

/** Code that ends a write stream rarely waits for it, and plain Node would not exit before. */
async function awaitFileWrites() {
  await new Promise(process.nextTick);
  while (process.getActiveResourcesInfo().some((name) => /^(FSReq|CloseReq)/.test(name))) {
    await new Promise((resolve) => setTimeout(resolve));
  }
}

/** @param {string} runtime */
async function main(runtime) {
  // Node 20 gives a reviver the digits of a number only on request.
  if (!("rawJSON" in JSON)) v8.setFlagsFromString("--harmony-json-parse-with-source");
  Error.stackTraceLimit = 50;
  process.argv.length = 1;
  delete process.env.GLIBC_TUNABLES;
  delete process.env.LD_PRELOAD;
  useBlockingConsole();
  if (!runtime.endsWith("-cold")) {
    replaceMathRandom();
    await becomeForkServer(runtime);
  } else if (places.settle()) {
    relocate();
  }
  const result = await perform(shim.readJob(), false);
  if (result === undefined) return;
  await awaitFileWrites();
  finish(result);
}

main(process.argv[2]);
