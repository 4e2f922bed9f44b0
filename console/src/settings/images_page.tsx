import { useState } from "preact/hooks";
import type { Image } from "../api/types";
import { Input } from "../ui/form";
import { useGet } from "../ui/hooks";
import { Card, Page, Table, Time } from "../ui/layout";
import { Await, Badge, Problem } from "../ui/status";

type Versions = Record<string, string>;

interface Runtimes {
  image: { packages_error?: string };
  runtimes: { language: string; version: string; packages: Versions; allowed_modules?: string[] }[];
  system_packages?: Versions;
}

function Packages(props: { title: string; all: Versions; sought: string; allowed?: string[] }) {
  const sought = props.sought.trim().toLowerCase();
  const found = Object.entries(props.all).filter(([name]) => name.toLowerCase().includes(sought));
  return (
    <Card title={props.title} actions={<small>{found.length}</small>} class="packages" isFlush>
      {props.allowed && <p class="padded">Code may import only {props.allowed.join(", ")}.</p>}
      {found.length > 0 ? (
        <Table label={props.title} columns={["Package", ">Version"]}>
          {found.map(([name, version]) => (
            <tr key={name}>
              <td class="wraps">{name}</td>
              <td class="right muted wraps">{version}</td>
            </tr>
          ))}
        </Table>
      ) : (
        <p class="muted padded">No package{sought && " of that name"}.</p>
      )}
    </Card>
  );
}

function Installed() {
  const loaded = useGet<Runtimes>("runtimes");
  const [sought, setSought] = useState("");
  return (
    <>
      <div class="row apart">
        <h2>Installed in the served image</h2>
        <Input
          type="search"
          aria-label="Find a package"
          placeholder="Find a package"
          value={sought}
          onValue={setSought}
        />
      </div>
      <Await loaded={loaded}>
        {({ image, runtimes, system_packages = {} }) => (
          <>
            {image.packages_error && <Problem error={new Error(image.packages_error)} />}
            <div class="columns">
              {runtimes.map(({ language, version, packages, allowed_modules }) => (
                <Packages
                  key={language}
                  title={`${language === "python" ? "Python" : "Node"} ${version}`}
                  all={packages}
                  sought={sought}
                  allowed={allowed_modules}
                />
              ))}
              <Packages title="System" all={system_packages} sought={sought} />
            </div>
          </>
        )}
      </Await>
    </>
  );
}

export function ImagesPage() {
  const loaded = useGet<{ images: Image[] }>("images");
  const about = "The root file systems of sandboxes. The operator builds and imports them.";
  return (
    <Page title="Images" about={about}>
      <Await loaded={loaded}>
        {({ images }) => (
          <div class="card">
            <Table label="Images" columns={["Id", "Names", "Created", "_Use"]}>
              {images.map(({ id, names, served, created_at }) => (
                <tr key={id}>
                  <td class="mono">{id}</td>
                  <td class="wraps">{names.join(", ") || <span class="muted">None</span>}</td>
                  <td>{created_at && <Time iso={created_at} />}</td>
                  <td class="narrow">{served && <Badge state="served" />}</td>
                </tr>
              ))}
            </Table>
          </div>
        )}
      </Await>
      <Installed />
    </Page>
  );
}
