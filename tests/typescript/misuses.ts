// Only type-checked, against the installed declarations. Each marked line must be an error.
import { check, type FileReference, Sandlot } from "sandlot";

const api = new Sandlot();
const job = { language: "python", code: "" } as const;

const run = await api.runs.run({ ...job, output_fields: { when: "date", chart: "file" } });
// @ts-expect-error: it may have failed.
run.outputs;
if (run.status === "error") run.error.kind satisfies string;
check(run).outputs satisfies { when: Date; chart: FileReference };
// @ts-expect-error: it is not declared.
check(run).outputs.other;
// @ts-expect-error: an output that is not declared is unknown.
check(await api.runs.run(job)).outputs.any satisfies string;
// @ts-expect-error: there is no such type.
await api.runs.run({ ...job, output_fields: { n: "int" } });
// @ts-expect-error: there is no such member.
await api.runs.submit({ ...job, timeout: 1 });

const flow = await api.flows.run({ nodes: { a: { ...job, output_fields: { n: "number" } } } });
// @ts-expect-error: it may have been skipped.
flow.nodes.a.stdout;
check(flow.nodes.a).outputs.n satisfies number;
// @ts-expect-error: there is no such node.
check(flow).nodes.b;

const workspace = await api.workspaces.ensure({ app: "a", user: "u", idle_seconds: null });
check(await workspace.exec("")).stdout satisfies string;
check(await workspace.runCell("")).results satisfies object[];
// @ts-expect-error: only a result has one.
for await (const event of workspace.stream("")) event.result;
// @ts-expect-error: it is not content.
await workspace.files.write("a", {});
