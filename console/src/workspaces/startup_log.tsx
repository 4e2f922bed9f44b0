import { route } from "../api/client";
import type { CommandRecord, Workspace } from "../api/types";
import { href } from "../router";
import { Printed } from "../runs/outcome";
import { duration } from "../ui/format";
import { useGet } from "../ui/hooks";
import { Card, Time } from "../ui/layout";
import { Badge, Empty, Problem } from "../ui/status";

interface Installed {
  package: string;
  version: string;
  error?: string;
  entrypoint?: CommandRecord;
}

function Verdict({ command }: { command: CommandRecord }) {
  if (command.status === "running") return <Badge state="running" />;
  return (
    <>
      {command.skipped && <small>Skipped at the last start, as it had succeeded before.</small>}
      {command.started_at && (
        <small>
          <Time iso={command.started_at} /> · {duration(command.wall_ms ?? 0)}
        </small>
      )}
      <Badge
        state={command.exit_code === 0 ? "ok" : "error"}
        label={command.error?.kind ?? `exit code ${command.exit_code}`}
      />
    </>
  );
}

function Script(props: { title: string; command?: CommandRecord; error?: string }) {
  const { command } = props;
  const message = props.error ?? command?.error?.message ?? command?.environment_error;
  return (
    <Card title={props.title} actions={command && <Verdict command={command} />} isFlush>
      {message && (
        <div class="padded">
          <Problem error={new Error(message)} />
        </div>
      )}
      {command && <Printed stdout={command.stdout} stderr={command.stderr} />}
      {!command && !message && <p class="muted padded">Installed. It has no entry point.</p>}
    </Card>
  );
}

export function StartupLog({ workspace }: { workspace: Workspace }) {
  const { id, app, state, startup } = workspace;
  // Asking for its skills would wake it.
  const skills = useGet<{ packages: Installed[] | null }>(
    state === "running" ? route`workspaces/${id}/skills` : undefined,
  );
  return (
    <>
      {startup ? (
        <Script title="Startup script" command={startup} />
      ) : (
        <div class="card">
          <Empty title="No startup script has run here">
            {app && <a href={href("apps", app)}>Give its app one</a>}
          </Empty>
        </div>
      )}
      <Problem error={skills.error} retry={skills.reload} />
      {skills.value?.packages?.map(({ package: name, version, entrypoint, error }) => (
        <Script key={name} title={`Skill ${name}@${version}`} command={entrypoint} error={error} />
      ))}
    </>
  );
}
