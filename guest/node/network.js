// Node's own clients ignore the proxy variables, so their connections are led to the proxy here.

const SYSTEM_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt";
const DISPATCHER = Symbol.for("undici.globalDispatcher.1");

/** @typedef {import("node:net").Socket} Socket */
/** @typedef {(error: Error | null, socket?: Socket) => void} Connected */

/** @type {(host: string) => boolean} */
let isDirect = () => false;

/**
 * @param {{host: string, port: number}} proxy
 * @param {string} host
 * @param {number | string} port
 * @param {Connected} done
 */
function tunnel(proxy, host, port, done) {
  const socket = require("node:net").connect(proxy);
  const authority = /^[^[].*:/.test(host) || host.startsWith(":") ? `[${host}]` : host;
  socket.write(`CONNECT ${authority}:${port} HTTP/1.1\r\n\r\n`);
  socket.once("error", done);
  // The proxy writes its head in one piece, and a TLS server never speaks first.
  socket.once("data", (head) => {
    socket.off("error", done);
    const [, status, reason] = /^\S+ (\d+) ?(.*)/.exec(head.toString()) ?? [];
    if (status?.startsWith("2")) return done(null, socket);
    socket.destroy();
    done(new Error(reason));
  });
}

/** @param {{host: string, port: number}} proxy */
function leadAgents(proxy) {
  const net = require("node:net");
  const plain = /** @type {any} */ (require("node:http").Agent.prototype);
  plain.createConnection = (/** @type {any} */ options, /** @type {Connected} */ done) => {
    // The proxy finds a plain request's server in its Host header, unless the code has set that.
    const hasOwnHost = Object.keys(options.headers ?? {}).some((name) => /^host$/i.test(name));
    const isForProxy = options.host === proxy.host && Number(options.port) === proxy.port;
    if (options.path || isDirect(options.host)) return net.connect(options);
    if (!hasOwnHost || isForProxy) return net.connect(proxy);
    tunnel(proxy, options.host, options.port, done);
  };

  const secure = /** @type {any} */ (require("node:https").Agent.prototype);
  const { createConnection } = secure;
  secure.createConnection = function (/** @type {any} */ options, /** @type {Connected} */ done) {
    if (isDirect(options.host)) return createConnection.call(this, options);
    tunnel(proxy, options.host, options.port, (error, socket) =>
      error ? done(error) : done(null, createConnection.call(this, { ...options, socket })),
    );
  };
}

/** @param {{host: string, port: number}} proxy */
function leadFetch(proxy) {
  /**
   * @param {{protocol: string, hostname: string, port: string, servername?: string}} target
   * @param {Connected} done
   */
  function connect({ protocol, hostname, port, servername }, done) {
    /** @type {(socket: Socket, event: string) => void} */
    const settle = (socket, event) => {
      socket.once("error", done).once(event, () => done(null, socket.off("error", done)));
    };
    if (isDirect(hostname)) {
      const isSecure = protocol === "https:";
      const target = { host: hostname, port: Number(port) || (isSecure ? 443 : 80) };
      if (isSecure) return settle(require("node:tls").connect(target), "secureConnect");
      return settle(require("node:net").connect(target), "connect");
    }
    if (protocol === "http:") return settle(require("node:net").connect(proxy), "connect");
    tunnel(proxy, hostname, port || 443, (error, socket) => {
      if (error) return done(error);
      const isAddress = require("node:net").isIP(hostname) !== 0;
      const name = servername || (isAddress ? undefined : hostname);
      const options = { socket, host: hostname, servername: name, ALPNProtocols: ["http/1.1"] };
      settle(require("node:tls").connect(options), "secureConnect");
    });
  }

  // Only on first use, since loading fetch takes longer than most runs.
  const plainFetch = fetch;
  let isLed = false;
  globalThis.fetch = (...request) => {
    if (!isLed) {
      new Headers();
      const shared = /** @type {any} */ (globalThis);
      shared[DISPATCHER] = new shared[DISPATCHER].constructor({ connect });
      isLed = true;
    }
    return plainFetch(...request);
  };
}

/** @param {string} certificates */
function trust(certificates) {
  const fs = require("node:fs");
  const bundle = `${fs.readFileSync(SYSTEM_CERTIFICATES)}\n${certificates}`;
  fs.writeFileSync(String(process.env.NODE_EXTRA_CA_CERTS), bundle);
  // Node read NODE_EXTRA_CA_CERTS long before this job was known.
  const tls = require("node:tls");
  const { createSecureContext } = tls;
  tls.createSecureContext = (options) => {
    const secure = createSecureContext(options);
    if (!options?.ca) secure.context.addCACert(certificates);
    return secure;
  };
}

/** @param {string} certificates To trust besides the image's; may be empty. */
function useProxy(certificates) {
  const { hostname, port } = new URL(String(process.env.http_proxy));
  const proxy = { host: hostname, port: Number(port) };
  leadAgents(proxy);
  leadFetch(proxy);
  if (certificates) trust(certificates);
}

// In a workspace every Node program starts with this, and may talk to servers of its own.
function useProxyInWorkspace() {
  if (!URL.canParse(process.env.http_proxy ?? "") || typeof fetch !== "function") return;
  isDirect = (host) =>
    /^(localhost|.*\.localhost|sandbox|0\.0\.0\.0|127\.[\d.]+|::1?)$/i.test(host);
  useProxy("");
}

module.exports = { useProxy, useProxyInWorkspace };
