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
}

module.exports = { useBlockingConsole };
