import { useState } from "preact/hooks";
import { api, route } from "../api/client";
import type { SkillPackage } from "../api/types";
import { confirm, FormDialog } from "../ui/dialog";
import { Input, Labelled } from "../ui/form";
import { bytes } from "../ui/format";
import { useAction, useGet } from "../ui/hooks";
import { Icon, IconButton } from "../ui/icon";
import { Page, Table, Time } from "../ui/layout";
import { Await, Empty, Problem } from "../ui/status";

function PublishDialog({ onDone, onClose }: { onDone(): void; onClose(): void }) {
  const [body, setBody] = useState<File>();
  const [name, setName] = useState("");
  const publish = () => api("skills", { query: { name: name.trim() }, body }).then(onDone);
  return (
    <FormDialog title="Publish a package" verb="Publish" onSubmit={publish} onClose={onClose}>
      <Labelled label="Zip file" hint="With a SKILL.md for each skill in it.">
        <input type="file" required onChange={(event) => setBody(event.currentTarget.files?.[0])} />
      </Labelled>
      <Labelled label="Name" hint="By default that of its only skill.">
        <Input value={name} onValue={setName} />
      </Labelled>
    </FormDialog>
  );
}

export function SkillsPage() {
  const loaded = useGet<{ packages: SkillPackage[] }>("skills");
  const [isPublishing, setPublishing] = useState(false);
  const action = useAction();
  const remove = (name: string) =>
    action.start(async () => {
      const warning = "All its versions go, and workspaces that have it lose it.";
      if (!(await confirm(`Delete ${name}?`, warning, "Delete"))) return;
      await api(route`skills/${name}`, { method: "DELETE" });
      loaded.reload();
    });
  const publish = (
    <button type="button" class="primary" onClick={() => setPublishing(true)}>
      <Icon name="upload" />
      Publish a package
    </button>
  );
  const columns = ["Package", "Skills", "Latest version", ">Size", "Published", "_Delete"];
  return (
    <Page title="Skills" about="Packages that an app can install for its agents." actions={publish}>
      <Problem error={action.error} />
      <Await loaded={loaded}>
        {({ packages }) => (
          <div class="card">
            {packages.length > 0 ? (
              <Table label="Skills" columns={columns}>
                {packages.map(({ name, skills, version, size, published_at }) => (
                  <tr key={name}>
                    <td>{name}</td>
                    <td class="wraps">
                      {skills.map((skill, at) => (
                        <p key={at}>
                          {skill.name} <span class="muted">{skill.description}</span>
                        </p>
                      ))}
                    </td>
                    <td class="mono">{version}</td>
                    <td class="right">{bytes(size)}</td>
                    <td>
                      <Time iso={published_at} />
                    </td>
                    <td class="narrow">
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
              <Empty title="No skills yet">
                <p>
                  A skill is a folder with a SKILL.md. Publish a zip of one, then add it to an app.
                </p>
              </Empty>
            )}
          </div>
        )}
      </Await>
      {isPublishing && (
        <PublishDialog onDone={loaded.reload} onClose={() => setPublishing(false)} />
      )}
    </Page>
  );
}
