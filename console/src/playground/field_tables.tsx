import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { FIELD_TYPES, type Field } from "../api/types";
import { Checkbox, Input, Select } from "../ui/form";
import { Icon, IconButton } from "../ui/icon";
import { Card, Table } from "../ui/layout";
import type { InputRow } from "./draft";
import { InputValue } from "./input_value";
import { editDraft } from "./kept_draft";

interface Cells<Row> {
  row: Row;
  /** Such as "input 2". */
  label: string;
  /** The id of the row's error, if it has one. */
  problemId?: string;
  change(changes: Partial<Row>): void;
}

function FieldTable<Row extends Field>(props: {
  noun: "input" | "output";
  title: string;
  whenEmpty: string;
  blank: Row;
  rows: Row[];
  problems: Map<number, string>;
  onRows(rows: Row[]): void;
  moreColumns?: string[];
  moreCells?(cells: Cells<Row>): ComponentChildren;
}) {
  const { noun, rows, onRows } = props;
  const columns = ["Name", "Type", ...(props.moreColumns ?? []), "_Remove"];
  const host = useRef<HTMLDivElement>(null);
  const hasAdded = useRef(false);
  useLayoutEffect(() => {
    const names = host.current?.querySelectorAll<HTMLElement>("td:first-child input") ?? [];
    if (hasAdded.current) [...names].at(-1)?.focus();
    hasAdded.current = false;
  });
  const add = () => {
    hasAdded.current = true;
    onRows([...rows, props.blank]);
  };

  function renderRow(row: Row, at: number) {
    const label = `${noun} ${at + 1}`;
    const problem = props.problems.get(at);
    const problemId = problem && `problem-of-${noun}-${at}`;
    const change = (changes: Partial<Row> | Partial<Field>) =>
      onRows(rows.with(at, { ...row, ...changes }));
    return [
      <tr key={at}>
        <td class="field-name">
          <Input
            aria-label={`Name of ${label}`}
            aria-invalid={Boolean(problem)}
            aria-describedby={problemId}
            value={row.name}
            onValue={(name) => change({ name })}
          />
        </td>
        <td class="narrow">
          <Select
            label={`Type of ${label}`}
            value={row.type}
            options={FIELD_TYPES}
            onValue={(type) => change({ type })}
          />
        </td>
        {props.moreCells?.({ row, label, problemId, change })}
        <td class="narrow">
          <IconButton
            icon="close"
            label={`Remove ${label}`}
            onClick={() => onRows(rows.toSpliced(at, 1))}
          />
        </td>
      </tr>,
      problem && (
        <tr key={problemId} class="field-problem">
          <td id={problemId} colSpan={columns.length}>
            {problem}
          </td>
        </tr>
      ),
    ];
  }

  const addButton = (
    <button type="button" class="quiet small" onClick={add}>
      <Icon name="plus" />
      Add an {noun}
    </button>
  );
  return (
    <Card title={props.title} actions={addButton} isFlush>
      <div ref={host} class={`fields of-${noun}s`}>
        {rows.length > 0 ? (
          <Table label={props.title} columns={columns}>
            {rows.flatMap(renderRow)}
          </Table>
        ) : (
          <p class="muted padded">{props.whenEmpty}</p>
        )}
      </div>
    </Card>
  );
}

export function InputFields(props: { rows: InputRow[]; problems: Map<number, string> }) {
  return (
    <FieldTable<InputRow>
      {...props}
      noun="input"
      title="Input fields"
      whenEmpty="The code gets no inputs."
      blank={{ name: "", type: "string", text: "" }}
      onRows={(inputs) => editDraft({ inputs })}
      moreColumns={["Value", "Optional"]}
      moreCells={({ row, label, problemId, change }) => (
        <>
          <td class="field-value">
            <InputValue {...{ row, label, problemId, change }} />
          </td>
          <td class="narrow centred" title="If it is left empty, the code gets null">
            <Checkbox
              label={`${label} is optional`}
              hidesLabel
              checked={row.isOptional ?? false}
              onValue={(isOptional) => change({ isOptional })}
            />
          </td>
        </>
      )}
    />
  );
}

export function OutputFields(props: { rows: Field[]; problems: Map<number, string> }) {
  return (
    <FieldTable<Field>
      {...props}
      noun="output"
      title="Output fields"
      whenEmpty="With none declared, the code may return any object."
      blank={{ name: "", type: "string" }}
      onRows={(outputs) => editDraft({ outputs })}
    />
  );
}
