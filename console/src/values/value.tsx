// Shows inputs and outputs: files by their content, rows as a table, and all else as text.

import { useMemo, useState } from "preact/hooks";
import { asText, Digits, type Json, type JsonObject, prettyJson } from "../api/json";
import type { FileReference } from "../api/types";
import { count, plural } from "../ui/format";
import { DataTable } from "./data_table";
import { StoredFile } from "./stored_file";

const MOST_CHARACTERS = 20_000;
const MOST_VALUES = 100;

export function asFileReference(value: Json): FileReference | undefined {
  if (!(value instanceof Map)) return undefined;
  const [id, name, size, url] = ["id", "name", "size", "url"].map((member) => value.get(member));
  if (typeof id !== "string" || typeof name !== "string" || !(size instanceof Digits)) return;
  return url === `/v1/files/${id}` ? { id, name, size: Number(size.text) } : undefined;
}

function asRecords(value: Json): JsonObject[] | undefined {
  const isList = Array.isArray(value) && value.length > 0;
  return isList && value.every((item) => item instanceof Map) ? value : undefined;
}

function LongText({ text }: { text: string }) {
  const [length, setLength] = useState(MOST_CHARACTERS);
  return (
    <>
      <pre class="value">{text.slice(0, length)}</pre>
      {text.length > length && (
        <button type="button" onClick={() => setLength(length * 4)}>
          Show more of {count(text.length)} characters
        </button>
      )}
    </>
  );
}

function JsonText({ value }: { value: Json }) {
  // In quotes only where a string could be taken for something else.
  const isPlain = typeof value === "string" && !/^(\s*|[-\d.e+]+|true|false|null)$/.test(value);
  const text = useMemo(() => (isPlain ? asText(value) : prettyJson(value)), [value]);
  return <LongText text={text} />;
}

function Records({ name, records }: { name: string; records: JsonObject[] }) {
  const [isJson, setJson] = useState(false);
  const columns = useMemo(() => [...new Set(records.flatMap((row) => [...row.keys()]))], [records]);
  const toggle = (
    <button type="button" class="quiet small" onClick={() => setJson(!isJson)}>
      {isJson ? "Show as a table" : "Show as JSON"}
    </button>
  );
  if (isJson) {
    return (
      <>
        <JsonText value={records} />
        {toggle}
      </>
    );
  }
  return (
    <DataTable label={name} columns={columns} rows={records} cell={(row, _, key) => row.get(key)}>
      {toggle}
    </DataTable>
  );
}

function Value({ name, value }: { name: string; value: Json }) {
  const file = asFileReference(value);
  if (file) return <StoredFile key={file.id} file={file} />;
  const records = asRecords(value);
  return records ? <Records name={name} records={records} /> : <JsonText value={value} />;
}

export function Values({ values }: { values: JsonObject }) {
  const [most, setMost] = useState(MOST_VALUES);
  if (values.size === 0) return <p class="muted">None.</p>;
  return (
    <>
      <dl class="values">
        {[...values].slice(0, most).map(([name, value]) => (
          <div key={name} class={asFileReference(value) || asRecords(value) ? "large" : undefined}>
            <dt>{name}</dt>
            <dd>
              <Value name={name} value={value} />
            </dd>
          </div>
        ))}
      </dl>
      {values.size > most && (
        <button type="button" onClick={() => setMost(most * 4)}>
          Show more of {plural(values.size, "value")}
        </button>
      )}
    </>
  );
}
