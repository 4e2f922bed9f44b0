// Programs that send a request. They take the key from the environment, so they are safe to share.

import { formatJson, prettyJson } from "../api/json";

const shellQuoted = (text: string) => `'${text.replaceAll("'", String.raw`'\''`)}'`;

// No line of JSON can be the word that ends the document.
const curl = (url: string, request: object) => `curl --globoff ${shellQuoted(url)} \\
  -H "Authorization: Bearer $SANDLOT_API_KEY" \\
  -H 'Content-Type: application/json' \\
  --data-binary @- <<'REQUEST'
${prettyJson(request)}
REQUEST
`;

// Far more lines than this would nest a sum too deeply for a parser.
const MOST_LINES = 500;

/** JSON's literals are also those of both languages. Text gets one for each line. */
function literalsOf(value: unknown): string[] {
  const lines = typeof value === "string" ? value.split(/(?<=\n)/) : [value];
  return (lines.length <= MOST_LINES ? lines : [value]).map((line) => JSON.stringify(line));
}

function pythonScalar(value: unknown, indent: string): string {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  const literals = literalsOf(value);
  if (literals.length === 1) return literals.join();
  return `(${literals.map((literal) => `\n${indent}    ${literal}`).join("")}\n${indent})`;
}

const javascriptScalar = (value: unknown, indent: string) =>
  literalsOf(value).join(` +\n${indent}  `);

const python = (url: string, request: object) => `import json
import os
import urllib.request

run = ${prettyJson(request, pythonScalar, "    ")}
request = urllib.request.Request(
    ${JSON.stringify(url)},
    data=json.dumps(run).encode(),
    headers={
        "Authorization": "Bearer " + os.environ["SANDLOT_API_KEY"],
        "Content-Type": "application/json",
    },
)
with urllib.request.urlopen(request) as response:
    print(json.dumps(json.load(response), indent=2))
`;

function javascriptBody(request: object): string {
  const text = formatJson(request);
  const survives = JSON.stringify(JSON.parse(text)) === text && !text.includes('"__proto__"');
  if (survives) return `const body = JSON.stringify(${prettyJson(request, javascriptScalar)});`;
  // These can only be within strings, where JSON has escapes for them.
  const escaped = prettyJson(request).replaceAll("`", "\\u0060").replace(/\$\{/g, "\\u0024{");
  return `// As text, since JavaScript would change some of its values.
const body = String.raw\`${escaped}\`;`;
}

const javascript = (url: string, request: object) => `${javascriptBody(request)}

fetch(${JSON.stringify(url)}, {
  method: "POST",
  headers: {
    Authorization: \`Bearer \${process.env.SANDLOT_API_KEY}\`,
    "Content-Type": "application/json",
  },
  body,
})
  .then((response) => response.text())
  .then(console.log);
`;

export const SNIPPETS = { curl, Python: python, JavaScript: javascript };
