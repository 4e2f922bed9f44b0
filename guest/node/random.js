// V8 cannot be told to reseed Math.random, so every fork would draw the same numbers. This is a
// generator of the same kind, xoshiro128**, whose state is ours to renew.

const vm = require("node:vm");
const shim = require("./shim.js");

const state = new Int32Array(4);

/**
 * @param {number} word
 * @param {number} bits
 */
function rotate(word, bits) {
  return (word << bits) | (word >>> (32 - bits));
}

function nextWord() {
  const word = Math.imul(rotate(Math.imul(state[1], 5), 7), 9);
  const shifted = state[1] << 9;
  state[2] ^= state[0];
  state[3] ^= state[1];
  state[1] ^= state[2];
  state[0] ^= state[3];
  state[2] ^= shifted;
  state[3] = rotate(state[3], 11);
  return word;
}

function random() {
  return ((nextWord() >>> 5) * 2 ** 26 + (nextWord() >>> 6)) / 2 ** 53;
}

function reseed() {
  state.set(new Int32Array(shim.randomSeed()));
}

/** Call before loading any library: lodash, for one, keeps the function that it finds. */
function replaceMathRandom() {
  reseed();
  Math.random = random;

  // Each `vm` context has a Math of its own.
  const { runInContext } = vm.Script.prototype;
  const install = new vm.Script("(random) => { if (globalThis.Math) Math.random = random; }");
  const prepared = new WeakSet();
  vm.Script.prototype.runInContext = function (context, options) {
    if (vm.isContext(context) && !prepared.has(context)) {
      prepared.add(context);
      runInContext.call(install, context)(random);
    }
    return runInContext.call(this, context, options);
  };
}

module.exports = { replaceMathRandom, reseed };
