// A workspace's name, state and usage, for the list and for its own page.

import { api, route } from "../api/client";
import type { Workspace, WorkspaceUsage } from "../api/types";
import { bytes } from "../ui/format";
import { useLoad } from "../ui/hooks";
import { Badge } from "../ui/status";

const AT_REST = ["running", "paused", "stopped", "archived", "merged"];

export const isChanging = (workspace: Workspace) => !AT_REST.includes(workspace.state);

export const nameOf = ({ skill, app, user, chat }: Workspace) =>
  skill ? `Skill ${skill}` : [app, user, chat].filter(Boolean).join(" / ");

export const StateBadge = ({ state }: { state: string }) => (
  <Badge state={state} tone={state === "running" ? "good" : undefined} />
);

export function useUsage({ id, state }: Workspace): WorkspaceUsage | undefined {
  // A new state changes the key, so the figures follow it at once.
  const path = route`workspaces/${id}/usage`;
  const refresh = state === "running" ? 5000 : undefined;
  return useLoad(`${path} ${state}`, (signal) => api<WorkspaceUsage>(path, { signal }), refresh)
    .value;
}

export function Gauge(props: { label: string; used?: number; limitMib?: number }) {
  if (props.used === undefined || !props.limitMib) return <span class="muted">–</span>;
  const limit = props.limitMib * 2 ** 20;
  return (
    <span class="gauge">
      <meter aria-label={props.label} value={props.used} max={limit} high={limit * 0.9} />
      {bytes(props.used)} <span class="muted">of {bytes(limit)}</span>
    </span>
  );
}
