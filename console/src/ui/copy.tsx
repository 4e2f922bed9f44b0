import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Text in a box, with a button that copies it. The children go beside that. */
export function Copyable(props: { text: string; label: string; children: ComponentChildren }) {
  const { text, label } = props;
  const box = useRef<HTMLPreElement>(null);
  const [outcome, setOutcome] = useState("");
  useLayoutEffect(() => setOutcome(""), [text]);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      // A page on plain HTTP has no navigator.clipboard, except on localhost.
      if (box.current) getSelection()?.selectAllChildren(box.current);
      setOutcome(document.execCommand("copy") ? "Copied" : "Press Ctrl+C to copy it");
    }
  };
  return (
    <figure class="copyable" aria-label={label}>
      <pre ref={box}>{text}</pre>
      <div class="row end">
        <output class="muted">{outcome}</output>
        {props.children}
        <button type="button" class="primary" onClick={copy}>
          Copy
        </button>
      </div>
    </figure>
  );
}
