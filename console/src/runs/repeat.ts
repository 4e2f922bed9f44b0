// Making a request out of a run's record.

import type { Run } from "../api/types";

/** Why the record is not enough to run it again, if it is not. */
export function obstacleToRepeating(run: Run): string | undefined {
  if (run.via) return `It came through the ${run.via} door, which calls code in its own way.`;
  if (run.code === undefined || !run.inputs) return "The history lacks its code or its inputs.";
  return run.request ? undefined : "The history lacks its fields and options.";
}

/** Without its execution, so that it replaces no variables. */
export function repeatedRequest({ language, code, inputs, request, cloud }: Run): object {
  return { language, code, inputs, ...request, cloud };
}

/** Whether a secret may have been masked in what would be sent again. */
export const looksMasked = (text: string) => text.includes("***");
