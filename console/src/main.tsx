import { render } from "preact";
import { useState } from "preact/hooks";
import type { Project } from "./api/types";
import { SignIn } from "./session";
import { Shell } from "./shell";
import { restoreTheme } from "./theme";

function Console() {
  const [project, setProject] = useState<Project>();
  return project ? <Shell project={project} /> : <SignIn onOpen={setProject} />;
}

restoreTheme();
render(<Console />, document.body.appendChild(document.createElement("div")));
