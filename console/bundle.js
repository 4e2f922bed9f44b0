// node bundle.js DIRECTORY: writes there what the daemon serves, each file also compressed.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const directory = process.argv[2];
if (!directory) throw new Error("usage: node bundle.js DIRECTORY");

const { outputFiles, metafile } = buildSync({
  entryPoints: [
    { in: "src/main.tsx", out: "main" },
    { in: "src/styles/main.css", out: "main" },
    { in: "src/terminal/emulator.ts", out: "emulator" },
  ],
  outdir: directory,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  legalComments: "none",
  banner: { js: "// The licences of the libraries in this file are in notices.txt, beside it." },
  metafile: true,
  write: false,
  logLevel: "warning",
});

/** The licence of each library of which something is in the bundles. */
function notices() {
  const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const folders = inputs.flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []);
  const sections = [...new Set(folders)].sort().map((folder) => {
    const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const licence = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
    if (!licence) throw new Error(`${name} has no licence file`);
    return `${name} ${version}\n\n${readFileSync(join(folder, licence), "utf8").trim()}\n`;
  });
  const rule = `\n${"-".repeat(80)}\n`;
  return ["Sandlot's web console contains these libraries.\n", ...sections].join(rule);
}

/**
 * @param {string} name
 * @param {string | Uint8Array} content
 */
function emit(name, content) {
  writeFileSync(`${directory}/${name}`, content);
  writeFileSync(`${directory}/${name}.gz`, gzipSync(content, { level: 9 }));
}

mkdirSync(directory, { recursive: true });
for (const file of outputFiles) emit(basename(file.path), file.contents);
emit("icon.svg", readFileSync("icon.svg"));
emit("notices.txt", notices());
