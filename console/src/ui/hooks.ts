import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { api, type Call } from "../api/client";

/** For a callback that outlives the render that made it. */
export function useLatest<T>(value: T): { readonly current: T } {
  const latest = useRef(value);
  latest.current = value;
  return latest;
}

export interface Loaded<T> {
  value?: T;
  error?: Error;
  reload(): void;
}

/** Milliseconds until the next load, or nothing for none. */
type Refresh<T> = number | ((value: T | undefined) => number | undefined);

/**
 * Loads whenever `key` changes, unless it is undefined. The last value stays until the next is
 * there; after an error, only if it was for the same key.
 */
export function useLoad<T>(
  key: string | undefined,
  load: (signal: AbortSignal) => Promise<T>,
  refresh?: Refresh<T>,
): Loaded<T> {
  const [state, setState] = useState<{ key?: string; value?: T; error?: Error }>({});
  const [round, setRound] = useState(0);
  const latest = useLatest({ load, refresh });
  useLayoutEffect(() => {
    if (key === undefined) return;
    const abort = new AbortController();
    let timer: number | undefined;
    let value: T | undefined;
    const schedule = () => {
      const { refresh } = latest.current;
      const delay = typeof refresh === "function" ? refresh(value) : refresh;
      if (delay) timer = window.setTimeout(() => (document.hidden ? schedule() : turn()), delay);
    };
    const turn = async () => {
      try {
        value = await latest.current.load(abort.signal);
        if (abort.signal.aborted) return;
        setState({ key, value });
      } catch (error) {
        if (abort.signal.aborted) return;
        setState((old) => ({ ...(old.key === key ? old : { key }), error: error as Error }));
      }
      schedule();
    };
    turn();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [key, round]);
  return { value: state.value, error: state.error, reload: () => setRound((last) => last + 1) };
}

export function useGet<T>(
  path: string | undefined,
  { refresh, ...call }: Pick<Call, "query" | "key"> & { refresh?: Refresh<T> } = {},
): Loaded<T> {
  const key = path && JSON.stringify([path, call]);
  return useLoad(key, (signal) => api<T>(path ?? "", { ...call, signal }), refresh);
}

export interface Action {
  isBusy: boolean;
  error?: Error;
  /** Does nothing while an earlier piece of work is under way. */
  start(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  const isUnderWay = useRef(false);
  async function start(work: () => Promise<unknown>) {
    if (isUnderWay.current) return;
    isUnderWay.current = true;
    setState({ isBusy: true });
    try {
      await work();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, error: error as Error });
    }
    isUnderWay.current = false;
  }
  return { ...state, start };
}

/** Ctrl, or Cmd, with `key`, wherever the focus is but in a dialog. */
export function useShortcut(key: string, act: (() => void) | undefined) {
  const latest = useLatest(act);
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== key || !(event.ctrlKey || event.metaKey) || event.altKey) return;
      if (!latest.current || document.querySelector("dialog[open]")) return;
      event.preventDefault();
      event.stopPropagation();
      latest.current();
    };
    addEventListener("keydown", onKey, { capture: true });
    return () => removeEventListener("keydown", onKey, { capture: true });
  }, [key]);
}

/** `value`, once it has not changed for a moment. */
export function useSettled<T>(value: T): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 200);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** Whether `condition` has held at any time. */
export function useEver(condition: boolean): boolean {
  const ever = useRef(false);
  ever.current ||= condition;
  return ever.current;
}

let lastId = 0;

/** Preact's own ids repeat in a dialog, which is rendered apart from the page. */
export const useUniqueId = () => useState(() => `element-${++lastId}`)[0];
