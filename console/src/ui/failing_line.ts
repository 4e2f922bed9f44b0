// Marks the line at which a run failed, with the error beneath it, until the text is edited.

import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView, WidgetType } from "@codemirror/view";

class Message extends WidgetType {
  constructor(readonly text: string) {
    super();
  }

  toDOM() {
    const element = document.createElement("div");
    element.className = "failure-message";
    element.textContent = this.text;
    return element;
  }
}

const setMarks = StateEffect.define<DecorationSet>();

export const failingLine = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update(marks, transaction) {
    for (const effect of transaction.effects) if (effect.is(setMarks)) return effect.value;
    return transaction.docChanged ? Decoration.none : marks;
  },
  provide: (field) => EditorView.decorations.from(field),
});

export function markFailure(view: EditorView, failure?: { line?: number; message: string }) {
  const { doc } = view.state;
  if (!failure?.line) return view.dispatch({ effects: setMarks.of(Decoration.none) });
  // An unexpected end is reported on the line after the last.
  const line = doc.line(Math.min(Math.max(failure.line, 1), doc.lines));
  const widget = new Message(failure.message.split("\n", 1).join());
  const marks = Decoration.set([
    Decoration.line({ class: "failing-line" }).range(line.from),
    Decoration.widget({ widget, block: true, side: 1 }).range(line.to),
  ]);
  view.dispatch({ effects: setMarks.of(marks) });
  // Not scrollIntoView, which would also move the page around the editor.
  view.requestMeasure({
    read: () => view.lineBlockAt(Math.min(line.from, view.state.doc.length)),
    write({ top, bottom }) {
      const { scrollTop, clientHeight } = view.scrollDOM;
      if (top < scrollTop || bottom > scrollTop + clientHeight) {
        view.scrollDOM.scrollTop = top - clientHeight / 2;
      }
    },
  });
}
