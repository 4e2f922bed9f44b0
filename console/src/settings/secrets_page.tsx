import { useState } from "preact/hooks";
import { api, route } from "../api/client";
import type { Secret } from "../api/types";
import { confirm, FormDialog } from "../ui/dialog";
import { Input, Labelled } from "../ui/form";
import { useAction, useGet } from "../ui/hooks";
import { Icon, IconButton } from "../ui/icon";
import { Page, Table, Time } from "../ui/layout";
import { Await, Empty, Problem } from "../ui/status";

function SecretDialog(props: { name: string; taken: string[]; onDone(): void; onClose(): void }) {
  const [name, setName] = useState(props.name);
  const [value, setValue] = useState("");
  // As on the command line: a final line break comes from copying, and is no part of it.
  const json = { value: value.replace(/\n+$/, "") };
  const store = () =>
    api(route`secrets/${name.trim()}`, { method: "PUT", json }).then(props.onDone);
  const isTaken = props.taken.includes(name.trim());
  return (
    <FormDialog
      title={props.name ? "Replace a secret" : "New secret"}
      verb={isTaken ? "Replace" : "Store"}
      onSubmit={store}
      onClose={props.onClose}
    >
      <Labelled label="Name" hint="That of the environment variable, such as SERVICE_TOKEN.">
        <Input value={name} onValue={setName} required />
      </Labelled>
      <Labelled label="Value" hint="It is stored encrypted, and is never shown again.">
        <textarea
          rows={3}
          required
          autofocus={props.name !== ""}
          autocomplete="off"
          spellcheck={false}
          value={value}
          onInput={(event) => setValue(event.currentTarget.value)}
        />
      </Labelled>
    </FormDialog>
  );
}

export function SecretsPage() {
  const loaded = useGet<{ secrets: Secret[] }>("secrets");
  // Empty for a new one.
  const [edited, setEdited] = useState<string>();
  const action = useAction();
  const remove = (name: string) =>
    action.start(async () => {
      if (!(await confirm(`Delete ${name}?`, "Runs that name it will be refused.", "Delete")))
        return;
      await api(route`secrets/${name}`, { method: "DELETE" });
      loaded.reload();
    });
  const add = (
    <button type="button" class="primary" onClick={() => setEdited("")}>
      <Icon name="plus" />
      New secret
    </button>
  );
  const about =
    "A run gets those that it names as environment variables, masked in what it prints.";
  return (
    <Page title="Secrets" about={about} actions={add}>
      <Problem error={action.error} />
      <Await loaded={loaded}>
        {({ secrets }) => (
          <div class="card">
            {secrets.length > 0 ? (
              <Table label="Secrets" columns={["Name", "Changed", "_Actions"]}>
                {secrets.map(({ name, updated_at }) => (
                  <tr key={name}>
                    <td class="mono wraps">{name}</td>
                    <td>
                      <Time iso={updated_at} />
                    </td>
                    <td class="narrow">
                      <IconButton
                        icon="rename"
                        label={`Replace ${name}`}
                        onClick={() => setEdited(name)}
                      />
                      <IconButton
                        icon="trash"
                        label={`Delete ${name}`}
                        onClick={() => remove(name)}
                      />
                    </td>
                  </tr>
                ))}
              </Table>
            ) : (
              <Empty title="No secrets yet">
                <p>Store tokens and passwords here, so that they are not in the code.</p>
              </Empty>
            )}
          </div>
        )}
      </Await>
      {edited !== undefined && (
        <SecretDialog
          name={edited}
          taken={loaded.value?.secrets.map(({ name }) => name) ?? []}
          onDone={loaded.reload}
          onClose={() => setEdited(undefined)}
        />
      )}
    </Page>
  );
}
