// The client of bench/sandboxes.cc. It prints the median of each job in milliseconds, as JSON.

import assert from "node:assert/strict";
import { request } from "node:http";
import { json, text } from "node:stream/consumers";
import { ConnectionConfig, Sandbox } from "@alibaba-group/opensandbox";

const { port, key, turns, image, docker } = JSON.parse(process.argv[2]);
const command = "echo $((6 * 7))";
const medians = {};

async function native(method, path, body) {
  const response = await fetch(`http://127.0.0.1:${port}/v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${key}` },
    body: JSON.stringify(body),
  });
  assert(response.ok);
  return response.json();
}

function engine(method, path, body) {
  const options = {
    socketPath: docker,
    method,
    path,
    headers: { "Content-Type": "application/json" },
  };
  return new Promise((resolve, reject) => {
    request(options, (response) => {
      if (response.statusCode >= 300) return text(response).then(reject);
      resolve(response.statusCode === 204 ? text(response) : json(response));
    }).end(JSON.stringify(body));
  });
}

// The jobs take turns, and the first turn is not counted. What a job returns is called untimed.
async function measure(count, jobs) {
  const times = new Map(Object.keys(jobs).map((name) => [name, []]));
  for (let turn = 0; turn <= count; turn++) {
    for (const [name, job] of Object.entries(jobs)) {
      const start = performance.now();
      const after = await job(turn);
      if (turn > 0) times.get(name).push(performance.now() - start);
      await after?.();
    }
  }
  for (const [name, all] of times) medians[name] = all.sort((a, b) => a - b)[all.length >> 1];
}

function create(options) {
  const connectionConfig = new ConnectionConfig({ domain: `127.0.0.1:${port}`, apiKey: key });
  return Sandbox.create({ connectionConfig, image: "any:1", ...options });
}

async function run(sandbox) {
  assert.equal((await sandbox.commands.run(command)).logs.stdout[0].text, "42");
}

const checked = (sandbox) => () => run(sandbox).then(() => sandbox.kill());

const creations = {
  create: async () => checked(await create({})),
  fastgpt: async () =>
    checked(
      await create({
        entrypoint: ["/home/sandbox/entrypoint.sh"],
        env: { IDE_AGENT_ENABLED: "true" },
        volumes: [{ name: "workspace", pvc: { claimName: "bench" }, mountPath: "/workspace" }],
        networkPolicy: {
          defaultAction: "allow",
          egress: [{ action: "deny", target: "localhost" }],
        },
      }),
    ),
  "native create": async (turn) => {
    const { id } = await native("POST", "workspaces", { app: "bench", user: turn });
    return () => native("DELETE", `workspaces/${id}`);
  },
};
if (docker) {
  const filters = JSON.stringify({ reference: [`localhost/sandlot:${image}-*`] });
  const [{ Id: Image }] = await engine(
    "GET",
    `/images/json?filters=${encodeURIComponent(filters)}`,
  );
  creations.docker = async () => {
    const container = { Image, Entrypoint: ["sleep", "1000"], HostConfig: { NetworkMode: "none" } };
    const { Id } = await engine("POST", "/containers/create", container);
    await engine("POST", `/containers/${Id}/start`);
    return () => engine("DELETE", `/containers/${Id}?force=1`);
  };
}
await measure(turns, creations);

const sandbox = await create({});
const pause = () => new Promise((resolve) => setTimeout(resolve, 10));
await measure(10 * turns, {
  command: () => run(sandbox).then(() => pause),
  "native command": async () => {
    const { stdout } = await native("POST", `workspaces/${sandbox.id}/exec`, { command });
    assert.equal(stdout, "42\n");
    return pause;
  },
});
await sandbox.kill();
console.log(JSON.stringify(medians));
process.exit();
