// Drives an official MCP client. The argument says how to connect. Then each line of JSON is a
// request, and is answered with one; "abort" cancels all that are under way.

import { createInterface } from "node:readline";

const LIBRARIES = {
  sdk: [
    "@modelcontextprotocol/sdk/client/index.js",
    "@modelcontextprotocol/sdk/client/streamableHttp.js",
    "@modelcontextprotocol/sdk/client/stdio.js",
  ],
  // Its successor, which speaks the revision that has no handshake.
  client: ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
};

const { library, url, headers, ...program } = JSON.parse(process.argv[2]);
const modules = await Promise.all(LIBRARIES[library].map((name) => import(name)));
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...modules,
);

const client = new Client(
  { name: "test", version: "1" },
  { versionNegotiation: { mode: { pin: "2026-07-28" } } },
);
await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
    : new StdioClientTransport(program),
);

const underWay = new Set();

async function perform({ method, params, timeout }) {
  const call = new AbortController();
  underWay.add(call);
  let progress = 0;
  const options = { signal: call.signal };
  if (timeout) {
    Object.assign(options, { timeout, resetTimeoutOnProgress: true, onprogress: () => progress++ });
  }
  const takesSchema = library === "sdk" && method === "callTool";
  try {
    return {
      result: await client[method](params, ...(takesSchema ? [undefined] : []), options),
      progress,
    };
  } catch (error) {
    return { error: { code: error.code, message: error.message } };
  } finally {
    underWay.delete(call);
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  if (request === "abort") for (const call of underWay) call.abort();
  else perform(request).then((reply) => console.log(JSON.stringify(reply)));
}
await client.close();
