// What came of a run. The playground and the history show the same parts.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { FileReference, Run, RunError, RunSummary } from "../api/types";
import { plural } from "../ui/format";
import { Badge } from "../ui/status";
import { StoredFile } from "../values/stored_file";
import { Values } from "../values/value";

export const RunBadge = ({ run }: { run: RunSummary }) => (
  <Badge state={run.status} label={run.error_kind} />
);

function Failure({ error }: { error: RunError }) {
  return (
    <div class="failure" role="alert">
      <strong>
        {error.kind}
        {error.line !== undefined && ` at line ${error.line}`}
      </strong>
      {error.fields ? (
        <ul>
          {error.fields.map(({ name, message }) => (
            <li key={name}>
              <code>{name}</code>: {message}
            </li>
          ))}
        </ul>
      ) : (
        <p>{error.message}</p>
      )}
      {error.traceback && <pre>{error.traceback}</pre>}
    </div>
  );
}

const FILES_UNFOLDED = 6;

function OtherFiles({ files }: { files: FileReference[] }) {
  const [most, setMost] = useState(50);
  return (
    <>
      <h3>Other files</h3>
      {files.slice(0, most).map((file, at) => (
        <StoredFile key={file.id} file={file} isFolded={at >= FILES_UNFOLDED} />
      ))}
      {files.length > most && (
        <button type="button" onClick={() => setMost(files.length)}>
          Show all {plural(files.length, "file")}
        </button>
      )}
    </>
  );
}

export function Outcome({ run }: { run: Run }) {
  if (run.error) return <Failure error={run.error} />;
  if (run.status !== "ok") return <p class="loading">Waiting for the result…</p>;
  return (
    <>
      {run.outputs ? <Values values={run.outputs} /> : <NotKept what="outputs" />}
      {run.files && run.files.length > 0 && <OtherFiles files={run.files} />}
    </>
  );
}

export const NotKept = ({ what }: { what: string }) => (
  <p class="muted">
    The history has not kept the {what}; see the settings <code>history.values</code> and{" "}
    <code>history.value_kib</code>.
  </p>
);

/** Follows the end of the text as it grows, unless the reader has scrolled away from there. */
export function Printed({ stdout, stderr }: { stdout?: string; stderr?: string }) {
  const box = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [stdout, stderr]);
  const onScroll = ({ currentTarget: log }: { currentTarget: HTMLElement }) => {
    isAtEnd.current = log.scrollHeight - log.scrollTop - log.clientHeight < 8;
  };
  return (
    <div ref={box} class="printed" role="log" onScroll={onScroll}>
      {stdout && <pre title="stdout">{stdout}</pre>}
      {stderr && (
        <pre title="stderr" class="stderr">
          {stderr}
        </pre>
      )}
      {!stdout && !stderr && <p class="muted">Nothing has been printed.</p>}
    </div>
  );
}
