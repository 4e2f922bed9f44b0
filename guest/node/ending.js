// How a run ends. Node's own exit would wait for threads that the fork left behind.

const shim = require("./shim.js");

/**
 * @param {string} result
 * @returns {never}
 */
function finish(result) {
  return shim.finish(Buffer.from(result));
}

/** @param {(error: unknown, origin: string) => void} handle Unless the code has a handler. */
function onUncaught(handle) {
  process.on("uncaughtException", (error, origin) => {
    if (process.listenerCount("uncaughtException") === 1) handle(error, origin);
  });
}

/** @param {(code: number) => void} handle Called after the listeners for "exit". */
function onExit(handle) {
  Object.assign(process, { reallyExit: (/** @type {number} */ code) => handle(code & 0xff) });
}

module.exports = { finish, onExit, onUncaught };
