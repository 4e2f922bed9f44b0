import { useState } from "preact/hooks";
import { api, route } from "../api/client";
import type { Language, Project, Run } from "../api/types";
import { href } from "../router";
import { hasEnded, startRun, useRun } from "../runs/follow";
import { Outcome, Printed, RunBadge } from "../runs/outcome";
import { Editor } from "../ui/editor";
import { Select } from "../ui/form";
import { bytes, duration } from "../ui/format";
import { useAction, useShortcut } from "../ui/hooks";
import { Icon } from "../ui/icon";
import { Card, Page } from "../ui/layout";
import { Await, Empty, Problem } from "../ui/status";
import { type Draft, problemsOfRun, requestOf } from "./draft";
import { EXAMPLES, STARTERS } from "./examples";
import { InputFields, OutputFields } from "./field_tables";
import { currentDraft, editDraft, noteRun, replaceDraft, useKeptDraft } from "./kept_draft";
import { RunOptions } from "./run_options";
import { SnippetDialog } from "./snippet_dialog";

/** The starter's code follows the language. A user's own is left alone. */
function setLanguage(draft: Draft, language: Language) {
  const isStarter = draft.code === STARTERS[draft.language].code;
  if (JSON.stringify(draft) === JSON.stringify(STARTERS[draft.language])) {
    replaceDraft(STARTERS[language]);
  } else {
    editDraft({ language, code: isStarter ? STARTERS[language].code : draft.code });
  }
}

function ExamplePicker() {
  const load = ({ currentTarget: select }: { currentTarget: HTMLSelectElement }) => {
    const example = EXAMPLES[select.value];
    select.value = "";
    if (example) replaceDraft(example);
  };
  return (
    <select aria-label="Examples" onChange={load}>
      <option value="">Examples…</option>
      {Object.keys(EXAMPLES).map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}

function Summary({ run }: { run: Run }) {
  return (
    <>
      {run.usage && run.usage.wall_ms > 0 && (
        <small>
          {duration(run.usage.wall_ms)} · {bytes(run.usage.peak_memory_bytes)}
        </small>
      )}
      <a href={href("runs", run.id)}>Details</a>
      <output>
        <RunBadge run={run} />
      </output>
    </>
  );
}

export function PlaygroundPage({ project }: { project: Project }) {
  const { draft, run: last } = useKeptDraft();
  const followed = useRun(last?.id);
  const run = followed.value;
  const action = useAction();
  const [isChecked, setChecked] = useState(false);
  const [snippetOf, setSnippetOf] = useState<object>();
  const isRunning = last !== undefined && !followed.error && !(run && hasEnded(run));

  /** Once it has found a problem, the form is checked at every key until it is sent. */
  function checkedRequest(): object {
    const { request } = requestOf(currentDraft());
    setChecked(!request);
    if (!request) throw new Error("Some fields need correcting; each says how.");
    return request;
  }
  const start = () =>
    action.start(async () => {
      const sent = currentDraft();
      noteRun(await startRun(checkedRequest()), sent);
    });
  const cancel = () =>
    action.start(() => api(route`runs/${last?.id ?? ""}/cancel`, { method: "POST" }));
  useShortcut("Enter", () => isRunning || start());

  const problems = isChecked ? requestOf(draft).problems : problemsOfRun(draft, run);
  const actions = (
    <>
      <ExamplePicker />
      <button
        type="button"
        onClick={() => action.start(async () => setSnippetOf(checkedRequest()))}
      >
        Copy as…
      </button>
      {isRunning && (
        <button key="cancel" type="button" class="danger" onClick={cancel}>
          Cancel the run
        </button>
      )}
      <button
        key="run"
        type="button"
        class="primary"
        aria-label="Run"
        aria-keyshortcuts="Control+Enter"
        aria-busy={isRunning || action.isBusy}
        onClick={() => isRunning || start()}
      >
        <Icon name="play" />
        Run <kbd>Ctrl+Enter</kbd>
      </button>
    </>
  );
  const languagePicker = (
    <Select<Language>
      label="Language"
      value={draft.language}
      options={[
        ["python", "Python"],
        ["javascript", "JavaScript"],
      ]}
      onValue={(language) => setLanguage(draft, language)}
    />
  );
  return (
    <Page title="Playground" actions={actions} fills>
      <Problem error={action.error} />
      <div class="playground">
        <div class="stack">
          <Card title="Code" class="code-card" actions={languagePicker} isFlush>
            <Editor
              label="Code"
              text={draft.code}
              syntax={draft.language}
              failure={last?.code === draft.code ? run?.error : undefined}
              onText={(code) => editDraft({ code })}
            />
          </Card>
          <InputFields rows={draft.inputs} problems={problems.inputs} />
          <OutputFields rows={draft.outputs} problems={problems.outputs} />
          <RunOptions draft={draft} project={project} />
        </div>
        <div class="stack">
          <Card title="Result" class="result-card" actions={run && <Summary run={run} />}>
            {last ? (
              <Await loaded={followed}>{(run) => <Outcome key={run.id} run={run} />}</Await>
            ) : (
              <Empty title="Nothing has run yet">
                <p>
                  Press <kbd>Ctrl+Enter</kbd> to run the code in a fresh sandbox.
                </p>
              </Empty>
            )}
          </Card>
          <Card title="Console" class="console-card" isFlush>
            <Printed stdout={run?.stdout} stderr={run?.stderr} />
          </Card>
        </div>
      </div>
      {snippetOf && <SnippetDialog request={snippetOf} onClose={() => setSnippetOf(undefined)} />}
    </Page>
  );
}
