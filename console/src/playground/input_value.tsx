// The control for an input's value, by its type.

import { useLayoutEffect, useRef } from "preact/hooks";
import { api } from "../api/client";
import type { FieldType, FileReference } from "../api/types";
import { FileButton, Select } from "../ui/form";
import { bytes } from "../ui/format";
import { useAction, useLatest } from "../ui/hooks";
import { Icon, IconButton } from "../ui/icon";
import { Problem } from "../ui/status";
import type { InputRow } from "./draft";

const PLACEHOLDERS: Partial<Record<FieldType, string>> = {
  number: "1.5",
  integer: "42",
  array: "[1, 2, 3]",
  object: '{"name": "value"}',
  date: "2025-04-30T09:30:00Z",
  binary: "Base64",
};

interface Props {
  row: InputRow;
  label: string;
  problemId?: string;
  change(changes: Partial<InputRow>): void;
}

function FileValue({ row, label, change }: Props) {
  const uploading = useAction();
  // Other fields may be edited, and this one removed, before the upload ends.
  const latest = useLatest(change);
  const removal = useRef(new AbortController()).current;
  useLayoutEffect(() => () => removal.abort(), []);
  const upload = async ([body]: [File, ...File[]]) => {
    const call = { query: { name: body.name }, body, signal: removal.signal };
    const file = await api<FileReference>("files", call);
    latest.current({ file });
  };
  return (
    <>
      <div class="row">
        <FileButton
          label={`Upload a file as ${label}`}
          isBusy={uploading.isBusy}
          onFiles={(files) => uploading.start(() => upload(files))}
        >
          <Icon name="upload" />
          Upload
        </FileButton>
        {row.file && (
          <>
            <span class="name">{row.file.name}</span>
            <small>{bytes(row.file.size)}</small>
            <IconButton
              icon="trash"
              label={`Clear ${label}`}
              onClick={() => change({ file: undefined })}
            />
          </>
        )}
      </div>
      <Problem error={uploading.error} />
    </>
  );
}

export function InputValue(props: Props) {
  const { row, label, problemId, change } = props;
  if (row.type === "file") return <FileValue {...props} />;
  if (row.type === "boolean") {
    return (
      <Select
        label={`Value of ${label}`}
        value={row.text}
        options={[["", "Not set"], "true", "false"]}
        onValue={(text) => change({ text })}
      />
    );
  }
  return (
    <textarea
      aria-label={`Value of ${label}`}
      aria-invalid={Boolean(problemId)}
      aria-describedby={problemId}
      rows={Math.min(row.text.split("\n", 8).length, 8)}
      spellcheck={false}
      placeholder={PLACEHOLDERS[row.type]}
      value={row.text}
      onInput={(event) => change({ text: event.currentTarget.value })}
    />
  );
}
