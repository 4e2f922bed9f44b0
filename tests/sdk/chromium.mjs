// Starts the Chromium that is on PATH, able to reach this machine and no other.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** A name for 127.0.0.1 that, unlike localhost, gets none of a secure page's powers. */
const PLAIN_HOST = "sandlot.test";

export function launchChromium() {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = candidates.find(existsSync);
  if (!executablePath) throw new Error("there is no chromium on PATH");
  const names = `MAP ${PLAIN_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`;
  return chromium.launch({
    executablePath,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      `--host-resolver-rules=${names}`,
    ],
  });
}
