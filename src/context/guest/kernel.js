// Runs cells of JavaScript as a notebook does. See driver.py.
//
// V8's own REPL mode, which only the inspector offers, gives top-level await and lets a cell declare
// a name again.

const { Session } = require("node:inspector");
const Module = require("node:module");
const { Socket } = require("node:net");
const { createInterface } = require("node:readline");
const { pathToFileURL } = require("node:url");
const { inspect } = require("node:util");
const { Worker } = require("node:worker_threads");
const acorn = require("acorn");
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
let abandonCell = () => {};

/**
 * @param {string} text
 * @param {number} most
 */
function cut(text, most) {
  if (text.length <= most) return text;
  return `${text.slice(0, most)}... [${text.length - most} more characters]`;
}

/** Gives cells `require` and `import`, as if they were a file in the working directory. */
function furnishGlobals() {
  const filename = `${process.cwd()}/[cell].js`;
  /** @type {any} */
  const module = new Module(filename);
  module._compile("exports.load = (name, options) => import(name, options)", filename);
  const meta = { url: pathToFileURL(filename).href, filename, dirname: process.cwd() };
  const load = Object.assign(module.exports.load, { meta });
  module.exports = {};
  Object.assign(globalThis, {
    require: Object.assign(Module.createRequire(filename), { main: module }),
    module,
    exports: module.exports,
    __filename: filename,
    __dirname: meta.dirname,
  });
  Object.defineProperties(globalThis, {
    [IMPORT_ALIAS]: { value: load },
    [OURS]: { value: shared },
  });
  return load;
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
 * Whether JSON holds all of it.
 * @param {unknown} value
 * @param {number} depth
 * @returns {boolean}
 */
function isPlain(value, depth) {
  if (typeof value !== "object")
    return /string|boolean/.test(typeof value) || Number.isFinite(value);
  if (value === null || value instanceof Date) return true;
  const isContainer = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
  return isContainer && depth > 0 && Object.values(value).every((v) => isPlain(v, depth - 1));
}

/** @param {unknown} value */
function resultOf(value) {
  const text = inspect(value, { depth: 6, maxStringLength: LONGEST_TEXT });
  const result = { type: "text", text: cut(text, LONGEST_TEXT) };
  try {
    const json = stringify(value); // First, since it refuses circles.
    const fits = json.length <= LONGEST_TEXT && isPlain(value, DEEPEST_JSON);
    return fits ? { ...result, json: parse(json) } : result;
  } catch {
    return result;
  }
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
  const message = cut(messageOf(error), LONGEST_MESSAGE);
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
      abandonCell = () => resolve(undefined);
      // From the loop, so that stopping the cell cannot stop this function with it.
      setImmediate(() => evaluate(code, name).then(resolve, reject));
    });
    return { results: value === undefined ? [] : [resultOf(value)] };
  } catch (error) {
    return { error: describe(error, name) };
  }
}

/** @param {number} alarm */
function listenForInterrupts(alarm) {
  const heard = new Int32Array(new SharedArrayBuffer(4));
  process.on("SIGINT", () => {}); // That is for the cell's children.
  const options = { workerData: { alarm, heard }, env: {} };
  new Worker(`${__dirname}/interrupter.js`, options).on("message", () => {
    Atomics.add(heard, 0, 1);
    Atomics.notify(heard, 0);
    abandonCell();
  });
}

const [channelFd, alarmFd] = process.argv.splice(2).map(Number);
const load = furnishGlobals();
session.connect();
listenForInterrupts(alarmFd);
// Output must be in the pipes before the report is.
for (const stream of /** @type {any[]} */ ([process.stdout, process.stderr])) {
  stream._handle.setBlocking(true);
}
process.on("uncaughtException", (error) => console.error("Uncaught", error));

const channel = new Socket({ fd: channelFd });
createInterface({ input: channel }).on("line", async (line) => {
  const report = await run(parse(line));
  channel.write(`${stringify(report)}\n`);
});
channel.write("{}\n");
