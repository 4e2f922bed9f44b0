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
    require("util").format("%s", JSON.stringify(main(given)));`,
};

/** @type {ReturnType<typeof describe> | undefined} */
let failure;

/** @param {unknown} error */
function crash(error) {
  failure = describe(error);
  process.stderr.write(failure.traceback ?? failure.message);
  process.exit(1);
}

function govern() {
  shim.fitHeapToJob();
  onUncaught(crash);
  onExit((code) => {
    failure ??= { kind: "exception", message: `the program exited with code ${code}` };
    finish(code === 0 ? '{"reply":{}}' : failureResult(failure, { exit_code: code }));
  });
  let isWarned = false;
  shim.whenIdle(0, () => {
    // A listener may find more to do.
    if (isWarned || !process.emit("beforeExit", Number(process.exitCode ?? 0))) process.exit();
    isWarned = true;
  });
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
  setImmediate(() =>
    evaluate(code, setting).catch((error) => process.emit("uncaughtException", error)),
  );
  return undefined;
}

module.exports = { REHEARSAL, call, govern };
