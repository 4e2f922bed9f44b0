import { api, route } from "../api/client";
import { href } from "../router";
import { type Loaded, useLoad } from "../ui/hooks";
import { Card, Facts } from "../ui/layout";
import { Await, Badge, Problem } from "../ui/status";

export interface Upgrade {
  status: string;
  image: string | null;
  error?: string;
  current: number;
  pending: number;
  upgrading: number;
  failed: number;
  failures: { id: string; message: string }[];
}

export const useUpgrade = (app: string, refresh?: number) =>
  useLoad(app, (signal) => api<Upgrade>(route`apps/${app}/upgrade`, { signal }), refresh);

export function UpgradeStatus({ loaded }: { loaded: Loaded<Upgrade> }) {
  return (
    <Card title="Upgrade status" actions={loaded.value && <Badge state={loaded.value.status} />}>
      <Await loaded={loaded}>
        {({ image, error, current, pending, upgrading, failed, failures }) => (
          <>
            {error && <Problem error={new Error(error)} />}
            <Facts
              facts={{ Current: current, Pending: pending, Upgrading: upgrading, Failed: failed }}
            />
            {image && (
              <p class="muted">
                A pending workspace moves to the image <code>{image}</code> at its next use.
              </p>
            )}
            {failures.map(({ id, message }) => (
              <p key={id}>
                <a href={href("workspaces", id)}>{id}</a>: {message}
              </p>
            ))}
          </>
        )}
      </Await>
    </Card>
  );
}
