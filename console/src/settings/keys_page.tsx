// Keys take the root key, which is asked for here and is forgotten on leaving the page.

import { useState } from "preact/hooks";
import { ApiError, api, route } from "../api/client";
import { Copyable } from "../ui/copy";
import { confirm, Dialog, FormDialog } from "../ui/dialog";
import { Form, Input, Labelled } from "../ui/form";
import { useAction, useGet } from "../ui/hooks";
import { Icon } from "../ui/icon";
import { Page, Table, Time } from "../ui/layout";
import { Await, Empty, Problem } from "../ui/status";

interface Key {
  id: string;
  project: string;
  label: string;
  created_at: string;
}

function Unlock({ onUnlock }: { onUnlock(rootKey: string): void }) {
  const [text, setText] = useState("");
  const action = useAction();
  const unlock = async () => {
    const key = text.trim();
    await api("admin/keys", { key }).catch((error) => {
      const isWrong = error instanceof ApiError && error.kind === "unauthorized";
      throw isWrong ? new Error("This is not the root key.") : error;
    });
    onUnlock(key);
  };
  return (
    <Form class="card padded stack unlock" onSubmit={() => action.start(unlock)}>
      <Labelled label="Root key">
        <Input type="password" value={text} onValue={setText} required />
      </Labelled>
      <Problem error={action.error} />
      <p class="muted">
        It is <code>SANDLOT_ROOT_KEY</code>, or else is in the file <code>root-key</code> in the
        data directory. It is forgotten when you leave this page.
      </p>
      <button type="submit" class="primary" aria-busy={action.isBusy}>
        Unlock
      </button>
    </Form>
  );
}

function NewKey(props: {
  rootKey: string;
  project: string;
  onMade(key: string): void;
  onClose(): void;
}) {
  const key = props.rootKey;
  const [project, setProject] = useState(props.project);
  const [label, setLabel] = useState("");
  const known = useGet<{ projects: { name: string }[] }>("admin/projects", { key }).value;
  const create = async () => {
    const json = { project: project.trim(), label };
    props.onMade((await api<{ key: string }>("admin/keys", { key, json })).key);
  };
  return (
    <FormDialog title="New key" verb="Create" onSubmit={create} onClose={props.onClose}>
      <Labelled label="Project" hint="A new name makes a new project.">
        <Input list="projects" value={project} onValue={setProject} required />
      </Labelled>
      <datalist id="projects">
        {known?.projects.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <Labelled label="Label" hint="What it is for.">
        <Input value={label} onValue={setLabel} />
      </Labelled>
    </FormDialog>
  );
}

function KeyTable({ keys, onRevoke }: { keys: Key[]; onRevoke(id: string): void }) {
  if (keys.length === 0) {
    return (
      <Empty title="No keys yet">
        <p>The operator's own key is a setting, and is not listed here.</p>
      </Empty>
    );
  }
  return (
    <Table label="Keys" columns={["Id", "Project", "Label", "Created", "_Revoke"]}>
      {keys.map(({ id, project, label, created_at }) => (
        <tr key={id}>
          <td class="mono">{id}</td>
          <td>{project}</td>
          <td class="wraps">{label}</td>
          <td>
            <Time iso={created_at} />
          </td>
          <td class="narrow">
            <button
              type="button"
              class="danger small"
              aria-label={`Revoke ${id}`}
              onClick={() => onRevoke(id)}
            >
              Revoke
            </button>
          </td>
        </tr>
      ))}
    </Table>
  );
}

export function KeysPage({ project }: { project: string }) {
  const [rootKey, setRootKey] = useState<string>();
  const [isCreating, setCreating] = useState(false);
  const [made, setMade] = useState<string>();
  const loaded = useGet<{ keys: Key[] }>(rootKey && "admin/keys", { key: rootKey });
  const action = useAction();
  const revoke = (id: string) =>
    action.start(async () => {
      if (!(await confirm(`Revoke ${id}?`, "It stops working at once.", "Revoke"))) return;
      await api(route`admin/keys/${id}`, { method: "DELETE", key: rootKey });
      loaded.reload();
    });
  const onMade = (key: string) => {
    setMade(key);
    loaded.reload();
  };
  const add = rootKey && (
    <button type="button" class="primary" onClick={() => setCreating(true)}>
      <Icon name="plus" />
      New key
    </button>
  );
  return (
    <Page title="Keys" about="The keys of all projects. Each opens one." actions={add}>
      <Problem error={action.error} />
      {rootKey ? (
        <Await loaded={loaded}>
          {({ keys }) => (
            <div class="card">
              <KeyTable keys={keys} onRevoke={revoke} />
            </div>
          )}
        </Await>
      ) : (
        <Unlock onUnlock={setRootKey} />
      )}
      {rootKey && isCreating && (
        <NewKey {...{ rootKey, project, onMade }} onClose={() => setCreating(false)} />
      )}
      {made && !isCreating && (
        <Dialog title="Copy the key now" onClose={() => setMade(undefined)}>
          <div class="stack">
            <p>Only its hash is stored, so it cannot be shown again.</p>
            <Copyable label="The new key" text={made}>
              <button type="button" onClick={() => setMade(undefined)}>
                Close
              </button>
            </Copyable>
          </div>
        </Dialog>
      )}
    </Page>
  );
}
