import { useState } from "preact/hooks";
import { Select } from "../ui/form";
import { count, duration } from "../ui/format";
import { useGet } from "../ui/hooks";
import { Facts, Page } from "../ui/layout";
import { Await } from "../ui/status";
import { Chart } from "./chart";

interface Step {
  at: string;
  runs: number;
  errors: number;
  refused: number;
  mean_ms: number;
  max_ms: number;
  mean_wait_ms: number;
  most_queued: number;
}

interface Stats {
  now: string;
  running: number;
  queued: number;
  steps: Step[];
}

const BARS = 60;
const SPANS = {
  "Last 10 minutes": { milliseconds: 10_000, words: "10 seconds" },
  "Last hour": { milliseconds: 60_000, words: "minute" },
};
type Span = keyof typeof SPANS;

function combined(steps: Step[]): Omit<Step, "at"> {
  const sum = (of: (step: Step) => number) => steps.reduce((total, step) => total + of(step), 0);
  const runs = sum((step) => step.runs);
  return {
    runs,
    errors: sum((step) => step.errors),
    refused: sum((step) => step.refused),
    mean_ms: sum((step) => step.mean_ms * step.runs) / (runs || 1),
    mean_wait_ms: sum((step) => step.mean_wait_ms * step.runs) / (runs || 1),
    max_ms: Math.max(0, ...steps.map((step) => step.max_ms)),
    most_queued: Math.max(0, ...steps.map((step) => step.most_queued)),
  };
}

function Charts({ stats, span }: { stats: Stats; span: Span }) {
  const { milliseconds, words } = SPANS[span];
  const barOf = (time: number) => Math.floor(time / milliseconds) * milliseconds;
  const last = barOf(Date.parse(stats.now));
  const times = Array.from({ length: BARS }, (_, at) => last - (BARS - 1 - at) * milliseconds);
  const groups = times.map((time) =>
    stats.steps.filter(({ at }) => barOf(Date.parse(at)) === time),
  );
  const bars = groups.map(combined);
  const all = combined(groups.flat());
  const series = (name: string, tone: string, of: (bar: typeof all) => number) => ({
    name,
    tone,
    values: bars.map(of),
  });
  const facts = {
    Runs: count(all.runs),
    Failed: count(all.errors),
    Refused: count(all.refused),
    "Mean time": all.runs > 0 ? duration(all.mean_ms) : "–",
    "Running now": count(stats.running),
    "Queued now": count(stats.queued),
  };
  return (
    <>
      <div class="tiles">
        <Facts facts={facts} />
      </div>
      {all.runs === 0 && <p class="muted">No run has ended in this time.</p>}
      <div class="charts">
        <Chart
          title={`Throughput, in runs per ${words}`}
          times={times}
          format={count}
          isStacked
          series={[
            series("Succeeded", "good", (bar) => bar.runs - bar.errors),
            series("Failed", "bad", (bar) => bar.errors),
            series("Refused", "warning", (bar) => bar.refused),
          ]}
        />
        <Chart
          title="Latency"
          times={times}
          format={duration}
          series={[
            series("Slowest", "faint", (bar) => bar.max_ms),
            series("Mean", "busy", (bar) => bar.mean_ms),
          ]}
        />
        <Chart
          title="Queue"
          times={times}
          format={count}
          series={[series("Most runs waiting", "warning", (bar) => bar.most_queued)]}
        />
        <Chart
          title="Time in the queue"
          times={times}
          format={duration}
          series={[series("Mean", "busy", (bar) => bar.mean_wait_ms)]}
        />
      </div>
    </>
  );
}

export function ActivityPage() {
  const [span, setSpan] = useState<Span>("Last 10 minutes");
  const loaded = useGet<Stats>("stats", { refresh: 3000 });
  const spans = Object.keys(SPANS) as Span[];
  return (
    <Page
      title="Activity"
      about="This project's runs, on the replica that answers."
      actions={<Select<Span> label="Period" value={span} options={spans} onValue={setSpan} />}
    >
      <Await loaded={loaded}>{(stats) => <Charts stats={stats} span={span} />}</Await>
    </Page>
  );
}
