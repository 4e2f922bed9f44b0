// A file that a run took or made: a download, and its content if that is a picture or a table.

import Papa from "papaparse";
import { useState } from "preact/hooks";
import { route, send } from "../api/client";
import { Digits, isJsonNumber } from "../api/json";
import type { FileReference } from "../api/types";
import { download } from "../ui/download";
import { bytes } from "../ui/format";
import { useAction, useLoad } from "../ui/hooks";
import { Icon } from "../ui/icon";
import { Await, Problem } from "../ui/status";
import { DataTable } from "./data_table";
import { isPicture, Picture } from "./picture";

const LARGEST_SHOWN_AT_ONCE = 4 << 20;
const LARGEST_SHOWN = 32 << 20;

const isSheet = (name: string) => /\.[ct]sv$/i.test(name);

function parseSheet(bytes: ArrayBuffer): string[][] {
  // What Excel saves as Unicode text.
  const isUtf16 = new Uint8Array(bytes.slice(0, 2)).join() === "255,254";
  const text = new TextDecoder(isUtf16 ? "utf-16le" : "utf-8").decode(bytes);
  return Papa.parse<string[]>(text, { skipEmptyLines: true }).data;
}

function Content({ file }: { file: FileReference }) {
  const loaded = useLoad(file.id, async (signal) => {
    const response = await send(route`files/${file.id}`, { signal });
    return isSheet(file.name) ? parseSheet(await response.arrayBuffer()) : response.blob();
  });
  const cell = (row: string[], at: number) => {
    const text = row[at] ?? "";
    return isJsonNumber(text) ? new Digits(text) : text;
  };
  return (
    <Await loaded={loaded}>
      {(content) =>
        content instanceof Blob ? (
          <Picture name={file.name} bytes={content} />
        ) : (
          <DataTable
            label={file.name}
            columns={content[0] ?? []}
            rows={content.slice(1)}
            cell={cell}
          />
        )
      }
    </Await>
  );
}

export function StoredFile({ file, isFolded }: { file: FileReference; isFolded?: boolean }) {
  const [isShown, setShown] = useState(!isFolded && file.size <= LARGEST_SHOWN_AT_ONCE);
  const saving = useAction();
  const name = file.path ?? file.name;
  const canShow = (isPicture(file.name) || isSheet(file.name)) && file.size <= LARGEST_SHOWN;
  return (
    <div class="stored-file">
      <div class="row">
        <Icon name="file" />
        <span class="name">{name}</span>
        <small>{bytes(file.size)}</small>
        {canShow && !isShown && (
          <button type="button" class="quiet small" onClick={() => setShown(true)}>
            Show
          </button>
        )}
        <button
          type="button"
          class="quiet small"
          aria-label={`Download ${name}`}
          aria-busy={saving.isBusy}
          onClick={() => saving.start(() => download(route`files/${file.id}`, file.name))}
        >
          <Icon name="download" />
          Download
        </button>
      </div>
      <Problem error={saving.error} />
      {canShow && isShown && <Content file={file} />}
    </div>
  );
}
