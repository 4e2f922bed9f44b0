import { useState } from "preact/hooks";
import { apiUrl } from "../api/client";
import { Copyable } from "../ui/copy";
import { Dialog } from "../ui/dialog";
import { Tabs } from "../ui/layout";
import { SNIPPETS } from "./snippets";

type Kind = keyof typeof SNIPPETS;

export function SnippetDialog({ request, onClose }: { request: object; onClose(): void }) {
  const [kind, setKind] = useState<Kind>("curl");
  const kinds = Object.keys(SNIPPETS) as Kind[];
  return (
    <Dialog title="Copy this request" isWide onClose={onClose}>
      <div class="stack">
        <Tabs<Kind> label="Client" names={kinds} chosen={kind} onChoose={setKind} />
        <p class="muted">
          It takes your key from <code>SANDLOT_API_KEY</code>. An uploaded file is named by its id,
          which works until the file expires.
        </p>
        <Copyable label="Snippet" text={SNIPPETS[kind](apiUrl("runs").href, request)}>
          <button type="button" onClick={onClose}>
            Close
          </button>
        </Copyable>
      </div>
    </Dialog>
  );
}
