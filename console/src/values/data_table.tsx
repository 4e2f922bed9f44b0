import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { asText, Digits, type Json } from "../api/json";
import { count, plural } from "../ui/format";

const FIRST_ROWS = 50;
const MOST_COLUMNS = 50;
const LONGEST_CELL = 300;

function Cell({ value }: { value: Json | undefined }) {
  const text = value === undefined ? "" : asText(value);
  return (
    <td class={value instanceof Digits ? "right" : value === null ? "muted" : undefined}>
      {text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text}
    </td>
  );
}

/** The first rows and columns of a user's data. The children go beside its size. */
export function DataTable<Row>(props: {
  label: string;
  columns: string[];
  rows: Row[];
  cell(row: Row, index: number, column: string): Json | undefined;
  children?: ComponentChildren;
}) {
  const { rows, cell } = props;
  const [most, setMost] = useState(FIRST_ROWS);
  const columns = props.columns.slice(0, MOST_COLUMNS);
  const isNumeric = (column: string, at: number) =>
    rows[0] !== undefined && cell(rows[0], at, column) instanceof Digits;
  return (
    <div class="data-table">
      <div class="scrolls">
        <table aria-label={props.label}>
          <thead>
            <tr>
              {columns.map((column, at) => (
                <th key={at} class={isNumeric(column, at) ? "right" : undefined}>
                  {column}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, most).map((row, number) => (
              <tr key={number}>
                {columns.map((column, at) => (
                  <Cell key={at} value={cell(row, at, column)} />
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <div class="row">
        <small>
          {rows.length > most && `${count(most)} of `}
          {plural(rows.length, "row")}
          {props.columns.length > MOST_COLUMNS &&
            `, ${MOST_COLUMNS} of ${count(props.columns.length)} columns`}
        </small>
        {rows.length > most && (
          <button type="button" class="quiet small" onClick={() => setMost(most + 500)}>
            Show more rows
          </button>
        )}
        {props.children}
      </div>
    </div>
  );
}
