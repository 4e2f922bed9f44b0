import type { Project, Secret } from "../api/types";
import { href } from "../router";
import { Checkbox, Input, Labelled } from "../ui/form";
import { useGet } from "../ui/hooks";
import { Card } from "../ui/layout";
import { Problem } from "../ui/status";
import type { Draft } from "./draft";
import { editDraft } from "./kept_draft";

function SecretChoices({ chosen }: { chosen: string[] }) {
  const stored = useGet<{ secrets: Secret[] }>("secrets");
  // One that has been deleted stays in the list until it is no longer chosen.
  const names = new Set([...(stored.value?.secrets.map(({ name }) => name) ?? []), ...chosen]);
  const choose = (name: string, isChosen: boolean) =>
    editDraft({ secrets: isChosen ? [...chosen, name] : chosen.filter((other) => other !== name) });
  return (
    <fieldset>
      <legend>Secrets, as environment variables</legend>
      <Problem error={stored.error} retry={stored.reload} />
      <div class="row">
        {[...names].map((name) => (
          <Checkbox
            key={name}
            label={name}
            checked={chosen.includes(name)}
            onValue={(isChosen) => choose(name, isChosen)}
          />
        ))}
        {stored.value && names.size === 0 && (
          <span class="muted">
            This project has no <a href={href("secrets")}>secrets</a>.
          </span>
        )}
      </div>
    </fieldset>
  );
}

export function RunOptions({ draft, project }: { draft: Draft; project: Project }) {
  const { timeout_seconds, max_timeout_seconds } = project.limits;
  return (
    <Card title="Options">
      <div class="filters">
        <Labelled label="Timeout in seconds">
          <Input
            type="number"
            min={0}
            max={max_timeout_seconds}
            step="any"
            placeholder={String(timeout_seconds)}
            value={draft.timeout ?? ""}
            onValue={(timeout) => editDraft({ timeout })}
          />
        </Labelled>
        <Checkbox
          label="Fail on stderr"
          checked={draft.failOnStderr ?? false}
          onValue={(failOnStderr) => editDraft({ failOnStderr })}
        />
        <Checkbox
          label={project.network ? "Network" : "Network (off on this server)"}
          checked={draft.hasNetwork ?? false}
          disabled={!project.network && !draft.hasNetwork}
          onValue={(hasNetwork) => editDraft({ hasNetwork })}
        />
      </div>
      <SecretChoices chosen={draft.secrets ?? []} />
    </Card>
  );
}
