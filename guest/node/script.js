// Runs the top level of the user's code, which may use `import`, `require` and `await` together.

const vm = require("node:vm");
const { LocatedError, SOURCE_PATH, messageOf } = require("./failures.js");
const { importModule, namespaceOf, userImport, userRequire } = require("./modules.js");
const { IMPORT_ALIAS, toFunctionBody } = require("./syntax.js");

/**
 * @param {import("./syntax.js").Import} statement
 * @returns {Promise<[string, unknown][]>}
 */
async function bind({ specifier, line, bindings }) {
  try {
    const loaded = await importModule(specifier);
    return bindings.map(({ local, imported }) => {
      if (imported === "*") return [local, namespaceOf(loaded)];
      if (imported === "default") return [local, loaded.main];
      if (imported in Object(loaded.members)) return [local, loaded.members[imported]];
      throw new Error(`the module '${specifier}' has no export named '${imported}'`);
    });
  } catch (error) {
    throw new LocatedError("exception", messageOf(error), line);
  }
}

/**
 * @param {string} head Whole lines of ours.
 * @param {string} rest
 */
function compile(head, rest) {
  try {
    const lineOffset = 1 - head.split("\n").length;
    return new vm.Script(head + rest, { filename: SOURCE_PATH, lineOffset });
  } catch (error) {
    // The stack starts with "PATH:LINE".
    const line = Number.parseInt(String(/** @type {Error} */ (error).stack).split(":")[1], 10);
    throw new LocatedError("syntax", messageOf(error), line);
  }
}

/**
 * @typedef {object} Setting
 * @property {Record<string, unknown>} names What the code finds in scope, besides `require`.
 * @property {string} result An expression, for when the code has run.
 * @property {string} [prologue] Code that comes first.
 * @property {boolean} [isPlain] Syntax errors are then in V8's words, as on other services.
 */

/**
 * Unless it has import statements, the code starts before this returns.
 * @param {string} code
 * @param {Setting} setting
 * @returns {Promise<unknown>}
 */
async function evaluate(code, { names: given, result, prologue = "", isPlain = false }) {
  const needsEdits = !isPlain || /\b(import|export)\b|^#!/.test(code);
  const { body, imports } = needsEdits ? toFunctionBody(code) : { body: code, imports: [] };
  const { filename, dirname } = userImport.meta;
  /** @type {Record<string, unknown>} */
  const scope = {
    __proto__: null,
    require: userRequire,
    __filename: filename,
    __dirname: dirname,
    [IMPORT_ALIAS]: userImport,
    ...given,
  };
  for (const { bindings } of imports) for (const { local } of bindings) scope[local] = undefined;
  // The names belong to an outer function, so that the code may declare them again.
  const script = compile(
    `(${Object.keys(scope)}) => {${prologue}\n;return async () => {\n`,
    `${body}\n;return ${result}}}`,
  );
  for (const statement of imports) {
    for (const [name, value] of await bind(statement)) scope[name] = value;
  }
  return script.runInThisContext()(...Object.values(scope))();
}

module.exports = { evaluate };
