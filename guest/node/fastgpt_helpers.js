// The functions that FastGPT's code finds without requiring them.

const MOST_DELAY_MS = 10_000;

/** @param {unknown} text */
function countToken(text) {
  return Math.ceil(String(text).length / 4);
}

/** @param {string} text */
function strToBase64(text, prefix = "") {
  return prefix + Buffer.from(text).toString("base64");
}

/**
 * @param {string} algorithm
 * @param {string} secret
 */
function createHmac(algorithm, secret) {
  const timestamp = String(Date.now());
  const hmac = require("node:crypto").createHmac(algorithm, secret);
  const sign = encodeURIComponent(hmac.update(`${timestamp}\n${secret}`).digest("base64"));
  return { timestamp, sign };
}

/** @param {number} ms */
function delay(ms) {
  if (ms > MOST_DELAY_MS) throw new Error(`Delay must be <= ${MOST_DELAY_MS}ms`);
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * @param {number} port
 * @param {string} request
 * @returns {Promise<Buffer>}
 */
function exchange(port, request) {
  return new Promise((resolve, reject) => {
    /** @type {Buffer[]} */
    const pieces = [];
    const daemon = require("node:net").connect(port, "127.0.0.1").on("error", reject);
    daemon.on("data", (piece) => pieces.push(piece));
    daemon.on("end", () => resolve(Buffer.concat(pieces)));
    daemon.write(request);
  });
}

/**
 * @typedef {object} RequestOptions
 * @property {string} [method]
 * @property {object} [headers]
 * @property {unknown} [body]
 * @property {number} [timeout] In seconds.
 * @property {number} [timeoutMs]
 */

/** @param {{count: number, port: number, refusal?: string}} http */
function helpersFor(http) {
  let count = 0;

  /**
   * The daemon makes it; see src/api/fastgpt/http_helper.h.
   * @param {string} url
   * @param {RequestOptions} [options]
   */
  async function httpRequest(url, options) {
    if (++count > http.count) throw new Error("Request limit exceeded");
    if (http.refusal) throw new Error(http.refusal);
    const { method, headers, body, timeout = 0, timeoutMs } = options ?? {};
    const content = typeof body === "string" || body == null ? (body ?? "") : JSON.stringify(body);
    const head = JSON.stringify({
      url: new URL(url).href,
      method,
      headers,
      size: Buffer.byteLength(content),
      timeout_ms: Number(timeoutMs) || timeout * 1000,
    });
    const bytes = await exchange(http.port, `${head}\n${content}`);
    const end = bytes.lastIndexOf("\n");
    const reply = JSON.parse(bytes.toString("utf8", end + 1));
    if (reply.error) throw new Error(reply.error);
    return { ...reply, data: bytes.toString("utf8", 0, end) };
  }

  return { SystemHelper: { httpRequest }, httpRequest, countToken, strToBase64, createHmac, delay };
}

module.exports = { helpersFor };
