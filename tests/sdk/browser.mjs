// Lets Python call Playwright: one line of JSON in, one out. An object travels as {"handle": n}.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { launchChromium } from "./chromium.mjs";

const browser = await launchChromium();

/** A tab in a profile of its own, which notes what a page must never do. */
class Visit {
  faults = [];
  warningsOnLeaving = 0;

  async open(hostname, timeout) {
    const context = await browser.newContext({
      viewport: { width: 1360, height: 900 },
      reducedMotion: "reduce",
      locale: "en-GB",
      timezoneId: "Asia/Tokyo",
    });
    context.setDefaultTimeout(timeout);
    context.on("weberror", (error) => this.faults.push(`error: ${error.error().stack}`));
    // Chromium logs each breach of a Content-Security-Policy as an error; so too each refusal.
    context.on("console", (message) => {
      const isRefusal = message.text().startsWith("Failed to load resource: ");
      if (message.type() === "error" && !isRefusal) this.faults.push(`log: ${message.text()}`);
    });
    context.on("request", (request) => {
      const url = new URL(request.url());
      if (url.hostname && url.hostname !== hostname) this.faults.push(`request: ${url}`);
    });
    context.on("dialog", (dialog) => {
      if (dialog.type() === "beforeunload") this.warningsOnLeaving++;
      else this.faults.push(`dialog: ${dialog.message()}`);
      return dialog.accept();
    });
    this.page = await context.newPage();
    return this.page;
  }

  report() {
    return { faults: this.faults, warningsOnLeaving: this.warningsOnLeaving };
  }

  async download(button) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), button.click()]);
    return [download.suggestedFilename(), readFileSync(await download.path(), "base64")];
  }

  async upload(button, files) {
    const [chooser] = await Promise.all([this.page.waitForEvent("filechooser"), button.click()]);
    await chooser.setFiles(files);
  }
}

const objects = [{ visit: () => new Visit() }];

function revive(_, value) {
  if (value?.handle !== undefined) return objects[value.handle];
  if (value?.base64 !== undefined) return Buffer.from(value.base64, "base64");
  return value;
}

const isData = (value) =>
  typeof value !== "object" || [undefined, Object, Array].includes(value?.constructor);

for await (const line of createInterface({ input: process.stdin })) {
  const { target, names, values } = JSON.parse(line, revive);
  try {
    const owner = names.slice(0, -1).reduce((object, name) => object[name], target);
    const value = await owner[names.at(-1)](...values);
    console.log(JSON.stringify(isData(value) ? { value } : { handle: objects.push(value) - 1 }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
await browser.close();
