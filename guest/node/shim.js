// The native half of the runner; see guest/shim/node_addon.cc.
"use strict";

/**
 * @typedef {object} Shim
 * @property {() => boolean} forkSandboxes Returns in each new sandbox; true if it may rehearse.
 * @property {() => void} announceReady
 * @property {() => ArrayBuffer} randomSeed 16 bytes from the kernel.
 * @property {() => never} exit
 */

const addon = { exports: /** @type {Shim} */ ({}) };
process.dlopen(addon, `${__dirname}/shim.node`);
module.exports = addon.exports;
