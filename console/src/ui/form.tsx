import { type ComponentChildren, type ComponentProps, cloneElement, type VNode } from "preact";
import { useRef } from "preact/hooks";
import { useUniqueId } from "./hooks";

export function Form(props: { class?: string; onSubmit(): void; children: ComponentChildren }) {
  const onSubmit = (event: Event) => {
    event.preventDefault();
    props.onSubmit();
  };
  return (
    <form class={props.class} onSubmit={onSubmit}>
      {props.children}
    </form>
  );
}

/** The child is the control. */
export function Labelled(props: { label: string; hint?: string; children: VNode }) {
  const id = useUniqueId();
  const hintId = props.hint && `${id}-hint`;
  return (
    <div class="labelled">
      <label for={id}>{props.label}</label>
      {cloneElement(props.children, { id, "aria-describedby": hintId })}
      {props.hint && <small id={hintId}>{props.hint}</small>}
    </div>
  );
}

export function Input({
  onValue,
  ...attributes
}: ComponentProps<"input"> & { onValue(text: string): void }) {
  return (
    <input
      autocomplete="off"
      autocapitalize="off"
      spellcheck={false}
      {...attributes}
      onInput={(event) => onValue(event.currentTarget.value)}
    />
  );
}

/** Each option is a value, or a value with its label. A value that is not among them is added. */
export function Select<Value extends string>(props: {
  id?: string;
  label?: string;
  value: Value;
  options: readonly (Value | readonly [Value, string])[];
  onValue(value: Value): void;
}) {
  const options = props.options.map((each) => (typeof each === "string" ? [each, each] : each));
  if (!options.some(([value]) => value === props.value)) options.push([props.value, props.value]);
  return (
    <select
      id={props.id}
      aria-label={props.label}
      value={props.value}
      onChange={(event) => props.onValue(event.currentTarget.value as Value)}
    >
      {options.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

export function Checkbox(props: {
  label: string;
  hidesLabel?: boolean;
  checked: boolean;
  disabled?: boolean;
  onValue(checked: boolean): void;
}) {
  return (
    <label class="checkbox">
      <input
        type="checkbox"
        checked={props.checked}
        disabled={props.disabled}
        onChange={(event) => props.onValue(event.currentTarget.checked)}
      />
      <span class={props.hidesLabel ? "unseen" : undefined}>{props.label}</span>
    </label>
  );
}

export function FileButton(props: {
  label?: string;
  class?: string;
  multiple?: boolean;
  isBusy?: boolean;
  onFiles(files: [File, ...File[]]): void;
  children: ComponentChildren;
}) {
  const input = useRef<HTMLInputElement>(null);
  const onChange = ({ currentTarget }: { currentTarget: HTMLInputElement }) => {
    const [first, ...others] = currentTarget.files ?? [];
    currentTarget.value = ""; // So that the same file can be chosen again.
    if (first) props.onFiles([first, ...others]);
  };
  return (
    <>
      <button
        type="button"
        class={props.class}
        aria-label={props.label}
        title={props.label}
        aria-busy={props.isBusy}
        onClick={() => input.current?.click()}
      >
        {props.children}
      </button>
      <input ref={input} type="file" hidden multiple={props.multiple} onChange={onChange} />
    </>
  );
}
