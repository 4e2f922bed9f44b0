// A thread of kernel.js, which stops JavaScript that never returns to the event loop.

const { Session } = require("node:inspector");
const { Socket } = require("node:net");
const { createInterface } = require("node:readline");
const { parentPort, workerData } = require("node:worker_threads");

const PATIENCE_MS = 200;

/** @type {{alarm: number, answered: Int32Array}} */
const { alarm, answered } = workerData;

// An alarm names its cell, since that may have ended and the next begun by the time it is read.
createInterface({ input: new Socket({ fd: alarm, writable: false }) }).on("line", (line) => {
  const number = Number(line);
  parentPort?.postMessage(number);
  if (Atomics.wait(answered, 0, number - 1, PATIENCE_MS) !== "timed-out") return;
  const session = new Session();
  session.connectToMainThread();
  session.post("Runtime.terminateExecution", () => session.disconnect());
});
