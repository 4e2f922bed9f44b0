export const count = (number: number) => number.toLocaleString("en");

export const plural = (number: number, noun: string) =>
  `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

const short = (number: number) => count(Number(number.toFixed(number < 10 ? 1 : 0)));

export function bytes(size: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${short(size / 1024 ** power)} ${units[power]}`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${short(milliseconds)} ms`;
  if (milliseconds < 120_000) return `${short(milliseconds / 1000)} s`;
  return `${short(milliseconds / 60_000)} min`;
}

const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
});

export const dateAndTime = (iso: string) => DATE_AND_TIME.format(new Date(iso));

export const languageName = (language: string) => (language === "python" ? "Python" : "JavaScript");
