// The native half of the runner; see guest/shim/node_addon.cc.

/**
 * @typedef {object} Shim
 * @property {() => boolean} forkSandboxes Returns in each new sandbox; true if it may rehearse.
 * @property {() => number} awaitJob Gives the pid.
 * @property {() => ArrayBuffer} randomSeed 16 bytes from the kernel.
 * @property {(turnMs: number, callback: () => void) => void} whenIdle Calls back each time that
 *   nothing has been left to wait for during a dozen turns. It replaces any earlier callback.
 * @property {() => string} readJob Also puts the input files in place.
 * @property {(result: Buffer) => never} finish Also sends the working directory.
 */

const addon = { exports: /** @type {Shim} */ ({}) };
process.dlopen(addon, `${__dirname}/shim.node`);
module.exports = addon.exports;
