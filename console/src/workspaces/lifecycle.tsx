import { api, route } from "../api/client";
import type { Capabilities, Workspace } from "../api/types";
import { leaveDeleted } from "../router";
import { confirm } from "../ui/dialog";
import { bytes } from "../ui/format";
import { useAction, useGet, useLatest } from "../ui/hooks";
import { isChanging, nameOf } from "./state";

export type Change = "resume" | "pause" | "stop" | "archive" | "upgrade" | "delete";

/** A workspace's record, which is read often while its state is changing. */
export function useLifecycle(id: string) {
  const path = route`workspaces/${id}`;
  const action = useAction();
  const isAsked = useLatest(action.isBusy);
  const loaded = useGet<Workspace>(path, {
    refresh: (now) => (isAsked.current || (now && isChanging(now)) ? 200 : 2000),
  });

  async function mayLose(change: Change): Promise<boolean> {
    const name = loaded.value ? nameOf(loaded.value) : id;
    if (change === "delete") {
      return confirm(`Delete ${name}?`, "All its files go, and cannot be brought back.", "Delete");
    }
    const warning = "Only /workspace is kept. What was installed elsewhere is lost.";
    return change !== "archive" || confirm(`Archive ${name}?`, warning, "Archive");
  }

  async function request(change: Change) {
    if (!(await mayLose(change))) return;
    await action.start(async () => {
      loaded.reload();
      if (change === "delete") {
        await api(path, { method: "DELETE" });
        return leaveDeleted("workspaces", id);
      }
      await api(`${path}/${change}`, { method: "POST" }).finally(loaded.reload);
    });
  }
  return { loaded, request, isBusy: action.isBusy, error: action.error };
}

export type Lifecycle = ReturnType<typeof useLifecycle>;

export function LifecycleButtons(props: { workspace: Workspace; lifecycle: Lifecycle }) {
  const { state, app } = props.workspace;
  const { request, isBusy } = props.lifecycle;
  const can = useGet<Capabilities>("capabilities", { query: { app } }).value?.workspaces;
  const button = (label: string, change: Change, isPossible: boolean, style?: string) => (
    // Not `disabled`, which would drop the focus of the one that has just been pressed.
    <button
      type="button"
      class={style}
      aria-disabled={isBusy || !isPossible}
      onClick={() => !isBusy && isPossible && request(change)}
    >
      {label}
    </button>
  );
  const isOneOf = (...states: string[]) => states.includes(state);
  return (
    <>
      {button(
        state === "paused" ? "Resume" : "Start",
        "resume",
        isOneOf("paused", "stopped", "archived"),
      )}
      {can?.pause !== false && button("Pause", "pause", isOneOf("running"))}
      {button("Stop", "stop", isOneOf("running", "paused", "starting", "configuring"))}
      {button("Archive", "archive", isOneOf("running", "paused", "stopped"))}
      {button("Delete", "delete", true, "danger")}
    </>
  );
}

export function Progress({ workspace }: { workspace: Workspace }) {
  const { state, step, step_bytes } = workspace;
  const parts = [step?.replaceAll("_", " "), step_bytes && bytes(step_bytes)].filter(Boolean);
  return (
    <output class="notice busy">
      <span>
        {isChanging(workspace) ? state : "working"}
        {parts.length > 0 ? `: ${parts.join(", ")}` : "…"}
      </span>
      <progress aria-label="Progress" />
    </output>
  );
}
