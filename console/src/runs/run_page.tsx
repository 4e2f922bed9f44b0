import { api, route } from "../api/client";
import { formatJson } from "../api/json";
import type { Run, RunPage as RunList } from "../api/types";
import { draftOfRun } from "../playground/draft";
import { replaceDraft } from "../playground/kept_draft";
import { go, href } from "../router";
import { confirm } from "../ui/dialog";
import { Editor } from "../ui/editor";
import { bytes, duration, languageName, plural } from "../ui/format";
import { type Action, useAction, useGet } from "../ui/hooks";
import { Icon } from "../ui/icon";
import { Card, Facts, Page, Time } from "../ui/layout";
import { Await, Problem } from "../ui/status";
import { Values } from "../values/value";
import { FlowGraph, useFlow } from "./flow_graph";
import { hasEnded, startRun, useRun } from "./follow";
import { NotKept, Outcome, Printed, RunBadge } from "./outcome";
import { looksMasked, obstacleToRepeating, repeatedRequest } from "./repeat";
import { RunTable } from "./run_table";

async function runAgain(run: Run) {
  const request = repeatedRequest(run);
  const warning = "Its code or inputs hold ***, which is also how the history masks a secret.";
  if (looksMasked(formatJson(request)) && !(await confirm("Run it as it is?", warning, "Run")))
    return;
  go(href("runs", await startRun(request)));
}

function Actions({ run, action }: { run: Run; action: Action }) {
  if (!hasEnded(run)) {
    const cancel = () => api(route`runs/${run.id}/cancel`, { method: "POST" });
    return (
      <button type="button" class="danger" onClick={() => action.start(cancel)}>
        Cancel the run
      </button>
    );
  }
  const obstacle = obstacleToRepeating(run);
  if (obstacle) return <small>It cannot be run again. {obstacle}</small>;
  const edit = async () => (await replaceDraft(draftOfRun(run))) && go(href("playground"));
  return (
    <>
      <button type="button" onClick={edit}>
        Open in the playground
      </button>
      <button type="button" class="primary" onClick={() => action.start(() => runAgain(run))}>
        <Icon name="play" />
        Run again
      </button>
    </>
  );
}

function RunFacts({ run }: { run: Run }) {
  const { usage, network, execution_id } = run;
  const facts = {
    Started: <Time iso={run.created_at} />,
    Language: languageName(run.language),
    Time: usage && duration(usage.wall_ms),
    CPU: usage && duration(usage.cpu_ms),
    "Peak memory": usage && bytes(usage.peak_memory_bytes),
    Network: network && `${plural(network.requests, "request")}, ${bytes(network.bytes)}`,
    Secrets: run.request?.secrets.join(", "),
    Door: run.via,
    Cloud: run.cloud,
    Execution: execution_id && <a href={href("flows", execution_id)}>{execution_id}</a>,
    Node: run.node_id,
    Attempt: run.attempt,
  };
  return <Facts facts={facts} />;
}

/** The flow that the run is part of, and the other runs of its node. */
function Surroundings({ run, execution }: { run: Run; execution: string }) {
  const flow = useFlow(execution).value;
  const attempts = useGet<RunList>(run.node_id && "runs", {
    query: { execution_id: execution, node_id: run.node_id },
    refresh: 3000,
  }).value?.runs;
  return (
    <>
      {attempts && attempts.length > 1 && (
        <Card title="Attempts" isFlush>
          <RunTable label="Attempts" runs={attempts} current={run.id} />
        </Card>
      )}
      {flow && (
        <Card title="Flow" isFlush>
          <FlowGraph flow={flow} current={run.node_id} />
        </Card>
      )}
    </>
  );
}

function Details({ run }: { run: Run }) {
  const missing = (what: string) =>
    hasEnded(run) ? <NotKept what={what} /> : <p class="muted">Shown once the run has ended.</p>;
  return (
    <>
      <RunFacts run={run} />
      {run.network?.refusals.map((refusal) => (
        <div key={refusal} class="notice warning">
          {refusal}
        </div>
      ))}
      <div class="columns">
        <div class="stack">
          <Card title="Code" class="code-card" isFlush={run.code !== undefined}>
            {run.code === undefined ? (
              missing("code")
            ) : (
              <Editor
                label="Code"
                text={run.code.replaceAll("\r\n", "\n")}
                syntax={run.language}
                failure={run.error}
              />
            )}
          </Card>
          <Card title="Inputs">
            {run.inputs ? <Values values={run.inputs} /> : missing("inputs")}
          </Card>
        </div>
        <div class="stack">
          <Card title="Result">
            <Outcome run={run} />
          </Card>
          <Card title="Console" isFlush>
            <Printed stdout={run.stdout} stderr={run.stderr} />
          </Card>
        </div>
      </div>
      {run.execution_id && <Surroundings run={run} execution={run.execution_id} />}
    </>
  );
}

export function RunPage({ id }: { id: string }) {
  const loaded = useRun(id);
  const action = useAction();
  const run = loaded.value;
  return (
    <Page
      title={id}
      parent={["Runs", href("runs")]}
      badge={run && <RunBadge run={run} />}
      actions={run && <Actions run={run} action={action} />}
    >
      <Problem error={action.error} />
      <Await loaded={loaded}>{(run) => <Details run={run} />}</Await>
    </Page>
  );
}
