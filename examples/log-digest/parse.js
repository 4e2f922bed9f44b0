// Reads an access log in the common format, with the seconds that each request took at the end.

import { readFile } from "node:fs/promises";

const ENTRY = /"[A-Z]+ ([^ ?]+)[^"]*" (\d{3}) \S+ ([\d.]+)/g;

/** @param {string} log */
export async function main(log) {
  const entries = [...(await readFile(log, "utf8")).matchAll(ENTRY)];
  const requests = entries.map(([, path, status, seconds]) => ({
    path,
    status: Number(status),
    ms: Math.round(Number(seconds) * 1000),
  }));
  return { requests };
}
