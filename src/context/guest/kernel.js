// Runs cells of JavaScript as a notebook does. See driver.py.
//
// V8's own REPL mode, which only the inspector offers, gives top-level await and lets a cell declare
// a name again.

const { writeSync } = require("node:fs");
const { Session } = require("node:inspector");
const { Socket } = require("node:net");
const { createInterface } = require("node:readline");
const { setImmediate: nextTurn } = require("node:timers/promises");
const { inspect } = require("node:util");
const { Worker } = require("node:worker_threads");
const acorn = require("acorn");
const { loadersIn } = require("./loaders.js");
// The daemon puts these two beside this file.
/** @type {typeof import("../../../guest/node/failures.js")} */
const { LocatedError, SOURCE_PATH, isError, messageOf } = require(`${__dirname}/failures.js`);
/** @type {typeof import("../../../guest/node/syntax.js")} */
const { IMPORT_ALIAS, toFunctionBody } = require(`${__dirname}/syntax.js`);

const LONGEST_TEXT = 256 << 10;
const LONGEST_MESSAGE = 64 << 10;
const DEEPEST_JSON = 32;
const OURS = "$sandlot";
const { parse, stringify } = JSON;

const session = new Session();
/** What passes between the cells' scope and ours. */
const shared = { modules: /** @type {any[]} */ ([]), value: /** @type {unknown} */ (undefined) };
/** The number of the last cell that was answered, for interrupter.js. */
const answered = new Int32Array(new SharedArrayBuffer(4));
let current = { number: 0, abandon: () => {} };

/**
 * @param {string} text
 * @param {number} most
 */
function cut(text, most) {
  if (text.length <= most) return text;
  return `${text.slice(0, most)}... [${text.length - most} more characters]`;
}

/**
 * Every line stays where it was.
 * @param {string} code
 */
function prepare(code) {
  const { body, imports } = toFunctionBody(code);
  const statements = acorn.parse(body, {
    ecmaVersion: "latest",
    allowAwaitOutsideFunction: true,
  }).body;
  // V8 lets a name be declared again only with the same keyword.
  let script = body;
  for (const node of statements) {
    if (node.type === "VariableDeclaration" && node.kind === "const") {
      script = `${script.slice(0, node.start)}let  ${script.slice(node.start + "const".length)}`;
    }
  }
  const declarations = imports.flatMap(({ bindings }, i) =>
    bindings.map(({ local, imported }) => {
      const member = imported === "*" ? "" : `[${stringify(imported)}]`;
      return `let ${local}=${OURS}.modules[${i}]${member};`;
    }),
  );
  const hasValue = statements.at(-1)?.type === "ExpressionStatement";
  return { script: declarations.join("") + script, imports, hasValue };
}

/**
 * @param {string} method
 * @param {object} parameters
 * @returns {Promise<any>}
 */
function post(method, parameters) {
  return new Promise((resolve, reject) => {
    session.post(method, parameters, (error, reply) => (error ? reject(error) : resolve(reply)));
  });
}

/**
 * Puts the value that the inspector has described in `shared`.
 * @param {import("node:inspector").Runtime.RemoteObject} described
 */
async function fetchValue({ objectId, value, unserializableValue }) {
  const { result } = await post("Runtime.evaluate", { expression: OURS, objectGroup: OURS });
  await post("Runtime.callFunctionOn", {
    objectId: result.objectId,
    functionDeclaration: "function (value) { this.value = value; }",
    arguments: [{ objectId, value, unserializableValue }],
  });
  await post("Runtime.releaseObjectGroup", { objectGroup: OURS });
}

/**
 * @param {string} code
 * @param {string} name
 */
async function evaluate(code, name) {
  const { script, imports, hasValue } = prepare(code);
  shared.modules = [];
  for (const { specifier, bindings, line } of imports) {
    const namespace = await load(specifier).catch((/** @type {unknown} */ error) => {
      throw new LocatedError("exception", messageOf(error), line);
    });
    // Node does not find all the names that a CommonJS module exports.
    const members = {
      ...(typeof namespace.default === "string" ? {} : namespace.default),
      ...namespace,
    };
    const missing = bindings.find(({ imported }) => imported !== "*" && !(imported in members));
    if (missing) {
      const message = `SyntaxError: '${specifier}' has no export named '${missing.imported}'`;
      throw new LocatedError("exception", message, line);
    }
    shared.modules.push(members);
  }
  const { result, exceptionDetails } = await post("Runtime.evaluate", {
    expression: `${script}\n//# sourceURL=${name}`,
    replMode: true,
    objectGroup: OURS,
  });
  await fetchValue(exceptionDetails?.exception ?? result);
  const { value } = shared;
  shared.value = undefined;
  if (exceptionDetails) throw value;
  return hasValue ? value : undefined;
}

/**
 * Whether JSON holds all of it. The budget ends the walk of a value that is huge or has a circle.
 * @param {any} value
 * @param {number} depth
 * @param {{left: number}} budget
 * @returns {boolean}
 */
