// Makes calls with OpenSandbox's SDK: one line of JSON in, one out. Bytes travel as {"base64": ...},
// and {"streamed": BYTES} is sent piece by piece.

import { createInterface } from "node:readline";
import { ConnectionConfig, Sandbox, SandboxManager } from "@alibaba-group/opensandbox";

const sandboxes = new Map();

async function* pieces(bytes) {
  for (let at = 0; at < bytes.length; at += 50_000) yield bytes.subarray(at, at + 50_000);
}

function revive(_, value) {
  if (value?.base64 !== undefined) return new Uint8Array(Buffer.from(value.base64, "base64"));
  return value?.streamed === undefined ? value : pieces(value.streamed);
}

const replace = (_, value) =>
  value instanceof Uint8Array ? { base64: Buffer.from(value).toString("base64") } : value;

async function perform({ connection, sandbox, method, args }) {
  const connectionConfig = new ConnectionConfig(connection);
  if (method === "create" || method === "connect") {
    const found = await Sandbox[method]({ ...args[0], connectionConfig });
    sandboxes.set(found.id, found);
    return found.id;
  }
  const names = method.split(".");
  const last = names.pop();
  const top = sandbox ? sandboxes.get(sandbox) : SandboxManager.create({ connectionConfig });
  return names.reduce((object, name) => object[name], top)[last](...args);
}

for await (const line of createInterface({ input: process.stdin })) {
  const reply = await perform(JSON.parse(line, revive)).then(
    (value) => ({ value: value ?? null }),
    ({ statusCode, rawBody, message }) => ({
      status: statusCode,
      code: (typeof rawBody === "string" ? JSON.parse(rawBody) : rawBody)?.code,
      message,
    }),
  );
  console.log(JSON.stringify(reply, replace));
}
process.exit();
