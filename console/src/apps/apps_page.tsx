import { go, href } from "../router";
import { ask } from "../ui/dialog";
import { count } from "../ui/format";
import { useGet, useLoad } from "../ui/hooks";
import { Icon } from "../ui/icon";
import { Page, Table } from "../ui/layout";
import { Pager, usePaging } from "../ui/pager";
import { Await, Badge, Empty, Problem } from "../ui/status";
import { changeSettings, formOf, isEnabled, readSettings } from "./app_settings";
import { ComputerSwitch } from "./computer_switch";
import { useUpgrade } from "./upgrade_status";

const PAGE_SIZE = 25;

function Row({ app }: { app: string }) {
  const settings = useLoad(app, (signal) => readSettings(app, signal));
  const upgrade = useUpgrade(app).value;
  const form = settings.value && formOf(settings.value);
  return (
    <tr>
      <td class="wraps">
        <a href={href("apps", app)}>{app}</a>
      </td>
      <td>
        <Problem error={settings.error} />
        {settings.value && (
          <ComputerSwitch app={app} isOn={isEnabled(settings.value)} onChanged={settings.reload} />
        )}
      </td>
      <td class="muted">{form && (form.startup_script ? "Yes" : "None")}</td>
      <td class="muted wraps">{form && (form.skills.join(", ") || "None")}</td>
      <td class="right">
        {upgrade && count(upgrade.current + upgrade.pending + upgrade.upgrading + upgrade.failed)}
      </td>
      <td>{upgrade && <Badge state={upgrade.status} />}</td>
    </tr>
  );
}

async function addApp(name: string) {
  await changeSettings(name, {});
  go(href("apps", name));
}

export function AppsPage() {
  const loaded = useGet<{ apps: { name: string }[] }>("apps");
  const paging = usePaging("");
  const first = Number(paging.cursor ?? 0);
  const end = first + PAGE_SIZE;
  const add = (
    <button
      type="button"
      class="primary"
      onClick={() => ask({ title: "New app", label: "Name", verb: "Create", onAnswer: addApp })}
    >
      <Icon name="plus" />
      New app
    </button>
  );
  const columns = ["App", "Computer", "Startup script", "Skills", ">Workspaces", "Upgrade"];
  return (
    <Page title="Apps" about="An app's settings hold for all its users' workspaces." actions={add}>
      <Await loaded={loaded}>
        {({ apps }) => (
          <>
            <div class="card">
              {apps.length > 0 ? (
                <Table label="Apps" columns={columns}>
                  {apps.slice(first, end).map(({ name }) => (
                    <Row key={name} app={name} />
                  ))}
                </Table>
              ) : (
                <Empty title="No app has settings yet">
                  <p>Add one to give its agents a startup script, skills or other limits.</p>
                </Empty>
              )}
            </div>
            <Pager paging={paging} next={apps.length > end ? String(end) : null} />
          </>
        )}
      </Await>
    </Page>
  );
}
