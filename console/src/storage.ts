// A browser may refuse storage, or have no room. The console then works on, and remembers less.

type Area = "localStorage" | "sessionStorage";

export function recall(area: Area, name: string): string | undefined {
  try {
    return window[area].getItem(`sandlot.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function remember(area: Area, name: string, value: string | undefined) {
  try {
    window[area].removeItem(`sandlot.${name}`);
    if (value !== undefined) window[area].setItem(`sandlot.${name}`, value);
  } catch {}
}
