// Stands in for the native shim, which needs a newer C library than Lambda's. The event comes on
// stdin, and the result goes to its pipe as src/channel/job.h says.

const fs = { ...require("node:fs") }; // The code may replace what it finds there.
const { dirname } = require("node:path");

const RESULT_FD = 4;
const [FILE, UNCHANGED_INPUT, FILE_TOO_LARGE, DIRECTORY, LINK, SPECIAL, EXIT] = Array(7).keys();
const SLASH = Buffer.from("/");
const WORK = Buffer.from(`${process.cwd()}/`);
const { reallyExit, emit } = /** @type {any} */ (process);
const { setTimeout } = globalThis;

/** @type {Map<string, string>} */
const inputs = new Map();
let mostFileBytes = 0;

/** @param {import("node:fs").Stats} status */
const versionOf = ({ ino, size, mtimeMs }) => `${ino} ${size} ${mtimeMs}`;

function readJob() {
  const event = JSON.parse(fs.readFileSync(0, "utf8"));
  mostFileBytes = event.file_bytes;
  for (const [path, content] of Object.entries(event.files)) {
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, content, "base64");
    // File times are coarse. Set back a little, this one is sure to change with any write.
    const earlier = new Date(Date.now() - 1000);
    fs.utimesSync(path, earlier, earlier);
    inputs.set(path, versionOf(fs.statSync(path)));
  }
  return `${event.job.slice(0, -1)},"code":${fs.readFileSync(`${__dirname}/../code.json`)}}`;
}

/**
 * @param {number} kind
 * @param {Buffer} path
 * @param {number} size
 */
function writeFrame(kind, path, size) {
  const frame = Buffer.alloc(24);
  frame.write("\0fram");
  frame.writeUInt8(kind, 5);
  frame.writeUInt16LE(path.length, 6);
  frame.writeBigUInt64LE(BigInt(size), 16);
  fs.writeFileSync(RESULT_FD, Buffer.concat([frame, path]));
}

/**
 * @param {Buffer} path
 * @param {import("node:fs").Stats} status
 */
function kindOf(path, status) {
  if (status.isDirectory()) return DIRECTORY;
  if (!status.isFile()) return status.isSymbolicLink() ? LINK : SPECIAL;
  if (inputs.get(String(path)) === versionOf(status)) return UNCHANGED_INPUT;
  return status.size > mostFileBytes ? FILE_TOO_LARGE : FILE;
}

/** @param {Buffer} prefix As bytes, since a name need not be UTF-8. */
function sendDirectory(prefix) {
  const directory = Buffer.concat([WORK, prefix]);
  if (!fs.existsSync(directory)) return;
  fs.chmodSync(directory, 0o700);
  for (const name of fs.readdirSync(directory, "buffer")) {
    const [path, fullPath] = [prefix, directory].map((start) => Buffer.concat([start, name]));
    const status = fs.lstatSync(fullPath);
    const kind = kindOf(path, status);
    writeFrame(kind, path, status.size);
    if (kind === DIRECTORY) sendDirectory(Buffer.concat([path, SLASH]));
    if (kind !== FILE) continue;
    fs.chmodSync(fullPath, 0o400);
    fs.writeFileSync(RESULT_FD, fs.readFileSync(fullPath).subarray(0, status.size));
  }
}

/** @param {Buffer} result */
function finish(result) {
  fs.writeFileSync(RESULT_FD, result);
  if (result.toString("latin1", 0, 10) === '{"outputs"') sendDirectory(Buffer.alloc(0));
  const peak = /VmHWM:\s*(\d+)/.exec(fs.readFileSync("/proc/self/status", "latin1"));
  writeFrame(EXIT, Buffer.alloc(0), Number(peak?.[1] ?? 0));
  reallyExit.call(process, 0);
}

/**
 * Takes Node's own "beforeExit", which the runner passes on to the code if it is to have it.
 * @param {number} turnMs
 * @param {() => void} callback
 */
function whenIdle(turnMs, callback) {
  let hasWaited = false;
  let isCallingBack = false;
  const onEmptyLoop = () => {
    setTimeout(() => {}, hasWaited ? 0 : 12 * turnMs);
    hasWaited = !hasWaited;
    if (hasWaited) return;
    isCallingBack = true;
    try {
      callback();
    } finally {
      isCallingBack = false;
    }
  };
  /** @type {(name: string, ...values: unknown[]) => unknown} */
  const intercept = (name, ...values) =>
    name === "beforeExit" && !isCallingBack ? onEmptyLoop() : emit.call(process, name, ...values);
  Object.assign(process, { emit: intercept });
}

module.exports = { finish, readJob, whenIdle };
