import { send } from "../api/client";

/** Saves what a route gives. A plain link to it could not carry the key. */
export async function download(path: string, name: string) {
  const bytes = await (await send(path)).blob();
  const link = document.createElement("a");
  // With this type no browser renders it, which it would do in the console's origin.
  link.href = URL.createObjectURL(bytes.slice(0, bytes.size, "application/octet-stream"));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
