// The playground's draft and its last run, which outlast visits to other pages and reloads.

import { useLayoutEffect, useState } from "preact/hooks";
import { recall, remember } from "../storage";
import { confirm } from "../ui/dialog";
import { setUnsaved } from "../ui/unsaved";
import type { Draft } from "./draft";
import { STARTERS } from "./examples";

interface Kept {
  draft: Draft;
  /** Since it was loaded or last run. What has been run is in the history. */
  isEdited?: boolean;
  run?: { id: string; code: string };
}

function restore(): Kept {
  const stored = recall("sessionStorage", "draft");
  return stored ? JSON.parse(stored) : { draft: STARTERS.python };
}

let kept = restore();
let onChange: ((kept: Kept) => void) | undefined;

const noteEdits = () => setUnsaved("the playground", "tab", kept.isEdited ?? false);
noteEdits();

function keep(next: Kept) {
  kept = next;
  remember("sessionStorage", "draft", JSON.stringify(kept));
  noteEdits();
  onChange?.(kept);
}

export function useKeptDraft(): Kept {
  const [state, setState] = useState(kept);
  useLayoutEffect(() => {
    onChange = setState;
    return () => {
      onChange = undefined;
    };
  }, []);
  return state;
}

export const currentDraft = () => kept.draft;

export function editDraft(changes: Partial<Draft>) {
  keep({ ...kept, draft: { ...kept.draft, ...changes }, isEdited: true });
}

export function noteRun(id: string, of: Draft) {
  keep({ draft: kept.draft, isEdited: kept.draft !== of, run: { id, code: of.code } });
}

/** Asks first if that would lose edits, and says whether it was done. */
export async function replaceDraft(draft: Draft): Promise<boolean> {
  const warning = "The playground has changes that you have not run, so they are in no history.";
  if (kept.isEdited && !(await confirm("Replace your draft?", warning, "Replace"))) return false;
  keep({ draft });
  return true;
}
