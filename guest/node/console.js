// Node's own stdout and stderr are tied to the descriptors that they first saw, and may hold text
// back. These write at once to whatever 1 and 2 are now, so that nothing is lost on a kill.

const { writeSync } = require("node:fs");
const { Writable } = require("node:stream");

/**
 * @param {number} fd
 * @param {Buffer} bytes
 */
function writeAll(fd, bytes) {
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(fd, bytes, written);
    } catch (error) {
      // A child process that shares the pipe may have made it non-blocking.
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") throw error;
    }
  }
}

/** One line of text is most of what is printed, and the stream's machinery costs more than a run. */
function shortenPlainLines() {
  const { log, group } = console;
  const { write } = process.stdout;
  let isIndented = false;
  console.group = console.groupCollapsed = (...label) => {
    isIndented = true;
    group(...label);
  };
  console.log = (...values) => {
    const isPlain = !isIndented && process.stdout.write === write && !process.stdout.writableCorked;
    if (!isPlain || values.length !== 1 || typeof values[0] !== "string") return log(...values);
    writeAll(1, Buffer.from(`${values[0]}\n`));
  };
}

function useBlockingConsole() {
  for (const [name, fd] of Object.entries({ stdout: 1, stderr: 2 })) {
    const stream = new Writable({
      write(bytes, _encoding, done) {
        writeAll(fd, bytes);
        done();
      },
    });
    Object.defineProperty(process, name, { value: Object.assign(stream, { fd }) });
  }
  shortenPlainLines();
}

module.exports = { useBlockingConsole };
