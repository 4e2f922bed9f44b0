// Keeps edits from being lost without a question.

import { useLayoutEffect } from "preact/hooks";
import { confirm } from "./dialog";

/** The page's edits go when it is left. The tab's go when it is closed, or on signing out. */
type Lifetime = "page" | "tab";

const edits = new Map<string, Lifetime>();

/** `what` is a phrase such as "the playground". */
export function setUnsaved(what: string, lifetime: Lifetime, isUnsaved: boolean) {
  if (isUnsaved) edits.set(what, lifetime);
  else edits.delete(what);
}

export function useUnsaved(what: string, isUnsaved: boolean) {
  useLayoutEffect(() => {
    setUnsaved(what, "page", isUnsaved);
    return () => setUnsaved(what, "page", false);
  }, [what, isUnsaved]);
}

const editsEndingWith = (ending: Lifetime) =>
  [...edits]
    .filter(([, lifetime]) => ending === "tab" || lifetime === "page")
    .map(([what]) => what);

export const hasUnsaved = (ending: Lifetime) => editsEndingWith(ending).length > 0;

export async function mayDiscard(ending: Lifetime): Promise<boolean> {
  if (!hasUnsaved(ending)) return true;
  const what = editsEndingWith(ending).join(" and ");
  return confirm("Discard your changes?", `Your changes to ${what} are not saved.`, "Discard");
}

/** For when their loss has been agreed to. */
export const forgetUnsaved = () => edits.clear();

addEventListener("beforeunload", (event) => {
  if (hasUnsaved("tab")) event.preventDefault();
});
