// What each fork server loads beforehand. Nothing here may draw random bytes or use libuv's
// threads: every sandbox would inherit the cached bytes, and none the threads.

const { Console } = require("node:console");
const { existsSync } = require("node:fs");
const { Writable } = require("node:stream");
const { userRequire } = require("./modules.js");

const COMMON = ["crypto", "querystring", "timers/promises", "url", "util"];

/** @type {Record<string, string[]>} */
const PACKAGES = {
  node: [],
  "node-libs": ["axios", "crypto-js", "dayjs", "lodash", "moment", "qs", "uuid"],
};

/** @param {string} runtime */
function preload(runtime) {
  // An operator's own image may lack a package.
  const packages = PACKAGES[runtime].filter((name) => existsSync(`/node_modules/${name}`));
  for (const name of [...COMMON, ...packages]) userRequire(name);
  // Formatting is compiled, and ICU's tables are opened, on first use.
  const discard = new Writable({ write: (_bytes, _encoding, done) => done() });
  new Console(discard).log("%s", new Date().toLocaleString(), { list: [1.5, "text"] });
}

module.exports = { preload };
