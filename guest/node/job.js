// Turns a job into its result: loads the code, calls it, and reports what came of that.

const { errorResult } = require("./failures.js");
const { allowOnly } = require("./modules.js");
const namedMain = require("./named_main.js");
const { useProxy } = require("./network.js");
const { encodeResult } = require("./outputs.js");

/**
 * @typedef {object} Job
 * @property {string} convention
 * @property {string} code
 * @property {number} max_depth
 * @property {Record<string, string>} input_types
 * @property {Record<string, string>} output_types
 * @property {Record<string, any>} inputs
 * @property {Record<string, string>} [environment]
 * @property {{certificates: string}} [network]
 * @property {string[]} [modules]
 */

/** @type {Record<string, (job: Job) => Promise<unknown>>} */
const CONVENTIONS = { named_main: namedMain.call };

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function keepEveryDigit(_key, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && context && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/**
 * @param {string} payload
 * @returns {Promise<string>}
 */
async function perform(payload) {
  try {
    // A reviver makes parsing several times slower, and only long numbers need it.
    const hasLongNumber = /[\s,:[-]\d{16}/.test(payload);
    /** @type {Job} */
    const job = JSON.parse(payload, hasLongNumber ? keepEveryDigit : undefined);
    if (job.environment) Object.assign(process.env, job.environment);
    if (job.network) useProxy(job.network.certificates);
    if (job.modules) allowOnly(job.modules);
    const value = await CONVENTIONS[job.convention](job);
    return encodeResult(value, job.output_types, job.max_depth);
  } catch (error) {
    return errorResult(error);
  }
}

module.exports = { perform };
