// Makes the calls that RetryRules in e2e/clients.py asks for on stdin, and prints each outcome.
import { openAsBlob, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { Sandlot, SandlotError } from "sandlot";
import { all } from "./common.mjs";

const job = { language: "python", code: "def run(): return {}" };
const command = "echo >>ran";
writeFileSync("content", new Uint8Array(1 << 20));

const calls = {
  run: async ({ api }) => (await api.runs.run(job)).id,
  submit: async ({ api }) => (await api.runs.submit(job)).id,
  flow: async ({ api }) => (await api.flows.run({ nodes: { a: job } })).nodes.a.id,
  upload: ({ api }) => api.files.upload("bytes", "name"),
  exec: async ({ box }) => (await box.exec(command)).exit_code,
  stream: ({ box }) => all(box.stream(command)),
  start: ({ box }) => box.start(command),
  cell: ({ box }) => box.runCell(`import os; os.system('${command}')`),
  move: ({ box }) => box.files.move("ran", "moved"),
  write: async ({ box }) => (await box.files.write("written", await openAsBlob("content"))).size,
  write_stream: ({ box }) => box.files.write("written", Readable.from([Buffer.from("a")])),
  async follow({ api, id }) {
    let printed = "";
    for await (const event of api.runs.follow(id)) {
      if (!printed) await api.request("GET", "/v1/usage");
      printed += event.text ?? event.result.status;
    }
    return printed;
  },
};

async function attempt(name, url, apiKey, id) {
  const api = new Sandlot({ url, apiKey, retries: 2 });
  const box = id.startsWith("ws_") ? await api.workspaces.get(id) : undefined;
  try {
    return { value: await calls[name]({ api, box, id }) };
  } catch (error) {
    if (!(error instanceof SandlotError)) throw error;
    const refusal = error.kind && { kind: error.kind, retry_after: error.retryAfter ?? null };
    return { error: error.name, may_have_run: error.mayHaveRun, ...refusal };
  }
}

for await (const line of createInterface(process.stdin)) {
  console.log(JSON.stringify(await attempt(...JSON.parse(line))));
}
