import { useEffect, useLayoutEffect, useState } from "hono/jsx/dom";
import { queryString } from "./api.ts";

/** The fields of the address's fragment. They name a page and hold its filters, so that any view can be shared. */
export type Place = Readonly<Record<string, string | undefined>>;

export function linkTo(place: Place): string {
  return `#${queryString(place)}`;
}

function currentPlace(): Place {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** How far down each entry of this tab's history was scrolled, by the id in its state. */
const scrolled = new Map<number, number>();

function currentVisit(): number {
  if (typeof history.state?.visit !== "number") history.replaceState({ visit: Math.random() }, "");
  return history.state.visit;
}

/** Follows the address. `refine` changes some of its fields, as a filter does, and adds no entry to the history. */
export function usePlace(): { place: Place; refine(changes: Place): void } {
  const look = (): { place: Place; visit: number; top: number } => {
    const visit = currentVisit();
    return { place: currentPlace(), visit, top: scrolled.get(visit) ?? 0 };
  };
  const [{ place, visit, top }, setLooked] = useState(look);

  useEffect(() => {
    // The browser would restore the position before the page is drawn, when there is nothing to scroll.
    history.scrollRestoration = "manual";
    addEventListener("hashchange", () => setLooked(look()));
    addEventListener("scroll", () => scrolled.set(currentVisit(), scrollY));
  }, []);

  useLayoutEffect(() => {
    scrollTo(0, top);
    document.querySelector("main")?.focus({ preventScroll: true });
  }, [visit]);

  return {
    place,
    refine(changes) {
      history.replaceState(history.state, "", linkTo({ ...currentPlace(), ...changes }));
      setLooked(look());
    },
  };
}
