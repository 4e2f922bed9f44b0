import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, indentOnInput } from "@codemirror/language";
import { searchKeymap } from "@codemirror/search";
import { Compartment, EditorState, type Extension } from "@codemirror/state";
import {
  drawSelection,
  EditorView,
  highlightActiveLine,
  highlightSpecialChars,
  keymap,
  lineNumbers,
} from "@codemirror/view";
import { useLayoutEffect, useRef } from "preact/hooks";
import { failingLine, markFailure } from "./failing_line";
import { useLatest } from "./hooks";
import { styleNonce } from "./nonce";
import { type Syntax, syntaxSupport } from "./syntax";

const syntaxSlot = new Compartment();

const BASICS: Extension = [
  EditorView.cspNonce.of(styleNonce),
  // A carriage return in the text then stays what it is, and is shown.
  EditorState.lineSeparator.of("\n"),
  EditorView.clipboardInputFilter.of((text) => text.replaceAll("\r\n", "\n")),
  highlightSpecialChars(),
  lineNumbers(),
  drawSelection(),
  failingLine,
];

/**
 * Left to type over a selection, Chromium would keep its colour in a style attribute, which the
 * Content-Security-Policy forbids.
 */
function typeOverSelection(event: InputEvent, view: EditorView): boolean {
  const { from, to, empty } = view.state.selection.main;
  const text = event.data;
  if (empty || event.inputType !== "insertText" || text === null) return false;
  const typing = () =>
    view.state.update(view.state.replaceSelection(text), {
      userEvent: "input.type",
      scrollIntoView: true,
    });
  const handlers = view.state.facet(EditorView.inputHandler);
  if (!handlers.some((handle) => handle(view, from, to, text, typing))) view.dispatch(typing());
  return true;
}

const EDITING: Extension = [
  EditorView.domEventHandlers({ beforeinput: typeOverSelection }),
  history(),
  highlightActiveLine(),
  indentOnInput(),
  bracketMatching(),
  closeBrackets(),
  keymap.of([
    ...closeBracketsKeymap,
    ...defaultKeymap,
    ...historyKeymap,
    ...searchKeymap,
    indentWithTab,
  ]),
];

export function Editor(props: {
  label: string;
  text: string;
  syntax?: Syntax;
  failure?: { line?: number; message: string };
  /** Without it, the text is only for reading. */
  onText?(text: string): void;
}) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView | undefined>(undefined);
  const shown = useRef(props.text);
  const latest = useLatest(props);

  useLayoutEffect(() => {
    const editor = new EditorView({
      parent: host.current ?? undefined,
      doc: props.text,
      extensions: [
        BASICS,
        props.onText ? EDITING : EditorState.readOnly.of(true),
        syntaxSlot.of([]),
        EditorView.contentAttributes.of({
          "aria-label": props.label,
          "aria-description": "To leave the editor, press Escape and then Tab.",
        }),
        EditorView.updateListener.of((update) => {
          if (!update.docChanged) return;
          shown.current = update.state.doc.toString();
          if (shown.current !== latest.current.text) latest.current.onText?.(shown.current);
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, []);

  useLayoutEffect(() => {
    if (props.text === shown.current) return;
    const to = view.current?.state.doc.length;
    view.current?.dispatch({ changes: { from: 0, to, insert: props.text } });
  }, [props.text]);

  useLayoutEffect(() => {
    view.current?.dispatch({ effects: syntaxSlot.reconfigure(syntaxSupport(props.syntax)) });
  }, [props.syntax]);

  useLayoutEffect(() => {
    if (view.current) markFailure(view.current, props.failure);
  }, [props.failure]);

  return <div ref={host} class="editor" />;
}
