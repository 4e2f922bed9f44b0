import { useState } from "preact/hooks";
import { api, route } from "../api/client";
import type { PreviewLink } from "../api/types";
import { Form, Input } from "../ui/form";
import { useAction } from "../ui/hooks";
import { Time } from "../ui/layout";
import { Empty, Problem } from "../ui/status";

/** A guest's page keeps its origin, for its cookies and storage, unless that is also ours. */
function permissionsOf(url: string): string {
  const ownOrigin = new URL(url).origin === location.origin ? "" : " allow-same-origin";
  return `allow-scripts allow-forms allow-modals allow-downloads${ownOrigin}`;
}

export function Preview({ id }: { id: string }) {
  const [target, setTarget] = useState("");
  const [shown, setShown] = useState<{ link: PreviewLink; round: number }>();
  const action = useAction();
  const open = async () => {
    const port = target.trim().match(/^(?:(?:http:\/\/)?localhost)?:?(\d+)\/?$/)?.[1];
    const json = port ? { port: Number(port) } : { path: target };
    const link = await api<PreviewLink>(route`workspaces/${id}/previews`, { json });
    setShown({ link, round: (shown?.round ?? 0) + 1 });
  };
  const link = shown?.link;
  const isBlocked = location.protocol === "https:" && link?.url.startsWith("http:");
  return (
    <div class="card preview">
      <Form class="toolbar" onSubmit={() => action.start(open)}>
        <Input
          aria-label="Path or port"
          placeholder="site/index.html, or a port such as 3000"
          required
          value={target}
          onValue={setTarget}
        />
        <button type="submit" class="primary" aria-busy={action.isBusy}>
          Show
        </button>
        {link && (
          <>
            <a href={link.url} target="_blank" rel="noopener noreferrer">
              Open in a new tab
            </a>
            <small>
              Anyone with the link can use it until <Time iso={link.expires_at} />
            </small>
          </>
        )}
      </Form>
      <Problem error={action.error} />
      {link && !isBlocked ? (
        <iframe
          key={shown.round}
          title="Preview"
          sandbox={permissionsOf(link.url)}
          src={link.url}
        />
      ) : isBlocked ? (
        <Empty title="A page on HTTPS cannot frame one on HTTP">
          <p>
            Open it in a new tab, or set <code>previews.public_url</code> to an HTTPS address.
          </p>
        </Empty>
      ) : (
        <Empty title="Nothing is previewed yet">
          <p>Name a file, a folder with an index.html, or the port of a server in the workspace.</p>
        </Empty>
      )}
    </div>
  );
}
