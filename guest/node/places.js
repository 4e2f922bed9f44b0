// Where a sandbox's own files are. With basic isolation that is not /sandbox, which the daemon and
// the fork server both take it for.

const { dirname } = require("node:path");

const USUAL = "/sandbox";

let root = USUAL;

/** @param {string} path */
function here(path) {
  return path.startsWith(`${USUAL}/`) ? root + path.slice(USUAL.length) : path;
}

/** @param {string} path */
function asUsual(path) {
  return path.startsWith(`${root}/`) ? USUAL + path.slice(root.length) : path;
}

/** Call in a new sandbox. Says whether it has moved. */
function settle() {
  process.chdir("."); // Or Node would give the directory that it remembers.
  root = dirname(process.cwd());
  if (root === USUAL) return false;
  Object.assign(process.env, { HOME: `${root}/home`, TMPDIR: `${root}/tmp` });
  return true;
}

module.exports = { asUsual, here, settle, isUsual: () => root === USUAL };
