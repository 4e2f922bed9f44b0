// The navigation, and the page that the address names.

import type { ComponentChildren } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import type { Project } from "./api/types";
import { AppPage } from "./apps/app_page";
import { AppsPage } from "./apps/apps_page";
import { PlaygroundPage } from "./playground/playground_page";
import { href, type Place, pageOf, usePlace } from "./router";
import { FlowPage } from "./runs/flow_page";
import { RunPage } from "./runs/run_page";
import { RunsPage } from "./runs/runs_page";
import { signOut } from "./session";
import { ActivityPage } from "./settings/activity_page";
import { ImagesPage } from "./settings/images_page";
import { KeysPage } from "./settings/keys_page";
import { SecretsPage } from "./settings/secrets_page";
import { SkillsPage } from "./settings/skills_page";
import { ThemePicker } from "./theme";
import { Icon, type IconName } from "./ui/icon";
import { Page } from "./ui/layout";
import { Empty, Problem } from "./ui/status";
import { WorkspacePage } from "./workspaces/workspace_page";
import { WorkspacesPage } from "./workspaces/workspaces_page";

const NAVIGATION: Record<string, [label: string, icon: IconName][]> = {
  Code: [
    ["Playground", "play"],
    ["Runs", "runs"],
    ["Activity", "activity"],
  ],
  Agents: [
    ["Workspaces", "workspaces"],
    ["Apps", "apps"],
    ["Skills", "skills"],
  ],
  Settings: [
    ["Secrets", "secrets"],
    ["Keys", "keys"],
    ["Images", "images"],
  ],
};

function pageAt({ section, id, query }: Place, project: Project): ComponentChildren {
  if (section === "flows" && id) return <FlowPage id={id} />;
  switch (section) {
    case "playground":
      return <PlaygroundPage project={project} />;
    case "runs":
      return id ? <RunPage id={id} /> : <RunsPage query={query} />;
    case "activity":
      return <ActivityPage />;
    case "workspaces":
      return id ? <WorkspacePage id={id} tab={query.tab} /> : <WorkspacesPage query={query} />;
    case "apps":
      return id ? <AppPage name={id} /> : <AppsPage />;
    case "skills":
      return <SkillsPage />;
    case "secrets":
      return <SecretsPage />;
    case "keys":
      return <KeysPage project={project.name} />;
    case "images":
      return <ImagesPage />;
    default:
      return (
        <Page title="Not found">
          <Empty title="The console has no such page">
            <a href={href("playground")}>Go to the playground</a>
          </Empty>
        </Page>
      );
  }
}

function PageOrError({ place, project }: { place: Place; project: Project }) {
  const [error, retry] = useErrorBoundary(reportError);
  if (!error) return <>{pageAt(place, project)}</>;
  return (
    <Page title="This page cannot be shown">
      <Problem error={error} retry={retry} />
    </Page>
  );
}

export function Shell({ project }: { project: Project }) {
  const place = usePlace();
  const main = useRef<HTMLElement>(null);
  const section = place.section === "flows" ? "runs" : place.section;
  // As after loading a page, the next Tab goes to the start of its content.
  useLayoutEffect(() => {
    main.current?.focus();
    main.current?.scrollTo(0, 0);
  }, [pageOf(place)]);
  return (
    <div class="shell">
      <nav class="sidebar" aria-label="Sections">
        <div class="brand">
          <img src="console/icon.svg" alt="" />
          Sandlot
        </div>
        {Object.entries(NAVIGATION).map(([group, links]) => (
          <div key={group} class="group">
            <span>{group}</span>
            {links.map(([label, icon]) => (
              <a
                key={label}
                href={href(label.toLowerCase())}
                aria-current={section === label.toLowerCase() ? "page" : undefined}
              >
                <Icon name={icon} />
                {label}
              </a>
            ))}
          </div>
        ))}
        <footer>
          <p>
            <span class="muted">Project</span> <strong>{project.name}</strong>
          </p>
          <ThemePicker />
          <button type="button" onClick={signOut}>
            Sign out
          </button>
          <small>
            Version {project.version} ·{" "}
            <a href="console/notices.txt" target="_blank" rel="noopener">
              Licences
            </a>
          </small>
        </footer>
      </nav>
      <main ref={main} tabIndex={-1}>
        <PageOrError key={pageOf(place)} place={place} project={project} />
      </main>
    </div>
  );
}
