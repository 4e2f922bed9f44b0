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

const userRequire = createRequire(SOURCE_PATH);

/**
 * Tries `require` first: it is quicker, has the preloaded packages, and gives code that mixes the
 * two styles one copy of each.
 * @param {string} specifier
 * @returns {Promise<{members: any, main: unknown}>} The named exports, and the default one.
 */
async function importModule(specifier) {
  if (!/^(data|file):/.test(specifier)) {
    try {
      const members = userRequire(specifier);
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

module.exports = { importModule, namespaceOf, userImport, userRequire };