function isSmallAndPlain(value, depth, budget) {
  budget.left -= typeof value === "string" ? value.length + 1 : 1;
  if (budget.left < 0) return false;
  if (typeof value !== "object")
    return /string|boolean/.test(typeof value) || Number.isFinite(value);
  if (value === null || value instanceof Date) return true;
  const isArray = Array.isArray(value);
  if (depth === 0 || (!isArray && Object.getPrototypeOf(value) !== Object.prototype)) return false;
  for (const item of isArray ? value : Object.values(value)) {
    if (!isSmallAndPlain(item, depth - 1, budget)) return false;
  }
  return true;
}

/** @param {unknown} value */
function resultOf(value) {
  const text = inspect(value, { depth: 6, maxStringLength: LONGEST_TEXT });
  const json = isSmallAndPlain(value, DEEPEST_JSON, { left: LONGEST_TEXT }) ? stringify(value) : "";
  const fits = json !== "" && json.length <= LONGEST_TEXT;
  return { type: "text", text: cut(text, LONGEST_TEXT), json: fits ? parse(json) : undefined };
}

/**
 * @param {unknown} error
 * @param {string} name
 */
function describe(error, name) {
  if (error instanceof LocatedError) {
    const { traceback } = error.description;
    return {
      ...error.description,
      traceback: cut(traceback.replace(SOURCE_PATH, name), LONGEST_MESSAGE),
    };
  }
  const frames = (isError(error) ? String(error.stack).split("\n") : []).filter(
    (line) =>
      /^\s+at /.test(line) && !line.includes(__dirname) && !/[ (]node:in|<anonymous>\)$/.test(line),
  );
  const place = frames.find((frame) => frame.includes(`${name}:`));
  const message = cut(messageOf(error), LONGEST_MESSAGE).replace(
    /^SyntaxError: .* has already been declared$/,
    "$& in an earlier cell, in another way; use another name, or reset the context",
  );
  const cause = isError(error) && error.cause ? [`Caused by: ${messageOf(error.cause)}`] : [];
  return {
    kind: "exception",
    message,
    line: place && Number.parseInt(place.split(`${name}:`)[1], 10),
    traceback: `${cut([message, ...frames, ...cause].join("\n"), 2 * LONGEST_MESSAGE)}\n`,
  };
}

/** @param {{code: string, number: number}} cell */
async function run({ code, number }) {
  const name = `cell-${number}`;
  try {
    const value = await new Promise((resolve, reject) => {
      current = { number, abandon: () => resolve(undefined) };
      evaluate(code, name).then(resolve, reject);
    });
    return { results: value === undefined ? [] : [resultOf(value)] };
  } catch (error) {
    // The inspector's own error, for a cell that was stopped, has nothing of the user's.
    const isOurs = isError(error) && error.code === "ERR_INSPECTOR_COMMAND";
    return { error: { ...describe(error, name), ...(isOurs && { traceback: "" }) } };
  }
}

/** @param {number} alarm */
function listenForInterrupts(alarm) {
  process.on("SIGINT", () => {}); // That is for the cell's children.
  const options = { workerData: { alarm, answered }, env: {} };
  new Worker(`${__dirname}/interrupter.js`, options).on("message", (number) => {
    if (number === current.number) current.abandon();
  });
}

/**
 * Output must be in the pipe before the report is, and a cell that is stopped within a write must
 * not leave the stream waiting for that write's end.
 * @param {any} stream
 */
function writeAtOnce(stream) {
  stream._handle.setBlocking(true);
  stream.write = (/** @type {any} */ chunk, /** @type {any[]} */ ...rest) => {
    const encoding = typeof rest[0] === "string" ? /** @type {BufferEncoding} */ (rest[0]) : "utf8";
    const bytes = typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk;
    for (let done = 0; done < bytes.length; ) done += writeSync(stream.fd, bytes, done);
    if (typeof rest.at(-1) === "function") rest.at(-1)(null);
    return true;
  };
}

const [channelFd, alarmFd] = process.argv.splice(2).map(Number);
const { load, globals } = loadersIn(process.cwd());
Object.assign(globalThis, globals);
Object.defineProperties(globalThis, { [IMPORT_ALIAS]: { value: load }, [OURS]: { value: shared } });
session.connect();
listenForInterrupts(alarmFd);
writeAtOnce(process.stdout);
writeAtOnce(process.stderr);
process.on("uncaughtException", (error) => {
  process.stderr.write(`Uncaught ${describe(error, "").traceback}`);
});

const channel = new Socket({ fd: channelFd });
createInterface({ input: channel }).on("line", async (line) => {
  const cell = parse(line);
  const report = await run(cell);
  await nextTurn(); // Rejections that the cell left unhandled are printed by then.
  Atomics.store(answered, 0, cell.number);
  Atomics.notify(answered, 0);
  channel.write(`${stringify(report)}\n`);
});
channel.write("{}\n");
