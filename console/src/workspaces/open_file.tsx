import { useState } from "preact/hooks";
import { nullIfMissing } from "../api/client";
import { confirm } from "../ui/dialog";
import { Editor } from "../ui/editor";
import { bytes } from "../ui/format";
import { useAction, useLoad, useShortcut } from "../ui/hooks";
import { IconButton } from "../ui/icon";
import { Await, Badge, Empty, Problem } from "../ui/status";
import { syntaxOfFile } from "../ui/syntax";
import { mayDiscard, useUnsaved } from "../ui/unsaved";
import { isPicture, Picture } from "../values/picture";
import { decodeText, encodeText, type TextFile } from "./text_file";
import type { Volume } from "./volume";

const LARGEST_OPENED = 8 << 20;

interface Content {
  size: number;
  file?: TextFile;
  /** If it is not text, and not too large. */
  binary?: Blob;
}

async function readContent(volume: Volume, path: string): Promise<Content> {
  const { size, bytes } = await volume.read(path, LARGEST_OPENED);
  const file = bytes && decodeText(bytes);
  return { size, file, binary: bytes && !file ? new Blob([bytes]) : undefined };
}

function NotText({ path, content }: { path: string; content: Content }) {
  if (content.binary && isPicture(path)) {
    return (
      <div class="padded scrolls">
        <Picture name={path} bytes={content.binary} />
      </div>
    );
  }
  return (
    <Empty
      title={content.binary ? "This file is not UTF-8 text" : "This file is too large to edit"}
    >
      <p>It has {bytes(content.size)}. Download it, or use the terminal.</p>
    </Empty>
  );
}

export function OpenFile(props: {
  volume: Volume;
  path: string;
  isShown: boolean;
  onSaved(): void;
}) {
  const { volume, path } = props;
  // What is on the disk as far as is known here, and what the editor has made of it.
  const [saved, setSaved] = useState<TextFile>();
  const [text, setText] = useState("");
  const loaded = useLoad("content", async () => {
    const content = await readContent(volume, path);
    setSaved(content.file);
    setText(content.file?.text ?? "");
    return content;
  });
  const action = useAction();
  const isEdited = saved !== undefined && text !== saved.text;
  useUnsaved(path, isEdited);

  async function save() {
    if (!saved || !isEdited) return;
    // An agent may be at work on the same file.
    const now = await readContent(volume, path).catch(nullIfMissing);
    if (now?.file?.text !== saved.text) {
      const warning = `${path} was ${now ? "changed" : "deleted"} after you opened it.`;
      if (!(await confirm("Save over it?", warning, "Overwrite"))) return;
    }
    const edited = { ...saved, text };
    await volume.write(path, encodeText(edited));
    setSaved(edited);
    props.onSaved();
  }
  useShortcut("s", props.isShown ? () => action.start(save) : undefined);

  const traits = [saved?.isCrlf && "CRLF", saved?.hasByteOrderMark && "BOM"].filter(Boolean);
  return (
    <section class="open-file" aria-label="Open file">
      <div class="toolbar">
        <span class="name mono">{path}</span>
        <small>{traits.join(" · ")}</small>
        <output class="grows">{isEdited && <Badge state="unsaved" tone="warning" />}</output>
        <IconButton
          icon="refresh"
          label="Read it again"
          onClick={async () => (await mayDiscard("page")) && loaded.reload()}
        />
        <IconButton
          icon="download"
          label="Download"
          onClick={() => action.start(() => volume.download(path))}
        />
        {saved && (
          <button
            type="button"
            class="primary small"
            aria-keyshortcuts="Control+S"
            aria-disabled={!isEdited}
            aria-busy={action.isBusy}
            onClick={() => action.start(save)}
          >
            Save
          </button>
        )}
      </div>
      <Problem error={action.error} />
      <Await loaded={loaded}>
        {(content) =>
          saved ? (
            <Editor label="File content" text={text} syntax={syntaxOfFile(path)} onText={setText} />
          ) : (
            <NotText path={path} content={content} />
          )
        }
      </Await>
    </section>
  );
}
