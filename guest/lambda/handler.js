// The function on AWS Lambda. Lambda reuses this process, so each run gets one of its own and an
// empty /tmp. src/backend/lambda/lambda_event.cc makes the event and reads the reply.

const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const { constants } = require("node:os");
const { setTimeout: sleep } = require("node:timers/promises");

const DESCRIPTORS = { stdout: 1, stderr: 2, result: 4 };
const LOOK_MS = 20;

/**
 * @typedef {object} Event
 * @property {number} timeout_ms
 * @property {number} cpu_ms
 * @property {number} memory_bytes
 * @property {number} reply_bytes
 * @property {number} console_bytes
 */

/** @param {string} pid */
function inspect(pid) {
  try {
    process.kill(Number(pid), 0); // What is another user's is not a run's.
    const stat = fs.readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const [user, system, childrenUser, childrenSystem] = fields.slice(11, 15).map(Number);
    const childrenMs = 10 * (childrenUser + childrenSystem);
    const cpuMs = 10 * (user + system) + childrenMs;
    // One whose first thread has ended looks dead too.
    if (fields[0] === "Z" && fields[17] === "1") return [];
    return [{ pid: Number(pid), cpuMs, childrenMs, memoryBytes: 4096 * Number(fields[21]) }];
  } catch {
    return [];
  }
}

const cpuOfChildren = () => inspect(String(process.pid))[0].childrenMs;
const pids = () => fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name));
const LAMBDAS_OWN = new Set(pids());

function processesOfRuns() {
  return pids().flatMap((pid) => (LAMBDAS_OWN.has(pid) ? [] : inspect(pid)));
}

async function killAll() {
  for (let alive = processesOfRuns(); alive.length > 0; alive = processesOfRuns()) {
    for (const { pid } of alive) {
      try {
        process.kill(pid, "SIGKILL");
      } catch (error) {
        if (/** @type {NodeJS.ErrnoException} */ (error).code !== "ESRCH") throw error;
      }
    }
    await sleep(1);
  }
}

/** @param {Buffer} directory As bytes, since a name need not be UTF-8. */
function empty(directory) {
  for (const name of fs.readdirSync(directory, "buffer")) {
    const path = Buffer.concat([directory, Buffer.from("/"), name]);
    if (fs.lstatSync(path).isDirectory()) {
      fs.chmodSync(path, 0o700);
      empty(path);
      fs.rmdirSync(path);
    } else {
      fs.unlinkSync(path);
    }
  }
}

async function cleanUp() {
  await killAll();
  empty(Buffer.from("/tmp"));
}

/** @param {Event} event */
function start(event) {
  for (const name of ["work", "home", "tmp", "code"]) {
    fs.mkdirSync(`/tmp/run/${name}`, { recursive: true });
  }
  for (const name of ["task", "node_modules"]) {
    fs.symlinkSync(`${__dirname}/${name}`, `/tmp/run/${name}`);
  }
  fs.writeFileSync("/tmp/event", JSON.stringify(event));
  const stdin = fs.openSync("/tmp/event", "r");
  fs.unlinkSync("/tmp/event");
  // Not our environment, which has the role's credentials.
  const { PATH, LD_LIBRARY_PATH } = process.env;
  const heap = `--max-old-space-size=${Math.floor((event.memory_bytes / 2 ** 20) * 0.75)}`;
  const child = spawn(process.execPath, [heap, `${__dirname}/node/start.js`, "node-cold"], {
    cwd: "/tmp/run/work",
    env: { PATH, LD_LIBRARY_PATH, USER: "sandbox", LANG: "C.UTF-8", TZ: "UTC" },
    stdio: [stdin, "pipe", "pipe", "ignore", "pipe"],
    detached: true,
  });
  fs.closeSync(stdin);
  return child;
}

/** @param {Event} event */
async function run(event) {
  const began = performance.now();
  const before = cpuOfChildren();
  const child = start(event);
  const reply = { stopped: "", wall_ms: 0, cpu_ms: 0, peak_bytes: 0 };
  const stop = (/** @type {string} */ why) => {
    reply.stopped ||= why;
    child.kill("SIGKILL");
  };

  let room = event.reply_bytes;
  const outputs = Object.entries(DESCRIPTORS).map(async ([name, fd]) => {
    const pieces = [];
    let left = name === "result" ? Infinity : event.console_bytes;
    for await (const data of /** @type {import("node:stream").Readable} */ (child.stdio[fd])) {
      if (Math.min(data.length, left) > room) stop("size");
      const size = Math.min(data.length, left, room);
      if (size > 0) pieces.push(data.subarray(0, size));
      left -= size;
      room -= size;
    }
    return Buffer.concat(pieces);
  });
  const looking = setInterval(() => {
    const alive = processesOfRuns();
    const cpuMs = alive.reduce((sum, each) => sum + each.cpuMs, 0);
    reply.cpu_ms = Math.max(reply.cpu_ms, cpuMs);
    reply.peak_bytes = Math.max(reply.peak_bytes, ...alive.map((each) => each.memoryBytes));
    if (reply.peak_bytes > event.memory_bytes) stop("memory");
    if (reply.cpu_ms >= event.cpu_ms) stop("cpu");
    if (performance.now() - began >= event.timeout_ms) stop("time");
  }, LOOK_MS);

  const [code, signal] = await once(child, "exit").finally(() => clearInterval(looking));
  reply.wall_ms = performance.now() - began;
  reply.cpu_ms = Math.max(reply.cpu_ms, cpuOfChildren() - before);
  await killAll();
  const [stdout, stderr, result] = await Promise.all(outputs);
  if (signal && stderr.includes("JavaScript heap out of memory")) reply.stopped ||= "memory";
  return {
    ...reply,
    status: code ?? -constants.signals[/** @type {NodeJS.Signals} */ (signal)],
    stdout: stdout.toString("base64"),
    stderr: stderr.toString("base64"),
    result: result.toString("base64"),
  };
}

exports.handle = async (/** @type {Event} */ event) => {
  try {
    await cleanUp(); // Lambda keeps /tmp even when it has had to start this process anew.
    return await run(event);
  } finally {
    await cleanUp().catch(() => {});
  }
};
