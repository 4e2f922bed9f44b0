import { useState } from "preact/hooks";
import { recall, remember } from "./storage";
import { Select } from "./ui/form";

const root = document.documentElement;

export function restoreTheme() {
  root.dataset.theme = recall("localStorage", "theme") ?? "system";
}

export function ThemePicker() {
  const [theme, setTheme] = useState(root.dataset.theme ?? "system");
  const choose = (chosen: string) => {
    root.dataset.theme = chosen;
    remember("localStorage", "theme", chosen);
    setTheme(chosen);
  };
  const options: [string, string][] = [
    ["system", "System theme"],
    ["light", "Light theme"],
    ["dark", "Dark theme"],
  ];
  return <Select label="Theme" value={theme} options={options} onValue={choose} />;
}
