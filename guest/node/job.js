// Turns a job into its result, by way of the module that it names as its calling convention.

const { errorResult } = require("./failures.js");
const { allowOnly, beforeNetworkModules } = require("./modules.js");
const namedMain = require("./named_main.js"); // Loaded while a cold process waits for its job.
const { useProxy } = require("./network.js");
const places = require("./places.js");

const CERTIFICATES = "/sandbox/code/certificates.pem";

/**
 * @typedef {object} Job
 * @property {string} convention
 * @property {any} options The convention's own.
 * @property {string} code
 * @property {number} max_depth
 * @property {Record<string, string>} input_types
 * @property {Record<string, string>} output_types
 * @property {Record<string, any>} inputs
 * @property {Record<string, string>} [environment]
 * @property {{certificates: string}} [network]
 * @property {string[]} [modules]
 */

/**
 * @typedef {object} Convention
 * @property {(job: Job) => void} govern Does what lasts, such as to settle how the process ends.
 * @property {(job: Job) => Promise<string | undefined>} call Without a result, the process goes on.
 * @property {(job: Job) => boolean} [mayStayInside] Whether its environment and its network can
 *   wait until it loads a module that would use them. Setting them up takes longer than most runs.
 * @property {object} [REHEARSAL] A job for the fork server, which is not governed.
 */

/** @type {Record<string, () => Convention>} */
const CONVENTIONS = {
  named_main: () => namedMain,
  fastgpt: () => require("./fastgpt.js"),
  script: () => require("./program.js"),
  lambda_handler: () => require("./lambda_handler.js"),
};

/** Gives the jobs that they would have rehearsed. */
function loadConventions() {
  return Object.entries(CONVENTIONS).flatMap(([convention, load]) => {
    const loaded = load();
    CONVENTIONS[convention] = () => loaded;
    return loaded.REHEARSAL ? [JSON.stringify({ convention, ...loaded.REHEARSAL })] : [];
  });
}

/**
 * @param {string} _key
 * @param {unknown} value
 * @param {{source: string}} [context]
 */
function keepEveryDigit(_key, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && context && /^-?\d+$/.test(context.source) ? BigInt(context.source) : value;
}

/** @param {Job} job */
function surround({ environment = {}, network }) {
  for (const [name, value] of Object.entries(environment)) {
    process.env[name] = value === CERTIFICATES ? places.here(value) : value;
  }
  if (network) useProxy(network.certificates);
}

/**
 * @param {string} payload
 * @param {boolean} isRehearsal
 */
async function perform(payload, isRehearsal) {
  try {
    // A reviver makes parsing several times slower, and only long numbers need it.
    const hasLongNumber =
      payload.startsWith('{"convention":"named_main"') && /[\s,:[-]\d{16}/.test(payload);
    /** @type {Job} */
    const job = JSON.parse(payload, hasLongNumber ? keepEveryDigit : undefined);
    const convention = CONVENTIONS[job.convention]();
    if (!convention.mayStayInside?.(job)) surround(job);
    else if (job.network) beforeNetworkModules(() => surround(job));
    if (job.modules) allowOnly(job.modules);
    if (!isRehearsal) convention.govern(job);
    return await convention.call(job);
  } catch (error) {
    return errorResult(error);
  }
}

module.exports = { loadConventions, perform };
