import { useState } from "preact/hooks";
import { api, route } from "../api/client";
import type { JsonObject } from "../api/json";
import type { Capabilities, Image } from "../api/types";
import { href, leaveDeleted } from "../router";
import { confirm } from "../ui/dialog";
import { Editor } from "../ui/editor";
import { Checkbox, Form, Input, Labelled, Select } from "../ui/form";
import { useAction, useGet, useLoad, useShortcut } from "../ui/hooks";
import { Card, Page } from "../ui/layout";
import { Await, Badge, Problem } from "../ui/status";
import { useUnsaved } from "../ui/unsaved";
import {
  type AppForm,
  changeSettings,
  changesBetween,
  formOf,
  isEnabled,
  otherSettings,
  readSettings,
  type TextSetting,
} from "./app_settings";
import { ComputerSwitch } from "./computer_switch";
import { SkillChoices } from "./skill_choices";
import { UpgradeStatus, useUpgrade } from "./upgrade_status";

function Fields({ form, change }: { form: AppForm; change(changes: Partial<AppForm>): void }) {
  const defaults = useGet<Capabilities>("capabilities").value?.workspaces.limits;
  const images = useGet<{ images: Image[] }>("images").value?.images ?? [];
  const bind = (name: TextSetting) => ({
    value: form[name],
    onValue: (value: string) => change({ [name]: value }),
  });
  const number = (label: string, name: TextSetting, usual?: number) => (
    <Labelled label={label}>
      <Input type="number" step="any" placeholder={String(usual ?? "Default")} {...bind(name)} />
    </Labelled>
  );
  return (
    <>
      <Card title="Startup script" class="script-card" isFlush>
        <Editor
          label="Startup script"
          text={form.startup_script}
          syntax="shell"
          onText={(startup_script) => change({ startup_script })}
        />
        <div class="padded stack">
          <p class="muted">
            Bash runs it in <code>/workspace</code> at each start. Install packages here: only{" "}
            <code>/workspace</code> outlasts an archive or an upgrade.
          </p>
          <div class="filters">
            {number("Timeout in seconds", "startup_timeout_seconds")}
            <Checkbox
              label="Skip it once it has succeeded"
              checked={form.startup_once}
              onValue={(startup_once) => change({ startup_once })}
            />
          </div>
        </div>
      </Card>
      <Card title="Skills">
        <SkillChoices chosen={form.skills} onChosen={(skills) => change({ skills })} />
      </Card>
      <Card title="Limits and image">
        <div class="filters">
          {number("Memory in MiB", "memory_mib", defaults?.memory_mib)}
          {number("CPU cores", "cpu_cores", defaults?.cpu_cores)}
          {number("Processes", "processes", defaults?.processes)}
          {number("Disk in MiB", "disk_mib", defaults?.disk_mib)}
        </div>
        <div class="filters">
          {number("Idle seconds", "idle_seconds")}
          <Labelled label="Network">
            <Select {...bind("network")} options={[["", "Default"], "public", "none"]} />
          </Labelled>
          <Labelled label="Image">
            <Select
              {...bind("image")}
              options={[
                ["", "The one being served"],
                ...images.flatMap(({ id, names }) => (names.length > 0 ? names : [id])),
              ]}
            />
          </Labelled>
        </div>
        <p class="muted">An empty field has the default. Limits apply from the next start.</p>
      </Card>
    </>
  );
}

function Settings(props: { app: string; stored: JsonObject | null; onChanged(): void }) {
  const { app, stored, onChanged } = props;
  const [saved, setSaved] = useState(() => formOf(stored));
  const [form, setForm] = useState(saved);
  const [hasSaved, setHasSaved] = useState(false);
  const action = useAction();
  const isEdited = JSON.stringify(form) !== JSON.stringify(saved);
  useUnsaved(`the settings of ${app}`, isEdited);
  const save = () =>
    action.start(async () => {
      await changeSettings(app, changesBetween(saved, form));
      setSaved(form);
      setHasSaved(true);
      onChanged();
    });
  useShortcut("s", () => document.querySelector<HTMLFormElement>("form.app")?.requestSubmit());
  const others = otherSettings(stored);
  return (
    <Form class="app stack" onSubmit={save}>
      <Fields form={form} change={(changes) => setForm((old) => ({ ...old, ...changes }))} />
      {others.length > 0 && <p class="muted">Saving keeps its {others.join(", ")} as well.</p>}
      <div class="save-bar">
        <Problem error={action.error} />
        <div class="row end">
          <output>
            {isEdited && <Badge state="unsaved" tone="warning" />}
            {!isEdited && hasSaved && <Badge state="saved" tone="good" />}
          </output>
          <button type="submit" class="primary" aria-busy={action.isBusy}>
            Save
          </button>
        </div>
      </div>
    </Form>
  );
}

export function AppPage({ name }: { name: string }) {
  const loaded = useLoad(name, (signal) => readSettings(name, signal));
  const upgrade = useUpgrade(name, 3000);
  const action = useAction();
  const onChanged = () => {
    loaded.reload();
    upgrade.reload();
  };
  const remove = async () => {
    const warning = "Its workspaces stay, switched on and with the default settings.";
    if (!(await confirm(`Delete the settings of ${name}?`, warning, "Delete"))) return;
    await api(route`apps/${name}`, { method: "DELETE" });
    leaveDeleted("apps", name);
  };
  const actions = (
    <>
      <a href={href("workspaces", undefined, { app: name })}>Its workspaces</a>
      {loaded.value && (
        <button type="button" class="danger" onClick={() => action.start(remove)}>
          Delete the settings
        </button>
      )}
    </>
  );
  return (
    <Page title={name} parent={["Apps", href("apps")]} actions={actions}>
      <Problem error={action.error} />
      <Await loaded={loaded}>
        {(stored) => (
          <div class="columns with-aside">
            <Settings app={name} stored={stored} onChanged={onChanged} />
            <div class="stack">
              <Card title="Computer">
                <ComputerSwitch app={name} isOn={isEnabled(stored)} onChanged={onChanged} />
                <p class="muted">
                  {isEnabled(stored)
                    ? "Each user's agent gets a workspace, with a shell, files and these settings."
                    : "Its agents get no workspace. Those that exist keep their files."}
                </p>
              </Card>
              <UpgradeStatus loaded={upgrade} />
            </div>
          </div>
        )}
      </Await>
    </Page>
  );
}
