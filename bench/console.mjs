// Times the web console in Chromium, with a long history and a large folder. docs/performance.md
// explains the method.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parseArgs } from "node:util";
import { launchChromium } from "../tests/sdk/chromium.mjs";

const { values: options } = parseArgs({
  options: {
    sandlot: { type: "string", default: "build/sandlot" },
    scale: { type: "string", default: "1" },
    turns: { type: "string", default: "9" },
  },
});
const KEY = "bench-key";
const RUNS = Math.round(100_000 * options.scale);
const FILES = Math.round(10_000 * options.scale);

async function startDaemon(directory) {
  const settings = ["--listen", "127.0.0.1:0", "--data-dir", directory];
  const child = spawn(options.sandlot, ["serve", ...settings], {
    env: { ...process.env, SANDLOT_API_KEY: KEY },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const lines = [];
  for await (const line of createInterface({ input: child.stderr })) {
    lines.push(line);
    if (!line.includes('"listening"')) continue;
    setImmediate(() => child.stderr.resume());
    return { child, url: `http://${JSON.parse(line).address}/` };
  }
  throw new Error(`the daemon did not start:\n${lines.join("\n")}`);
}

/** Gives the workspace's id. */
async function fill(url) {
  async function post(path, body) {
    const headers = { Authorization: `Bearer ${KEY}` };
    const request = { method: "POST", headers, body: JSON.stringify(body) };
    const response = await fetch(`${url}v1/${path}`, request);
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
  // The oldest, so that a filter for it has to pass all the others.
  await post("runs", { language: "javascript", code: "const main = () => ({})" });
  const code = `def run(inputs):\n${"    print(inputs.n)\n".repeat(20)}    return {}`;
  const input_fields = [{ name: "n", type: "integer" }];
  let made = 1;
  const client = async () => {
    // One in a hundred has a valid input. The others are recorded alike, but need no sandbox.
    while (made < RUNS) {
      const inputs = { n: made++ % 100 === 0 ? 1 : "none" };
      await post("runs", { language: "python", code, inputs, input_fields });
    }
  };
  await Promise.all(Array.from({ length: 8 }, client));
  const { id } = await post("workspaces", { app: "bench", user: "ann" });
  const command = `mkdir many; for n in {1..${FILES}}; do echo "text $n" >many/f$n; done`;
  await post(`workspaces/${id}/exec`, { command });
  return id;
}

/** Runs in the page: does one thing, and waits for the frame that shows `text` in `shown`. */
async function timeStep({ address, target, key, value, shown, text = "" }) {
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const isShown = () =>
    [...document.querySelectorAll(shown)].some((each) => each.textContent.includes(text));
  if (isShown()) throw new Error(`${shown} is there before the step`);
  const element = target && document.querySelector(target);
  const start = performance.now();
  if (address) {
    location.hash = address;
  } else if (key) {
    element.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  } else if (value !== undefined) {
    element.value = value;
    for (const type of ["input", "change"]) element.dispatchEvent(new Event(type));
  } else {
    element.click();
  }
  await new Promise((done, fail) => {
    const observer = new MutationObserver(() => isShown() && done(observer.disconnect()));
    observer.observe(document.body, {
      subtree: true,
      childList: true,
      characterData: true,
      attributes: true,
    });
    setTimeout(() => fail(new Error(`${shown} did not appear`)), 120_000);
    if (isShown()) done();
  });
  await painted();
  return performance.now() - start;
}

const stepsFor = (workspace) => ({
  "Open the history": { address: "#/runs", shown: "tbody tr:nth-child(50)" },
  "Its next page": {
    target: "[aria-label=Pages] button:last-child",
    shown: "tbody tr:first-child:not([data-old])",
  },
  "Filter for the oldest run alone": {
    target: "search .labelled:nth-child(3) select",
    value: "javascript",
    shown: "tbody tr:only-child",
    text: "JavaScript",
  },
  "Open that run": { target: "tbody a", shown: ".cm-line", text: "const main" },
  "Open the workspace": { address: `#/workspaces/${workspace}`, shown: ".tree", text: "many" },
  "Open the folder": { target: "#tree-row-0", shown: "#tree-row-9", text: "f9" },
  "Go to its last file": {
    target: ".tree",
    key: "End",
    shown: `#tree-row-${FILES}[aria-selected=true]`,
  },
  "Open that file": { target: ".tree", key: "Enter", shown: ".cm-line", text: `text ${FILES}` },
  "Find a file, with 200 ms for more keys": {
    target: "[type=search]",
    value: `f${FILES - 1}`,
    shown: "#tree-row-0",
    text: `many/f${FILES - 1}`,
  },
  "Show the whole folder again": {
    target: "[type=search]",
    value: "",
    shown: `#tree-row-${FILES}`,
  },
});

/** Runs in the page: the times of 60 frames that scroll from the top of the tree to its end. */
async function timeScrolling() {
  const tree = document.querySelector(".tree");
  const times = [];
  for (let frame = 0, last = await new Promise(requestAnimationFrame); frame < 60; frame++) {
    tree.scrollTop = (tree.scrollHeight * frame) / 60;
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times;
}

async function measure(browser, url, workspace) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
  await page.goto(url);
  await page.getByLabel("API key").fill(KEY);
  await page.keyboard.press("Enter");
  await page.locator(".cm-line").first().waitFor();
  const sizes = await page.evaluate(() => performance.getEntries().map((e) => e.transferSize ?? 0));
  const times = {};
  const note = (name, ...more) => {
    times[name] = [...(times[name] ?? []), ...more];
  };
  for (let turn = 0; turn < options.turns; turn++) {
    for (const [name, step] of Object.entries(stepsFor(workspace))) {
      await page.locator("tbody tr").evaluateAll((rows) => {
        for (const row of rows) row.dataset.old = "";
      });
      note(name, await page.evaluate(timeStep, step));
    }
    note("A frame, scrolling through it in 60", ...(await page.evaluate(timeScrolling)));
  }
  return { firstLoad: sizes.reduce((a, b) => a + b), times };
}

function report({ firstLoad, times }) {
  const [runs, files] = [RUNS, FILES].map((number) => number.toLocaleString("en"));
  console.log(`The first load: ${(firstLoad / 1024).toFixed(0)} KiB\n`);
  console.log(`| With ${runs} runs and ${files} files | Median, ms | Slowest, ms |\n|---|--:|--:|`);
  for (const [name, sample] of Object.entries(times)) {
    sample.sort((a, b) => a - b);
    const [median, slowest] = [sample[sample.length >> 1], sample.at(-1)].map(Math.round);
    console.log(`| ${name} | ${median} | ${slowest} |`);
  }
}

const directory = mkdtempSync(join(tmpdir(), "sandlot-bench-"));
const { child, url } = await startDaemon(join(directory, "data"));
let browser;
try {
  const workspace = await fill(url);
  browser = await launchChromium();
  report(await measure(browser, url, workspace));
} finally {
  await browser?.close();
  child.kill();
  await once(child, "exit");
  rmSync(directory, { recursive: true });
}
