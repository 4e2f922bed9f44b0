// The native half of the runner; see guest/shim/node_addon.cc.

/**
 * @typedef {object} Shim
 * @property {() => boolean} forkSandboxes Returns in each new sandbox; true if it may rehearse.
 * @property {() => void} awaitJob
 * @property {() => ArrayBuffer} randomSeed 16 bytes from the kernel.
 * @property {() => void} watchForStall Fails the run once nothing is left to wait for.
 * @property {() => string} readJob Also puts the input files in place.
 * @property {(result: Buffer) => never} finish Also sends the working directory.
 */

const addon = { exports: /** @type {Shim} */ ({}) };
process.dlopen(addon, `${__dirname}/shim.node`);
module.exports = addon.exports;
