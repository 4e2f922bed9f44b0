import { useLayoutEffect, useState } from "preact/hooks";
import { ApiError, api, readEvents, route, send } from "../api/client";
import { asObject, parseJson } from "../api/json";
import type { Run, RunSummary } from "../api/types";

export const hasEnded = (run: RunSummary) => run.status === "ok" || run.status === "error";

/** The run's id. It is asynchronous, since only then is there an id to follow while it runs. */
export async function startRun(request: object): Promise<string> {
  return (await api<RunSummary>("runs", { json: { ...request, async: true } })).id;
}

function parseRun(text: string): Run {
  const exact = asObject(parseJson(text));
  const values = (name: string) => (exact.has(name) ? asObject(exact.get(name)) : undefined);
  return { ...JSON.parse(text), inputs: values("inputs"), outputs: values("outputs") };
}

async function* versionsOf(id: string, signal: AbortSignal): AsyncGenerator<Run> {
  let run = parseRun(await (await send(route`runs/${id}`, { signal })).text());
  yield run;
  if (hasEnded(run)) return;
  // The events start again from the first character.
  const printed = { stdout: "", stderr: "" };
  for await (const [name, data] of readEvents(await send(route`runs/${id}/events`, { signal }))) {
    if (name === "result") return yield parseRun(data);
    const { text, error } = JSON.parse(data);
    if (error) throw new ApiError(error.kind, error.message);
    if (name !== "stdout" && name !== "stderr") continue;
    printed[name] += text;
    run = { ...run, ...printed, status: "running" };
    yield run;
  }
  throw new ApiError("unreachable", "the connection was lost before the run had ended");
}

/** A run's record, with what it prints as it does so. */
export function useRun(id: string | undefined) {
  const [state, setState] = useState<{ id?: string; value?: Run; error?: Error }>({});
  const [round, setRound] = useState(0);
  useLayoutEffect(() => {
    if (!id) return;
    const abort = new AbortController();
    (async () => {
      for await (const value of versionsOf(id, abort.signal)) setState({ id, value });
    })().catch((error) => {
      if (!abort.signal.aborted) setState((old) => ({ ...(old.id === id ? old : { id }), error }));
    });
    return () => abort.abort();
  }, [id, round]);
  const { value, error } = state.id === id ? state : { value: undefined, error: undefined };
  return { value, error, reload: () => setRound(round + 1) };
}
