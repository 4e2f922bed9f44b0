import { javascript } from "@codemirror/lang-javascript";
import { json } from "@codemirror/lang-json";
import { python } from "@codemirror/lang-python";
import {
  HighlightStyle,
  indentUnit,
  StreamLanguage,
  syntaxHighlighting,
} from "@codemirror/language";
import { css } from "@codemirror/legacy-modes/mode/css";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { html } from "@codemirror/legacy-modes/mode/xml";
import { yaml } from "@codemirror/legacy-modes/mode/yaml";
import type { Extension } from "@codemirror/state";
import { tags } from "@lezer/highlight";

const SYNTAXES = {
  python: { names: /\.pyi?$/i, load: () => [python(), indentUnit.of("    ")] },
  javascript: { names: /\.[cm]?jsx?$/i, load: () => javascript({ jsx: true }) },
  typescript: { names: /\.[cm]?tsx?$/i, load: () => javascript({ typescript: true }) },
  json: { names: /\.(json|ipynb)$/i, load: json },
  shell: { names: /\.(sh|bash|bashrc|profile)$/i, load: () => StreamLanguage.define(shell) },
  html: { names: /\.(html?|xml|svg)$/i, load: () => StreamLanguage.define(html) },
  css: { names: /\.css$/i, load: () => StreamLanguage.define(css) },
  yaml: { names: /\.ya?ml$/i, load: () => StreamLanguage.define(yaml) },
};

export type Syntax = keyof typeof SYNTAXES;

export const syntaxOfFile = (name: string) =>
  (Object.keys(SYNTAXES) as Syntax[]).find((syntax) => SYNTAXES[syntax].names.test(name));

// The style sheet has the colours, for both themes.
const HIGHLIGHTING = HighlightStyle.define([
  { tag: [tags.keyword, tags.tagName], class: "code-keyword" },
  { tag: [tags.string, tags.regexp], class: "code-string" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom], class: "code-literal" },
  { tag: [tags.comment, tags.meta], class: "code-comment" },
  {
    tag: [
      tags.function(tags.variableName),
      tags.function(tags.propertyName),
      tags.standard(tags.variableName),
      tags.className,
      tags.typeName,
      tags.attributeName,
    ],
    class: "code-name",
  },
]);

export const syntaxSupport = (syntax?: Syntax): Extension =>
  syntax ? [SYNTAXES[syntax].load(), syntaxHighlighting(HIGHLIGHTING)] : [];
