import type { Terminal as Emulator } from "@xterm/xterm";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { openSocket, route } from "../api/client";
import { useLoad } from "../ui/hooks";
import { Await } from "../ui/status";

type EmulatorModule = typeof import("../terminal/emulator");

const LONGEST_MESSAGE = 1 << 19;
const LONGEST_BACKLOG = 2 << 20;

/**
 * A browser cannot slow a WebSocket's sender down. So of a flood, the oldest output that has yet to
 * be drawn is dropped, which keeps Ctrl+C working and ends with the prompt.
 */
function writerTo(emulator: Emulator): (output: Uint8Array) => void {
  const backlog: Uint8Array[] = [];
  let size = 0;
  let isDrawing = false;
  function draw() {
    const pieces = backlog.splice(0);
    size = 0;
    isDrawing = pieces.length > 0;
    pieces.forEach((piece, at) => {
      emulator.write(piece, at === pieces.length - 1 ? draw : undefined);
    });
  }
  return (output) => {
    backlog.push(output);
    size += output.length;
    while (size > LONGEST_BACKLOG && backlog.length > 1) size -= backlog.shift()?.length ?? 0;
    if (!isDrawing) draw();
  };
}

/** Joins the emulator to a new shell, and returns what hangs up. */
function connect(id: string, emulator: Emulator, onEnd: (why: string) => void): () => void {
  const size = () => ({ columns: emulator.cols, rows: emulator.rows });
  const socket = openSocket(route`workspaces/${id}/terminal`, size());
  socket.binaryType = "arraybuffer";
  const unsent: (string | Uint8Array<ArrayBuffer>)[] = [];
  const flush = () => {
    if (socket.readyState === WebSocket.OPEN)
      for (const part of unsent.splice(0)) socket.send(part);
  };
  // As bytes, since text that looks like a request to resize would be taken for one.
  const type = (keys: Uint8Array) => {
    for (let at = 0; at < keys.length; at += LONGEST_MESSAGE) {
      unsent.push(keys.slice(at, at + LONGEST_MESSAGE));
    }
    flush();
  };
  const listeners = [
    emulator.onData((text) => type(new TextEncoder().encode(text))),
    emulator.onBinary((text) => type(Uint8Array.from(text, (byte) => byte.charCodeAt(0)))),
    emulator.onResize(() => {
      unsent.push(JSON.stringify({ type: "resize", ...size() }));
      flush();
    }),
  ];
  let ending = "No terminal could be opened.";
  socket.onopen = () => {
    ending = "The connection was lost.";
    flush();
  };
  const write = writerTo(emulator);
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return write(new Uint8Array(data));
    const { exit_code, error } = JSON.parse(data);
    ending = error ? error.message : `The shell has ended with exit code ${exit_code}.`;
  };
  socket.onclose = () => onEnd(ending);
  return () => {
    for (const listener of listeners) listener.dispose();
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
}

function Session(props: { id: string; module: EmulatorModule; onEnd(why: string): void }) {
  const host = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!host.current) return;
    const emulator = props.module.openEmulator(host.current);
    const hangUp = connect(props.id, emulator, props.onEnd);
    // Not while the arrow keys are going through the tabs.
    if (!document.activeElement?.matches("[role=tab]:focus-visible")) emulator.focus();
    return () => {
      hangUp();
      emulator.dispose();
    };
  }, []);
  return <div ref={host} class="emulator" />;
}

export function Terminal({ id }: { id: string }) {
  const [session, setSession] = useState<{ number: number; ending?: string }>({ number: 0 });
  const loaded = useLoad<EmulatorModule>(
    "emulator",
    () => import(new URL("emulator.js", import.meta.url).href),
  );
  const { number, ending } = session;
  return (
    <Await loaded={loaded}>
      {(module) => (
        <div class="card terminal-card">
          <Session
            key={number}
            id={id}
            module={module}
            onEnd={(ending) => setSession({ number, ending })}
          />
          <div class="toolbar">
            <output class={ending ? undefined : "muted"}>
              {ending ??
                "Shift+Tab leaves the terminal. While it is open, the workspace stays awake."}
            </output>
            <button type="button" class="small" onClick={() => setSession({ number: number + 1 })}>
              New shell
            </button>
          </div>
        </div>
      )}
    </Await>
  );
}
