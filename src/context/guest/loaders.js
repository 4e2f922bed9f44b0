// `require` and `import` for cells, as if they were a file in a directory.

const { existsSync } = require("node:fs");
const Module = require("node:module");
const { pathToFileURL } = require("node:url");

/**
 * Node remembers that a package was missing, and would not load it once it has been installed. So
 * it is not asked.
 * @param {NodeJS.Require} plainRequire
 * @param {string} specifier
 */
function checkInstalled(plainRequire, specifier) {
  const name = /^(@[^/]+\/)?[\w-][^/:]*(?=\/|$)/.exec(specifier)?.[0];
  const places = name && plainRequire.resolve.paths(specifier);
  if (!places || places.some((place) => existsSync(`${place}/${name}`))) return;
  const message = `Cannot find module '${specifier}'; install it with: npm install ${name}`;
  throw Object.assign(new Error(message), { code: "MODULE_NOT_FOUND" });
}

/** @param {string} dirname */
function loadersIn(dirname) {
  const filename = `${dirname}/[cell].js`;
  const plainRequire = Module.createRequire(filename);
  /** @type {any} */
  const cell = new Module(filename);
  cell._compile("module.exports = (name, options) => import(name, options)", filename);
  const plainImport = cell.exports;
  cell.exports = {};

  const load = async (
    /** @type {string} */ specifier,
    /** @type {unknown} */ options = undefined,
  ) => {
    checkInstalled(plainRequire, specifier);
    return plainImport(specifier, options);
  };
  load.meta = { url: pathToFileURL(filename).href, filename, dirname };
  const checkedRequire = (/** @type {string} */ specifier) => {
    checkInstalled(plainRequire, specifier);
    return plainRequire(specifier);
  };
  const globals = {
    require: Object.assign(checkedRequire, plainRequire, { main: cell }),
    module: cell,
    exports: cell.exports,
    __filename: filename,
    __dirname: dirname,
  };
  return { load, globals };
}

module.exports = { loadersIn };
