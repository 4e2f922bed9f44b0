// `require` and `import` for the user's code, as if it were a file in the working directory.

const { createRequire } = require("node:module");
const { pathToFileURL } = require("node:url");
const { SOURCE_PATH } = require("./failures.js");

const SOURCE_URL = pathToFileURL(SOURCE_PATH).href;
const ONLY_FOR_IMPORT = [
  "ERR_REQUIRE_ESM",
  "ERR_REQUIRE_ASYNC_MODULE",
  "ERR_PACKAGE_PATH_NOT_EXPORTED",
];

const plainRequire = createRequire(SOURCE_PATH);

/** @type {Set<string> | undefined} */
let allowed;

/**
 * The operator's policy on what the code itself may load. It is no boundary.
 * @param {string[]} names
 */
function allowOnly(names) {
  allowed = new Set(names.map((name) => name.replace(/^node:/, "")));
}

/** @param {string} specifier */
function checkAllowed(specifier) {
  if (!allowed || /^(\.|\/sandbox\/)/.test(specifier)) return;
  const steps = specifier.replace(/^node:/, "").split("/");
  if (steps.some((_, i) => allowed?.has(steps.slice(0, i + 1).join("/")))) return;
  const list = [...allowed].join(", ");
  throw new Error(`the module '${specifier}' is not allowed here (modules.javascript: ${list})`);
}

const userRequire = Object.assign((/** @type {string} */ specifier) => {
  checkAllowed(String(specifier));
  return plainRequire(specifier);
}, plainRequire);

/**
 * Tries `require` first: it is quicker, has the preloaded packages, and gives code that mixes the
 * two styles one copy of each.
 * @param {string} specifier
 * @returns {Promise<{members: any, main: unknown}>} The named exports, and the default one.
 */
async function importModule(specifier) {
  checkAllowed(specifier);
  if (!/^(data|file):/.test(specifier)) {
    try {
      const members = plainRequire(specifier);
      const isModule = members?.__esModule || members?.[Symbol.toStringTag] === "Module";
      return { members, main: isModule && "default" in members ? members.default : members };
    } catch (error) {
      if (!ONLY_FOR_IMPORT.includes(/** @type {any} */ (error)?.code)) throw error;
    }
  }
  const members = await import(
    specifier.startsWith(".") ? new URL(specifier, SOURCE_URL).href : specifier
  );
  return { members, main: members.default };
}

/** @param {{members: any, main: unknown}} loaded */
function namespaceOf({ members, main }) {
  return { ...members, default: main };
}

/** What `import(...)` and `import.meta` become. */
const userImport = Object.assign(
  async (/** @type {unknown} */ specifier) => namespaceOf(await importModule(String(specifier))),
  { meta: { url: SOURCE_URL, filename: SOURCE_PATH, dirname: "/sandbox/work" } },
);

module.exports = { allowOnly, importModule, namespaceOf, userImport, userRequire };
