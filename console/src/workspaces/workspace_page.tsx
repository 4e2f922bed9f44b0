import type { ComponentChildren } from "preact";
import type { Workspace } from "../api/types";
import { href, setQuery } from "../router";
import { bytes, duration } from "../ui/format";
import { useEver } from "../ui/hooks";
import { Facts, Page, Tabs, Time } from "../ui/layout";
import { Await, Empty, Problem } from "../ui/status";
import { Files } from "./files";
import { type Lifecycle, LifecycleButtons, Progress, useLifecycle } from "./lifecycle";
import { Preview } from "./preview";
import { StartupLog } from "./startup_log";
import { Gauge, isChanging, nameOf, StateBadge, useUsage } from "./state";
import { Terminal } from "./terminal";

const TABS = ["Files", "Terminal", "Preview", "Startup log"] as const;
type Tab = (typeof TABS)[number];

function WorkspaceFacts({ workspace }: { workspace: Workspace }) {
  const usage = useUsage(workspace);
  const { app, archive, last_stop, merged_into, state } = workspace;
  const facts = {
    Id: <span class="mono">{workspace.id}</span>,
    App: app && <a href={href("apps", app)}>{app}</a>,
    Memory: usage?.memory_bytes !== undefined && (
      <Gauge label="Memory" used={usage.memory_bytes} limitMib={usage.limits.memory_mib} />
    ),
    Disk: usage?.disk_bytes !== undefined && (
      <Gauge label="Disk" used={usage.disk_bytes} limitMib={usage.limits.disk_mib} />
    ),
    "CPU time": usage?.cpu_ms !== undefined && duration(usage.cpu_ms),
    Archive: state === "archived" && archive && bytes(archive.size),
    "Last used": <Time iso={workspace.used_at} />,
    "Last stop": state === "stopped" && (last_stop?.message || last_stop?.reason),
    "Merged into": merged_into && <a href={href("workspaces", merged_into)}>{merged_into}</a>,
  };
  return <Facts facts={facts} />;
}

/**
 * Looking at a workspace must not wake it, so a panel is first made when it is chosen while the
 * workspace runs. From then on it is only hidden, which keeps its edits and its terminal.
 */
function Panel(props: { tab: Tab; chosen: Tab; state: string; children: ComponentChildren }) {
  const isChosen = props.tab === props.chosen;
  const isMade = useEver(isChosen && props.state === "running");
  return (
    <div class="panel" role="tabpanel" aria-label={props.tab} hidden={!isChosen}>
      {isMade ? (
        props.children
      ) : (
        <div class="card">
          <Empty title={`This workspace is ${props.state}`}>
            <p>Its files, terminal and previews are here while it runs.</p>
          </Empty>
        </div>
      )}
    </div>
  );
}

function Body(props: { workspace: Workspace; lifecycle: Lifecycle; tab: Tab }) {
  const { workspace, lifecycle, tab } = props;
  const { id, state, upgrade_error } = workspace;
  const panel = { chosen: tab, state };
  return (
    <>
      <WorkspaceFacts workspace={workspace} />
      {(lifecycle.isBusy || isChanging(workspace)) && <Progress workspace={workspace} />}
      {upgrade_error && (
        <div class="notice warning">
          <span>Its upgrade failed, so it is still on its old image: {upgrade_error}</span>
          <button type="button" onClick={() => lifecycle.request("upgrade")}>
            Try the upgrade again
          </button>
        </div>
      )}
      <Tabs
        key="tabs"
        label="Views"
        names={TABS}
        chosen={tab}
        onChoose={(tab) => setQuery({ tab })}
      />
      <Panel key="files" tab="Files" {...panel}>
        <Files id={id} isShown={tab === "Files"} isRunning={state === "running"} />
      </Panel>
      <Panel key="terminal" tab="Terminal" {...panel}>
        <Terminal id={id} />
      </Panel>
      <Panel key="preview" tab="Preview" {...panel}>
        <Preview id={id} />
      </Panel>
      {tab === "Startup log" && (
        <div class="panel stack" role="tabpanel" aria-label={tab}>
          <StartupLog workspace={workspace} />
        </div>
      )}
    </>
  );
}

export function WorkspacePage(props: { id: string; tab?: string }) {
  const lifecycle = useLifecycle(props.id);
  const workspace = lifecycle.loaded.value;
  const tab = TABS.find((name) => name === props.tab) ?? "Files";
  return (
    <Page
      title={workspace ? nameOf(workspace) : props.id}
      parent={["Workspaces", href("workspaces")]}
      badge={workspace && <StateBadge state={workspace.state} />}
      actions={workspace && <LifecycleButtons workspace={workspace} lifecycle={lifecycle} />}
      fills
    >
      <Problem error={lifecycle.error} />
      <Await loaded={lifecycle.loaded}>
        {(workspace) => <Body workspace={workspace} lifecycle={lifecycle} tab={tab} />}
      </Await>
    </Page>
  );
}
