// The tree beside the open file, and what can be done to its entries.

import { useMemo, useState } from "preact/hooks";
import type { Entry } from "../api/types";
import { ask, confirm } from "../ui/dialog";
import { FileButton, Input } from "../ui/form";
import { count } from "../ui/format";
import { useAction, useLoad, useSettled } from "../ui/hooks";
import { Icon, IconButton } from "../ui/icon";
import { Await, Empty, Problem } from "../ui/status";
import { mayDiscard } from "../ui/unsaved";
import { FileTree } from "./file_tree";
import { type TreeRow, useFolders } from "./folders";
import { OpenFile } from "./open_file";
import { isWithin, join, MOST_ENTRIES, parentOf, Volume } from "./volume";

function useSearch(volume: Volume, text: string, version: number | undefined) {
  const key = text && version !== undefined ? `${version} ${text}` : undefined;
  const found = useLoad(key, (signal) => volume.find(text, signal));
  const rows = found.value?.entries.map(
    (entry): TreeRow => ({ entry, label: entry.path, depth: 0 }),
  );
  return { loaded: { ...found, value: rows }, isCutShort: Boolean(found.value?.next_offset) };
}

export function Files(props: { id: string; isShown: boolean; isRunning: boolean }) {
  const volume = useMemo(() => new Volume(props.id), [props.id]);
  const [changes, setChanges] = useState(0);
  // A listing would wake it. What was done meanwhile, as in the terminal, shows on coming back.
  const isLive = props.isShown && props.isRunning;
  const version = useMemo(() => (isLive ? performance.now() : undefined), [isLive, changes]);
  const [sought, setSought] = useState("");
  const settled = useSettled(sought);
  const folders = useFolders(volume, version);
  const search = useSearch(volume, settled, version);
  const isSearching = sought !== "" && settled !== "";
  const [selected, setSelected] = useState<Entry>();
  // The number changes when another file is opened, and not when this one is renamed.
  const [open, setOpen] = useState<{ path: string; number: number }>();
  const [progress, setProgress] = useState("");
  const action = useAction();

  const folder = selected?.type === "directory" ? selected.path : parentOf(selected?.path ?? "");
  const refresh = () => setChanges((last) => last + 1);
  const reveal = (entry: Entry) => {
    folders.openFolder(parentOf(entry.path));
    setSelected(entry);
    refresh();
  };
  const openFile = async (path: string) => {
    if (path === open?.path || !(await mayDiscard("page"))) return;
    setOpen({ path, number: performance.now() });
  };

  function activate({ entry, isOpen }: TreeRow) {
    if (entry.type !== "directory") return openFile(entry.path);
    setSought("");
    return isOpen ? folders.closeFolder(entry.path) : folders.openFolder(entry.path);
  }

  async function create(kind: "file" | "folder") {
    let made: Entry | undefined;
    const onAnswer = async (path: string) => {
      if (await volume.stat(path)) throw new Error(`${path} is there already`);
      made = await (kind === "file" ? volume.write(path, new Blob()) : volume.makeFolder(path));
      reveal(made);
    };
    const initial = join(folder, "");
    await ask({ title: `New ${kind}`, label: "Path", verb: "Create", initial, onAnswer });
    if (made?.type === "file") await openFile(made.path);
  }

  function rename() {
    if (!selected) return;
    const from = selected.path;
    const onAnswer = async (to: string) => {
      if (to === from) return;
      const moved = await volume.move(from, to);
      reveal(moved);
      if (open && isWithin(open.path, from)) {
        setOpen({ ...open, path: moved.path + open.path.slice(from.length) });
      }
    };
    ask({ title: "Rename or move", label: "Path", verb: "Move", initial: from, onAnswer });
  }

  async function remove() {
    if (!selected) return;
    const { path, type } = selected;
    const what = type === "directory" ? "The folder and all that is in it" : "It";
    if (!(await confirm(`Delete ${path}?`, `${what} cannot be brought back.`, "Delete"))) return;
    await action.start(async () => {
      await volume.remove(path);
      if (open && isWithin(open.path, path)) setOpen(undefined);
      setSelected(undefined);
      refresh();
    });
  }

  async function upload(files: File[]) {
    for (const [at, file] of files.entries()) {
      const path = join(folder, file.name);
      const replace = () => confirm(`Replace ${path}?`, "It is there already.", "Replace");
      if ((await volume.stat(path)) && !(await replace())) continue;
      setProgress(`Uploading ${file.name} (${at + 1} of ${files.length})`);
      reveal(await volume.write(path, file).finally(() => setProgress("")));
    }
  }

  const shown = isSearching ? search : folders;
  const empty = isSearching ? (
    <Empty title="No name holds that text" />
  ) : (
    <Empty title="No files yet">
      <p>Upload some, or make one.</p>
    </Empty>
  );
  return (
    <div class="card files">
      <div class="browser">
        <div class="toolbar">
          <IconButton icon="newFile" label="New file" onClick={() => create("file")} />
          <IconButton icon="newFolder" label="New folder" onClick={() => create("folder")} />
          <FileButton
            label={`Upload into /${join("workspace", folder).replace(/\/$/, "")}`}
            class="quiet square"
            multiple
            onFiles={(files) => action.start(() => upload(files))}
          >
            <Icon name="upload" />
          </FileButton>
          <IconButton icon="rename" label="Rename or move" disabled={!selected} onClick={rename} />
          <IconButton
            icon="trash"
            label="Delete the selection"
            disabled={!selected}
            onClick={remove}
          />
          <IconButton icon="refresh" label="Refresh" disabled={!isLive} onClick={refresh} />
        </div>
        <Input
          type="search"
          aria-label="Find by name"
          placeholder="Find by name"
          value={sought}
          onValue={setSought}
        />
        <Problem error={action.error} />
        <output>{progress}</output>
        {!props.isRunning && <small>Not running: opening or saving a file starts it.</small>}
        <Await key={isSearching} loaded={shown.loaded}>
          {(rows) =>
            rows.length === 0 ? (
              empty
            ) : (
              <FileTree
                rows={rows}
                selected={selected?.path}
                onSelect={setSelected}
                onActivate={activate}
                onRename={rename}
                onDelete={remove}
              />
            )
          }
        </Await>
        {shown.isCutShort && (
          <small>
            {isSearching
              ? "These are only the first matches."
              : `A folder's first ${count(MOST_ENTRIES)} entries are listed.`}
          </small>
        )}
      </div>
      {open ? (
        <OpenFile
          key={open.number}
          volume={volume}
          path={open.path}
          isShown={props.isShown}
          onSaved={refresh}
        />
      ) : (
        <Empty title="No file is open">
          <p>Choose one in the tree.</p>
        </Empty>
      )}
    </div>
  );
}
