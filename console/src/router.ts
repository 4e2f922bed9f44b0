// The place in the console is the address's fragment: #/section/id?name=value.

import { useLayoutEffect, useState } from "preact/hooks";
import { hasUnsaved, mayDiscard } from "./ui/unsaved";

export type Query = Record<string, string>;

export interface Place {
  section: string;
  id?: string;
  query: Query;
}

export function href(section: string, id?: string, query: Query = {}): string {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${section}${id ? `/${encodeURIComponent(id)}` : ""}${given && `?${given}`}`;
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function parse(hash: string): Place {
  const [, section, id, query] = hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s) ?? [];
  return {
    section: section || "playground",
    id: id ? decoded(id) : undefined,
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** What differs between two pages, and not between two views of one. */
export const pageOf = (place: Place) => href(place.section, place.id);

let shown = location.hash;
let mayLeave = false;
let onMove: (place: Place) => void = () => {};

function arrive() {
  shown = location.hash;
  mayLeave = false;
  onMove(parse(shown));
}

addEventListener("hashchange", async () => {
  const isSamePage = pageOf(parse(location.hash)) === pageOf(parse(shown));
  if (isSamePage || mayLeave || !hasUnsaved("page")) return arrive();
  // The move cannot be stopped, only undone. That leaves the wanted place one step back.
  history.pushState(null, "", shown || "#");
  mayLeave = await mayDiscard("page");
  if (mayLeave) history.back();
});

export function usePlace(): Place {
  const [place, setPlace] = useState(() => parse(shown));
  useLayoutEffect(() => {
    onMove = setPlace;
  }, []);
  return place;
}

export function go(address: string) {
  location.hash = address;
}

/** Goes from the page of something that is deleted to its list, unless that page has been left. */
export function leaveDeleted(section: string, id: string) {
  if (pageOf(parse(shown)) !== href(section, id)) return;
  mayLeave = true;
  go(href(section));
}

/** Changes the present page's query, without a new step in the browser's history. */
export function setQuery(changes: Query) {
  const { section, id, query } = parse(shown);
  history.replaceState(null, "", href(section, id, { ...query, ...changes }));
  arrive();
}

/** Gives the props of a control that edits one name of the query. */
export const bindingTo = (query: Query) => (name: string) => ({
  value: query[name] ?? "",
  onValue: (value: string) => setQuery({ [name]: value }),
});
