// An app's stored settings, and the part of them that its form edits.

import { api, nullIfMissing, route, send } from "../api/client";
import { asObject, asText, type Json, type JsonObject, parseJson } from "../api/json";

const LIMITS = ["memory_mib", "cpu_cores", "processes", "disk_mib"] as const;
const NUMBERS = ["idle_seconds", "startup_timeout_seconds"] as const;
const TEXTS = ["startup_script", "image", "network"] as const;

export type TextSetting = (typeof LIMITS | typeof NUMBERS | typeof TEXTS)[number];

/** An empty text stands for the operator's default. */
export type AppForm = Record<TextSetting, string> & { startup_once: boolean; skills: string[] };

/** Null if none are stored. */
export async function readSettings(app: string, signal?: AbortSignal): Promise<JsonObject | null> {
  const response = await send(route`apps/${app}`, { signal }).catch(nullIfMissing);
  return response && asObject(parseJson(await response.text()));
}

/** A PUT replaces all settings, so those that are not changed are read just before. */
export async function changeSettings(app: string, changes: Record<string, unknown>) {
  const json = new Map([...((await readSettings(app)) ?? []), ...Object.entries(changes)]);
  await api(route`apps/${app}`, { method: "PUT", json });
}

export const isEnabled = (settings: JsonObject | null) => settings?.get("enabled") !== false;

export function formOf(settings: JsonObject | null): AppForm {
  const text = (value: Json | undefined) => asText(value ?? "").replaceAll("\r\n", "\n");
  const limits = asObject(settings?.get("limits"));
  const skills = settings?.get("skills");
  return {
    ...Object.fromEntries([
      ...LIMITS.map((name) => [name, text(limits.get(name))]),
      ...[...NUMBERS, ...TEXTS].map((name) => [name, text(settings?.get(name))]),
    ]),
    startup_once: settings?.get("startup_once") === true,
    skills: Array.isArray(skills) ? skills.map(asText) : [],
  } as AppForm;
}

function settingsOf(form: AppForm): Record<string, unknown> {
  const numbers = (names: readonly TextSetting[]) =>
    Object.fromEntries(names.map((name) => [name, form[name] ? Number(form[name]) : undefined]));
  return {
    ...numbers(NUMBERS),
    ...Object.fromEntries(TEXTS.map((name) => [name, form[name] || undefined])),
    limits: LIMITS.some((name) => form[name]) ? numbers(LIMITS) : undefined,
    startup_once: form.startup_once || undefined,
    skills: form.skills.length > 0 ? form.skills : undefined,
  };
}

export function changesBetween(before: AppForm, after: AppForm): Record<string, unknown> {
  const old = settingsOf(before);
  const isChanged = ([name, value]: [string, unknown]) =>
    JSON.stringify(value) !== JSON.stringify(old[name]);
  return Object.fromEntries(Object.entries(settingsOf(after)).filter(isChanged));
}

/** The names of stored settings that the form has no field for. */
export function otherSettings(settings: JsonObject | null): string[] {
  const known = ["name", "enabled", ...Object.keys(settingsOf(formOf(null)))];
  return [...(settings?.keys() ?? [])].filter((name) => !known.includes(name));
}
