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

/** @param {string} source Starts with one line of ours. */
function compile(source) {
  try {
    return new vm.Script(source, { filename: SOURCE_PATH, lineOffset: -1 });
  } catch (error) {
    // What acorn allows and this V8 does not. The stack starts with "PATH:LINE".
    const line = Number.parseInt(String(/** @type {Error} */ (error).stack).split(":")[1], 10);
    throw new LocatedError("syntax", messageOf(error), line);
  }
}

/**
 * Returns what the code declares or exports as `entry`, or else its default export.
 * @param {string} code
 * @param {string} entry
 * @returns {Promise<unknown>}
 */
async function evaluate(code, entry) {
  const { body, imports } = toFunctionBody(code);
  /** @type {{exports: any}} */
  const module = { exports: {} };
  /** @type {Map<string, unknown>} */
  const scope = new Map(
    Object.entries({
      require: userRequire,
      module,
      exports: module.exports,
      __filename: SOURCE_PATH,
      __dirname: userImport.meta.dirname,
      [IMPORT_ALIAS]: userImport,
    }),
  );
  const imported = imports.flatMap(({ bindings }) => bindings.map(({ local }) => local));
  const names = [...new Set([...scope.keys(), ...imported])];
  // The names belong to an outer function, so that the code may declare them again.
  const script = compile(
    `(${names}) => async () => {\n${body}\n;return typeof ${entry} === "undefined" ? null : ${entry}}`,
  );
  for (const statement of imports) {
    for (const [name, value] of await bind(statement)) scope.set(name, value);
  }
  const declared = await script.runInThisContext()(...names.map((name) => scope.get(name)))();
  const exported = module.exports;
  return declared ?? exported?.[entry] ?? exported?.default ?? exported;
}

module.exports = { evaluate };
