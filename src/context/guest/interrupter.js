// A thread of kernel.js, which stops JavaScript that never returns to the event loop.

const { Session } = require("node:inspector");
const { Socket } = require("node:net");
const { parentPort, workerData } = require("node:worker_threads");

const PATIENCE_MS = 200;

/** @type {{alarm: number, heard: Int32Array}} */
const { alarm, heard } = workerData;

new Socket({ fd: alarm, writable: false }).on("data", () => {
  const before = Atomics.load(heard, 0);
  parentPort?.postMessage(null);
  if (Atomics.wait(heard, 0, before, PATIENCE_MS) !== "timed-out") return;
  const session = new Session();
  session.connectToMainThread();
  session.post("Runtime.terminateExecution", () => session.disconnect());
});
