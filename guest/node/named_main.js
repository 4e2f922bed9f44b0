// The calling convention `async function main(a, b)`, with inputs matched to parameters by name.

const { UsageError } = require("./failures.js");
const { evaluate } = require("./script.js");
const { parametersOf } = require("./syntax.js");

/** @type {Record<string, (text: string) => unknown>} */
const DECODERS = {
  date: (text) => new Date(text),
  binary: (text) => Buffer.from(text, "base64"),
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

/** @param {import("./job.js").Job} job */
async function call({ code, inputs, input_types }) {
  for (const [name, type] of Object.entries(input_types)) {
    if (type in DECODERS && inputs[name] !== null) inputs[name] = DECODERS[type](inputs[name]);
  }
  const main = await evaluate(code, "main");
  if (typeof main !== "function") {
    throw new UsageError("the code must define a function `async function main(...)`");
  }
  const parameters = parametersOf(main);
  return parameters ? main(...argumentsFor(parameters, inputs)) : main(inputs);
}

module.exports = { call };
