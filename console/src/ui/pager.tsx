import { useState } from "preact/hooks";

export interface Paging {
  cursor?: string;
  number: number;
  back(): void;
  forward(cursor: string): void;
}

/** A place in a listing, which goes back to its start when `filters` changes. */
export function usePaging(filters: string): Paging {
  const [place, setPlace] = useState({ filters, cursors: [] as string[] });
  const cursors = place.filters === filters ? place.cursors : [];
  if (place.filters !== filters) setPlace({ filters, cursors });
  return {
    cursor: cursors.at(-1),
    number: cursors.length + 1,
    back: () => setPlace({ filters, cursors: cursors.slice(0, -1) }),
    forward(cursor) {
      if (cursor !== cursors.at(-1)) setPlace({ filters, cursors: [...cursors, cursor] });
    },
  };
}

export function Pager({ paging, next }: { paging: Paging; next: string | null }) {
  if (paging.number === 1 && !next) return null;
  return (
    <nav class="row end" aria-label="Pages">
      <span class="muted">Page {paging.number}</span>
      <button type="button" disabled={paging.number === 1} onClick={paging.back}>
        Previous
      </button>
      <button type="button" disabled={!next} onClick={() => next && paging.forward(next)}>
        Next
      </button>
    </nav>
  );
}
