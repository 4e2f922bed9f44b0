// Signing in and out. The key is kept for this browser tab only.

import { useLayoutEffect, useState } from "preact/hooks";
import { ApiError, api, setProjectKey } from "./api/client";
import type { Project } from "./api/types";
import { recall, remember } from "./storage";
import { Form, Input, Labelled } from "./ui/form";
import { useAction } from "./ui/hooks";
import { Loading, Problem } from "./ui/status";
import { forgetUnsaved, mayDiscard } from "./ui/unsaved";

async function openProject(key: string): Promise<Project> {
  const project = await api<Project>("project", { key }).catch((error) => {
    if (!(error instanceof ApiError) || error.kind !== "unauthorized") throw error;
    remember("sessionStorage", "key", undefined);
    throw new Error("This key opens no project. It may be mistyped or revoked, or the root key.");
  });
  setProjectKey(key);
  remember("sessionStorage", "key", key);
  return project;
}

export async function signOut() {
  if (!(await mayDiscard("tab"))) return;
  forgetUnsaved();
  for (const name of ["key", "draft"]) remember("sessionStorage", name, undefined);
  location.reload(); // Which leaves nothing of the project in memory.
}

export function SignIn({ onOpen }: { onOpen(project: Project): void }) {
  const [key, setKey] = useState(recall("sessionStorage", "key") ?? "");
  const [isResuming, setResuming] = useState(key !== "");
  const action = useAction();
  const submit = () => action.start(async () => onOpen(await openProject(key.trim())));
  useLayoutEffect(() => {
    if (isResuming) submit().then(() => setResuming(false));
  }, []);
  if (isResuming) return <Loading />;
  return (
    <main class="sign-in">
      <Form class="card padded stack" onSubmit={submit}>
        <h1 class="brand">
          <img src="console/icon.svg" alt="" />
          Sandlot
        </h1>
        <Labelled label="API key">
          <Input type="password" value={key} onValue={setKey} required autofocus />
        </Labelled>
        <Problem error={action.error} />
        <button type="submit" class="primary" aria-busy={action.isBusy}>
          Sign in
        </button>
        <p class="muted">
          The operator's key is <code>SANDLOT_API_KEY</code>, or else is in the file{" "}
          <code>api-key</code> in the data directory. It is kept until you close this tab.
        </p>
      </Form>
    </main>
  );
}
