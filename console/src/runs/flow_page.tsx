import type { RunPage } from "../api/types";
import { href } from "../router";
import { useGet } from "../ui/hooks";
import { Card, Page } from "../ui/layout";
import { Pager, usePaging } from "../ui/pager";
import { Await, Badge, Empty } from "../ui/status";
import { FlowGraph, useFlow } from "./flow_graph";
import { RunTable } from "./run_table";

/** An execution: its flow, if it had one, and its runs. */
export function FlowPage({ id }: { id: string }) {
  const flow = useFlow(id);
  const paging = usePaging(id);
  const page = useGet<RunPage>("runs", {
    query: { execution_id: id, cursor: paging.cursor },
    refresh: flow.value?.status === "running" ? 1000 : 3000,
  });
  return (
    <Page
      title={id}
      parent={["Runs", href("runs")]}
      badge={flow.value && <Badge state={flow.value.status} />}
    >
      <Await loaded={flow}>
        {(flow) =>
          flow ? (
            <Card title="Flow" isFlush>
              <FlowGraph flow={flow} />
            </Card>
          ) : (
            <p class="muted">No flow is on record for this execution, so it has no graph.</p>
          )
        }
      </Await>
      <Await loaded={page}>
        {({ runs, next_cursor }) => (
          <>
            <Card title="Runs" isFlush>
              {runs.length ? (
                <RunTable label="Runs" runs={runs} />
              ) : (
                <Empty title="The history has no run of this execution" />
              )}
            </Card>
            <Pager paging={paging} next={next_cursor} />
          </>
        )}
      </Await>
    </Page>
  );
}
