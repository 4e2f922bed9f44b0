import { route } from "../api/client";
import type { SkillPackage } from "../api/types";
import { href } from "../router";
import { Checkbox, Select } from "../ui/form";
import { dateAndTime } from "../ui/format";
import { useGet } from "../ui/hooks";
import { Await } from "../ui/status";

const nameIn = (reference: string) => reference.replace(/@.*/, "");

function VersionPicker(props: { reference: string; onValue(reference: string): void }) {
  const name = nameIn(props.reference);
  const versions = useGet<{ versions: SkillPackage[] }>(route`skills/${name}`).value?.versions;
  const pinned = versions?.map(
    ({ version, published_at }) =>
      [`${name}@${version}`, `${version}, of ${dateAndTime(published_at)}`] as const,
  );
  return (
    <Select
      label={`Version of ${name}`}
      value={props.reference}
      options={[[name, "Always the latest"], ...(pinned ?? [])]}
      onValue={props.onValue}
    />
  );
}

/** Each of `chosen` is NAME or NAME@VERSION. */
export function SkillChoices(props: { chosen: string[]; onChosen(references: string[]): void }) {
  const { chosen, onChosen } = props;
  const loaded = useGet<{ packages: SkillPackage[] }>("skills");

  function renderChoice(name: string, published?: SkillPackage) {
    const at = chosen.findIndex((reference) => nameIn(reference) === name);
    const reference = chosen[at];
    return (
      <div key={name} class="skill-choice">
        <div>
          <Checkbox
            label={name}
            checked={at >= 0}
            onValue={(isOn) => onChosen(isOn ? [...chosen, name] : chosen.toSpliced(at, 1))}
          />
          <small>
            {published?.skills.map((skill) => skill.description).join(" · ") ??
              "No longer published. Clear it to save."}
          </small>
        </div>
        {reference && published && (
          <VersionPicker reference={reference} onValue={(to) => onChosen(chosen.with(at, to))} />
        )}
      </div>
    );
  }

  return (
    <Await loaded={loaded}>
      {({ packages }) => {
        const published = new Map(packages.map((each) => [each.name, each]));
        const names = [...new Set([...published.keys(), ...chosen.map(nameIn)])];
        return names.length > 0 ? (
          names.map((name) => renderChoice(name, published.get(name)))
        ) : (
          <p class="muted">
            This project has published no <a href={href("skills")}>skills</a>.
          </p>
        );
      }}
    </Await>
  );
}
