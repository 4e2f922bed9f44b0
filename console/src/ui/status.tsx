// How the console says what state a thing is in: loading, empty, failed, or the API's own word.

import type { ComponentChildren } from "preact";
import { ApiError } from "../api/client";
import type { Loaded } from "./hooks";

const TONES: Record<string, string> = {
  ok: "good",
  current: "good",
  served: "good",
  error: "bad",
  failed: "bad",
  paused: "warning",
  pending: "warning",
  queued: "warning",
};

/** Any word that ends in "ing" is something under way, unless `tone` says otherwise. */
export const toneOf = (state: string) =>
  TONES[state] ?? (state.endsWith("ing") && state !== "waiting" ? "busy" : "plain");

export function Badge(props: { state: string; tone?: string; label?: string }) {
  const tone = props.tone ?? toneOf(props.state);
  return <span class={`badge ${tone}`}>{props.label ?? props.state}</span>;
}

export function Problem({ error, retry }: { error?: Error; retry?(): void }) {
  if (!error) return null;
  const isKeyRefused = error instanceof ApiError && error.kind === "unauthorized";
  return (
    <div class="notice bad" role="alert">
      <span>
        {error.message}
        {isKeyRefused && ". Sign out, and sign in with a key that is valid."}
      </span>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Empty(props: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{props.title}</strong>
      {props.children}
    </div>
  );
}

export const Loading = () => <p class="loading">Loading…</p>;

/** Shows the value once it is there, and the error of the last attempt. */
export function Await<T>(props: { loaded: Loaded<T>; children(value: T): ComponentChildren }) {
  const { value, error, reload } = props.loaded;
  return (
    <>
      <Problem error={error} retry={reload} />
      {value !== undefined ? props.children(value) : !error && <Loading />}
    </>
  );
}
