// Reads the user's code with acorn.

const acorn = require("acorn");
const { LocatedError } = require("./failures.js");

/** Stands in for the keyword in `import(...)` and `import.meta`, and is just as long. */
const IMPORT_ALIAS = "$mport";

/**
 * @typedef {object} Import
 * @property {string} specifier
 * @property {number} line
 * @property {{local: string, imported: string}[]} bindings `imported` is "*" for all.
 */

/** @typedef {{start: number, end: number, text: string}} Edit */

/** Notes, in `importUses`, where `import` is used within an expression. */
const Parser = acorn.Parser.extend(
  (/** @type {any} */ Base) =>
    /** @type {any} */ (
      class extends Base {
        /** @type {number[]} */
        importUses = [];

        /**
         * @param {any} node
         * @param {string} type
         */
        finishNode(node, type) {
          const isMeta = type === "MetaProperty" && node.meta.name === "import";
          if (isMeta || type === "ImportExpression") this.importUses.push(node.start);
          if (type === "Program") node.importUses = this.importUses;
          return super.finishNode(node, type);
        }
      }
    ),
);

/** @type {acorn.Options} */
const OPTIONS = {
  ecmaVersion: "latest",
  allowImportExportEverywhere: true,
  allowAwaitOutsideFunction: true,
};

/** So that the range of `(a)` includes its parentheses. */
const PROGRAM_OPTIONS = { ...OPTIONS, preserveParens: true };

/**
 * @param {string} code
 * @returns {acorn.Program & {importUses: number[]}}
 */
function parse(code) {
  try {
    return /** @type {any} */ (Parser.parse(code, PROGRAM_OPTIONS));
  } catch (error) {
    const { message, loc } = /** @type {Error & {loc?: acorn.Position}} */ (error);
    const text = `SyntaxError: ${message.replace(/ \(\d+:\d+\)$/, "")}`;
    const shown = loc
      ? `${code.split(/\r\n?|[\n\u2028\u2029]/)[loc.line - 1]}\n${" ".repeat(loc.column)}^\n`
      : "";
    throw new LocatedError("syntax", text, loc?.line, shown);
  }
}

/** @param {acorn.ImportDeclaration["specifiers"][number]} specifier */
function importedName(specifier) {
  if (specifier.type === "ImportDefaultSpecifier") return "default";
  if (specifier.type === "ImportNamespaceSpecifier") return "*";
  const { imported } = specifier;
  return imported.type === "Identifier" ? imported.name : String(imported.value);
}

/**
 * Blanks out whatever a function body may not hold of a top-level statement.
 * @param {acorn.Program["body"][number]} node
 * @returns {Edit | undefined}
 */
function editFor(node) {
  const { start, end } = node;
  if (node.type === "ExportDefaultDeclaration") {
    const { declaration } = node;
    const declaresName =
      declaration.type.endsWith("Declaration") && "id" in declaration && declaration.id;
    const text = declaresName ? ";" : ";exports.default=";
    return { start, end: declaration.start, text };
  }
  if (node.type === "ExportNamedDeclaration") {
    return { start, end: node.declaration?.start ?? end, text: ";" };
  }
  const isModuleSyntax = node.type === "ImportDeclaration" || node.type === "ExportAllDeclaration";
  return isModuleSyntax ? { start, end, text: ";" } : undefined;
}

/**
 * @param {string} code
 * @param {Edit[]} edits
 */
function applyKeepingLines(code, edits) {
  let edited = "";
  let done = 0;
  for (const { start, end, text } of edits.sort((a, b) => a.start - b.start)) {
    const blank = code.slice(start, end).replace(/./g, " ");
    edited +=
      code.slice(done, start) + text + blank.replace(new RegExp(`^ {0,${text.length}}`), "");
    done = end;
  }
  return edited + code.slice(done);
}

/**
 * Makes the code fit to be the body of an async function, with every line where it was.
 * @param {string} code
 * @returns {{body: string, imports: Import[]}}
 */
function toFunctionBody(code) {
  const program = parse(code);
  /** @type {Edit[]} */
  const edits = program.importUses.map((start) => ({ start, end: start + 6, text: IMPORT_ALIAS }));
  if (code.startsWith("#!")) edits.push({ start: 0, end: 2, text: "//" });
  /** @type {Import[]} */
  const imports = [];
  for (const node of program.body) {
    const edit = editFor(node);
    if (edit) edits.push(edit);
    if (node.type !== "ImportDeclaration") continue;
    imports.push({
      specifier: String(node.source.value),
      line: acorn.getLineInfo(code, node.start).line,
      bindings: node.specifiers.map((s) => ({ local: s.local.name, imported: importedName(s) })),
    });
  }
  return { body: applyKeepingLines(code, edits), imports };
}

/**
 * Undefined for a function that has no source, such as a bound one.
 * @param {Function} callable
 * @returns {acorn.Pattern[] | undefined}
 */
function parametersOf(callable) {
  const source = Function.prototype.toString.call(callable);
  // A method's source is an expression only inside an object.
  for (const text of [source, `{${source}}`]) {
    try {
      /** @type {any} */
      const node = acorn.parseExpressionAt(text, 0, OPTIONS);
      const parameters = (node.properties?.[0].value ?? node).params;
      if (parameters) return parameters;
    } catch {}
  }
  return undefined;
}

module.exports = { IMPORT_ALIAS, parametersOf, toFunctionBody };
