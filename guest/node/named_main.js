// The calling convention `async function main(a, b)`, with inputs matched to parameters by name.

const { finish, onUncaught } = require("./ending.js");
const { UsageError, errorResult } = require("./failures.js");
const { encodeResult } = require("./outputs.js");
const places = require("./places.js");
const { evaluate } = require("./script.js");
const shim = require("./shim.js");
const { parametersOf } = require("./syntax.js");

// Long enough for a timer that does not count as something to wait for, such as an AbortSignal's.
const STALL_TURN_MS = 35;

/** @type {Record<string, (text: string) => unknown>} */
const DECODERS = {
  date: (text) => new Date(text),
  binary: (text) => Buffer.from(text, "base64"),
  file: places.here,
};

/**
 * @param {import("acorn").Pattern[]} parameters
 * @param {Record<string, unknown>} inputs
 */
function argumentsFor(parameters, inputs) {
  return parameters.map((parameter) => {
    const hasDefault = parameter.type === "AssignmentPattern";
    const target = hasDefault ? parameter.left : parameter;
    if (target.type !== "Identifier") return inputs;
    if (Object.hasOwn(inputs, target.name)) return inputs[target.name];
    // `main(params)` and `main(params = {})` can only mean all of them, but not `main(limit = 10)`.
    const couldBeAll = !hasDefault || parameter.right.type === "ObjectExpression";
    return parameters.length === 1 && couldBeAll ? inputs : undefined;
  });
}

/** The ways in which Node ends a program while `main` is still pending. */
function govern() {
  const fail = (/** @type {unknown} */ error) => finish(errorResult(error));
  onUncaught(fail);
  shim.whenIdle(STALL_TURN_MS, () =>
    fail(new UsageError("main never finished: it awaits a promise that nothing will settle")),
  );
  process.exit = (code) =>
    fail(new Error(`the code called process.exit(${code ?? ""}) before main returned`));
}

/** @param {import("./job.js").Job} job */
async function call({ code, inputs, input_types, output_types, max_depth }) {
  for (const [name, type] of Object.entries(input_types)) {
    if (type in DECODERS && inputs[name] !== null) inputs[name] = DECODERS[type](inputs[name]);
  }
  /** @type {{exports: any}} */
  const module = { exports: {} };
  const declared = await evaluate(code, {
    names: { module, exports: module.exports },
    result: 'typeof main === "undefined" ? null : main',
  });
  const main = declared ?? module.exports?.main ?? module.exports?.default ?? module.exports;
  if (typeof main !== "function") {
    throw new UsageError("the code must define a function `async function main(...)`");
  }
  const parameters = parametersOf(main);
  const value = await (parameters ? main(...argumentsFor(parameters, inputs)) : main(inputs));
  return encodeResult(value, output_types, max_depth);
}

module.exports = { call, govern };
