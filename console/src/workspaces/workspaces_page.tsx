import { useState } from "preact/hooks";
import { api } from "../api/client";
import type { Capabilities, Workspace } from "../api/types";
import { bindingTo, go, href, type Query } from "../router";
import { FormDialog } from "../ui/dialog";
import { Input, Labelled, Select } from "../ui/form";
import { duration } from "../ui/format";
import { useGet, useSettled } from "../ui/hooks";
import { Icon } from "../ui/icon";
import { Page, Table, Time } from "../ui/layout";
import { Pager, usePaging } from "../ui/pager";
import { Await, Empty } from "../ui/status";
import { Gauge, nameOf, StateBadge, useUsage } from "./state";

function NewWorkspace(props: { app: string; onClose(): void }) {
  const [app, setApp] = useState(props.app);
  const [user, setUser] = useState("");
  const [chat, setChat] = useState("");
  const create = async () => {
    const json = chat ? { app, user, chat, scope: "chat" } : { app, user };
    go(href("workspaces", (await api<Workspace>("workspaces", { json })).id));
  };
  return (
    <FormDialog title="New workspace" verb="Create" onSubmit={create} onClose={props.onClose}>
      <Labelled label="App" hint="Any name. The workspace takes that app's settings.">
        <Input value={app} onValue={setApp} required />
      </Labelled>
      <Labelled label="User" hint="If this user has a workspace in the app, that one is opened.">
        <Input value={user} onValue={setUser} required />
      </Labelled>
      <Labelled label="Chat" hint="Leave it empty for one workspace that all their chats share.">
        <Input value={chat} onValue={setChat} />
      </Labelled>
    </FormDialog>
  );
}

function Row({ workspace }: { workspace: Workspace }) {
  const usage = useUsage(workspace);
  return (
    <tr>
      <td class="wraps">
        <a href={href("workspaces", workspace.id)}>{nameOf(workspace)}</a>
      </td>
      <td>
        <StateBadge state={workspace.state} />
      </td>
      <td>
        <Gauge label="Memory" used={usage?.memory_bytes} limitMib={usage?.limits.memory_mib} />
      </td>
      <td>
        <Gauge label="Disk" used={usage?.disk_bytes} limitMib={usage?.limits.disk_mib} />
      </td>
      <td class="right">
        {usage?.cpu_ms === undefined ? <span class="muted">–</span> : duration(usage.cpu_ms)}
      </td>
      <td>
        <Time iso={workspace.used_at} />
      </td>
    </tr>
  );
}

export function WorkspacesPage({ query }: { query: Query }) {
  const [isCreating, setCreating] = useState(false);
  const filters = { state: query.state, app: useSettled(query.app), user: useSettled(query.user) };
  const paging = usePaging(JSON.stringify(filters));
  const page = useGet<{ workspaces: Workspace[]; next_cursor: string | null }>("workspaces", {
    query: { ...filters, cursor: paging.cursor, limit: 25 },
    refresh: 3000,
  });
  const obstacle = useGet<Capabilities>("capabilities").value?.workspaces.error;
  const bind = bindingTo(query);
  const empty = Object.values(filters).some(Boolean) ? (
    <Empty title="No workspace matches these filters">
      <a href={href("workspaces")}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty title="No workspaces yet">
      <p>A workspace is an agent's Linux computer. An agent's first call makes one, or you can.</p>
    </Empty>
  );
  const create = (
    <button type="button" class="primary" disabled={!!obstacle} onClick={() => setCreating(true)}>
      <Icon name="plus" />
      New workspace
    </button>
  );
  const columns = ["App / user", "State", "Memory", "Disk", ">CPU time", "Last used"];
  return (
    <Page title="Workspaces" actions={create}>
      {obstacle && <div class="notice warning">{obstacle.message}</div>}
      <search class="filters">
        <Labelled label="State">
          <Select
            {...bind("state")}
            options={[["", "Any"], "running", "paused", "stopped", "archived", "merged"]}
          />
        </Labelled>
        <Labelled label="App">
          <Input {...bind("app")} />
        </Labelled>
        <Labelled label="User">
          <Input {...bind("user")} />
        </Labelled>
      </search>
      <Await loaded={page}>
        {({ workspaces, next_cursor }) => (
          <>
            <div class="card">
              {workspaces.length === 0 ? (
                empty
              ) : (
                <Table label="Workspaces" columns={columns}>
                  {workspaces.map((workspace) => (
                    <Row key={workspace.id} workspace={workspace} />
                  ))}
                </Table>
              )}
            </div>
            <Pager paging={paging} next={next_cursor} />
          </>
        )}
      </Await>
      {isCreating && <NewWorkspace app={query.app ?? ""} onClose={() => setCreating(false)} />}
    </Page>
  );
}
