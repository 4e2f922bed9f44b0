// The calling convention of a whole program, whose result is what it prints and its exit code.

const fs = require("node:fs");
const { finish, onExit, onUncaught } = require("./ending.js");
const { describe, failureResult } = require("./failures.js");
const { userRequire } = require("./modules.js");
const { evaluate } = require("./script.js");
const shim = require("./shim.js");

const REHEARSAL = {
  options: { preload: "" },
  code: `function main({ a }) { return { a }; }
    var given = JSON.parse(Buffer.from("eyJhIjoxfQ==", "base64").toString("utf-8"));
    console.log(JSON.stringify(main(given)).slice(99));`,
};

/** @type {ReturnType<typeof describe> | undefined} */
let failure;

/** @param {unknown} error */
function crash(error) {
  failure = describe(error);
  process.stderr.write(failure.traceback ?? failure.message);
  process.exit(1);
}

/** @param {number} code */
function end(code) {
  failure ??= { kind: "exception", message: `the program exited with code ${code}` };
  finish(code === 0 ? '{"reply":{}}' : failureResult(failure, { exit_code: code }));
}

let isWarned = false;

function onIdle() {
  // A listener may find more to do.
  if (!isWarned && process.listenerCount("beforeExit") > 0) {
    isWarned = process.emit("beforeExit", Number(process.exitCode ?? 0));
  } else if (process.listenerCount("exit") > 0 || process.exitCode) {
    process.exit();
  } else {
    finish('{"reply":{}}');
  }
}

function govern() {
  onUncaught(crash);
  onExit(end);
  shim.whenIdle(0, onIdle);
}

/** @param {import("./job.js").Job} job */
async function call({ code, options }) {
  const module = { exports: {} };
  const require = Object.assign((/** @type {string} */ name) => userRequire(name), userRequire, {
    main: module,
  });
  // Dify's launcher leaves `fs` in scope.
  const names = { fs, module, exports: module.exports, require };
  const setting = { names, result: "undefined", prologue: options.preload, isPlain: true };
  // Not from a promise's callback, where others would run before those of `nextTick`.
  process.nextTick(() =>
    evaluate(code, setting).catch((error) => process.emit("uncaughtException", error)),
  );
  return undefined;
}

/** @param {import("./job.js").Job} job */
function mayStayInside({ code, options }) {
  return !options.preload && !/fetch|process\.env/.test(code);
}

module.exports = { REHEARSAL, call, govern, mayStayInside };
