// `require` and `import` for the user's code, as if it were a file in the working directory.

const { createRequire } = require("node:module");
const { dirname } = require("node:path");
const { pathToFileURL } = require("node:url");
const { SOURCE_PATH } = require("./failures.js");
const places = require("./places.js");

const WITHOUT_NETWORK =
  /^(node:)?(assert|buffer|crypto|events|fs|os|path|querystring|stream|timers|url|util|zlib)(\/|$)/;
const ONLY_FOR_IMPORT = [
  "ERR_REQUIRE_ESM",
  "ERR_REQUIRE_ASYNC_MODULE",
  "ERR_PACKAGE_PATH_NOT_EXPORTED",
];

let plainRequire = createRequire(SOURCE_PATH);

/** @type {((specifier: string) => void)[]} */
const checks = [];

/** @param {(specifier: string) => void} check Sees what the code itself loads, and may throw. */
function beforeEachModule(check) {
  checks.push(check);
}

/** @type {(() => void)[]} */
const putOff = [];

/** @param {() => void} action */
function beforeNetworkModules(action) {
  putOff.push(action);
}

/**
 * The operator's policy on what the code itself may load. It is no boundary.
 * @param {string[]} names
 */
function allowOnly(names) {
  const allowed = new Set(names.map((name) => name.replace(/^node:/, "")));
  beforeEachModule((specifier) => {
    if (/^(\.|\/sandbox\/)/.test(specifier)) return;
    const steps = specifier.replace(/^node:/, "").split("/");
    if (steps.some((_, i) => allowed.has(steps.slice(0, i + 1).join("/")))) return;
    const list = [...allowed].join(", ");
    throw new Error(`the module '${specifier}' is not allowed here (modules.javascript: ${list})`);
  });
}

/** @param {string} specifier */
function admit(specifier) {
  for (const check of checks) check(specifier);
  if (!WITHOUT_NETWORK.test(specifier)) putOff.pop()?.();
}

const userRequire = Object.assign((/** @type {string} */ specifier) => {
  admit(String(specifier));
  return plainRequire(specifier);
}, plainRequire);

/** @param {string} filename */
function metaOf(filename) {
  return { url: pathToFileURL(filename).href, filename, dirname: dirname(filename) };
}

/** For a sandbox whose working directory is not the usual one. */
function relocate() {
  userImport.meta = metaOf(places.here(SOURCE_PATH));
  plainRequire = createRequire(userImport.meta.filename);
  Object.assign(userRequire, plainRequire);
}

/**
 * Tries `require` first: it is quicker, has the preloaded packages, and gives code that mixes the
 * two styles one copy of each.
 * @param {string} specifier
 * @returns {Promise<{members: any, main: unknown}>} The named exports, and the default one.
 */
async function importModule(specifier) {
  admit(specifier);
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
    specifier.startsWith(".") ? new URL(specifier, userImport.meta.url).href : specifier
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
  { meta: metaOf(SOURCE_PATH) },
);

module.exports = {
  ONLY_FOR_IMPORT,
  allowOnly,
  beforeEachModule,
  beforeNetworkModules,
  importModule,
  namespaceOf,
  relocate,
  userImport,
  userRequire,
};
