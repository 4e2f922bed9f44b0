import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { dateAndTime } from "./format";

export function Page(props: {
  title: string;
  /** The label and address of the list that this is part of. */
  parent?: [string, string];
  badge?: ComponentChildren;
  about?: string;
  actions?: ComponentChildren;
  /** As high as the window, so that its parts scroll by themselves. */
  fills?: boolean;
  children: ComponentChildren;
}) {
  useEffect(() => {
    document.title = `${props.title} · Sandlot`;
  }, [props.title]);
  return (
    <div class={props.fills ? "page fills" : "page"}>
      <header>
        <div class="heading">
          <div class="row">
            {props.parent && (
              <a class="parent" href={props.parent[1]}>
                {props.parent[0]}
              </a>
            )}
            <h1>{props.title}</h1>
            {props.badge}
          </div>
          {props.about && <p class="muted">{props.about}</p>}
        </div>
        <div class="row">{props.actions}</div>
      </header>
      {props.children}
    </div>
  );
}

export function Card(props: {
  title: string;
  actions?: ComponentChildren;
  /** Its content goes to its edges. */
  isFlush?: boolean;
  class?: string;
  children: ComponentChildren;
}) {
  return (
    <section class={`card ${props.class ?? ""}`} aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        <div class="row">{props.actions}</div>
      </header>
      <div class={props.isFlush ? "flush" : "padded stack"}>{props.children}</div>
    </section>
  );
}

/** Names with their values, less those that have none. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A column's name starts with ">" if it is set to the right, and is only read out if with "_". */
export function Table(props: { label: string; columns: string[]; children: ComponentChildren }) {
  return (
    <div class="scrolls">
      <table aria-label={props.label}>
        <thead>
          <tr>
            {props.columns.map((column) => (
              <th key={column} class={column.startsWith(">") ? "right" : undefined}>
                <span class={column.startsWith("_") ? "unseen" : undefined}>
                  {column.replace(/^[>_]/, "")}
                </span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{props.children}</tbody>
      </table>
    </div>
  );
}

export const Time = ({ iso }: { iso: string }) => (
  <time dateTime={iso} title={iso}>
    {dateAndTime(iso)}
  </time>
);

export function Tabs<Name extends string>(props: {
  label: string;
  names: readonly Name[];
  chosen: Name;
  onChoose(name: Name): void;
}) {
  const { names, chosen } = props;
  const onKeyDown = (event: KeyboardEvent) => {
    const at = names.indexOf(chosen);
    const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % names.length, Home: 0, End: -1 }[
      event.key
    ];
    if (to === undefined) return;
    event.preventDefault();
    const tab = [...(event.currentTarget as HTMLElement).querySelectorAll("button")].at(to);
    tab?.focus();
    tab?.click();
  };
  return (
    <div class="tabs" role="tablist" aria-label={props.label} onKeyDown={onKeyDown}>
      {names.map((name) => (
        <button
          key={name}
          type="button"
          role="tab"
          aria-selected={name === chosen}
          tabIndex={name === chosen ? 0 : -1}
          onClick={() => props.onChoose(name)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}
