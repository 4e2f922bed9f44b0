import type { RunPage } from "../api/types";
import { bindingTo, href, type Query } from "../router";
import { Input, Labelled, Select } from "../ui/form";
import { useGet, useSettled } from "../ui/hooks";
import { Page } from "../ui/layout";
import { Pager, usePaging } from "../ui/pager";
import { Await, Empty } from "../ui/status";
import { RunTable } from "./run_table";

const ERROR_KINDS = [
  "invalid_input",
  "syntax",
  "exception",
  "invalid_output",
  "stderr",
  "timeout",
  "memory",
  "process_limit",
  "disk",
  "crash",
  "cancelled",
  "interrupted",
  "unavailable",
];

function Filters({ query }: { query: Query }) {
  const bind = bindingTo(query);
  const any = ["", "Any"] as const;
  return (
    <search class="filters">
      <Labelled label="Status">
        <Select {...bind("status")} options={[any, "ok", "error", "running", "queued"]} />
      </Labelled>
      <Labelled label="Error">
        <Select {...bind("error_kind")} options={[any, ...ERROR_KINDS]} />
      </Labelled>
      <Labelled label="Language">
        <Select
          {...bind("language")}
          options={[any, ["python", "Python"], ["javascript", "JavaScript"]]}
        />
      </Labelled>
      <Labelled label="Execution">
        <Input {...bind("execution_id")} />
      </Labelled>
      <Labelled label="Node">
        <Input {...bind("node_id")} />
      </Labelled>
      <Labelled label="Since">
        <Input type="datetime-local" {...bind("since")} />
      </Labelled>
      <Labelled label="Until">
        <Input type="datetime-local" {...bind("until")} />
      </Labelled>
    </search>
  );
}

/** The fields hold the browser's local time. What is no time is left for the server to refuse. */
const asUtc = (local = "") => (Date.parse(local) ? new Date(local).toISOString() : local);

export function RunsPage({ query }: { query: Query }) {
  const filters = {
    status: query.status,
    error_kind: query.error_kind,
    language: query.language,
    execution_id: useSettled(query.execution_id?.trim()),
    node_id: useSettled(query.node_id?.trim()),
    since: asUtc(query.since),
    until: asUtc(query.until),
  };
  const paging = usePaging(JSON.stringify(filters));
  const page = useGet<RunPage>("runs", {
    query: { ...filters, cursor: paging.cursor },
    refresh: paging.cursor ? undefined : 3000,
  });
  const isFiltered = Object.values(filters).some(Boolean);
  const clear = isFiltered && <a href={href("runs")}>Clear the filters</a>;
  const empty = isFiltered ? (
    <Empty title="No run matches these filters" />
  ) : (
    <Empty title="No runs yet">
      <p>
        Each run of this project is listed here. Try one in the{" "}
        <a href={href("playground")}>playground</a>.
      </p>
    </Empty>
  );
  return (
    <Page title="Runs" actions={clear}>
      <Filters query={query} />
      <Await loaded={page}>
        {({ runs, next_cursor }) => (
          <>
            <div class="card">{runs.length ? <RunTable label="Runs" runs={runs} /> : empty}</div>
            <Pager paging={paging} next={next_cursor} />
          </>
        )}
      </Await>
    </Page>
  );
}
