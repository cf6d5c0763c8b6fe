import { type Child, useEffect, useState } from "hono/jsx/dom";
import { remember } from "../../../common/remember.ts";
import { CallFailure } from "./api.ts";
import { formatClock } from "./format.ts";
import { useFrame } from "./frame.ts";
import { Banner } from "./parts.tsx";

/** An answer that takes longer than this brings up the warning. */
const SLOW_MS = 5000;
const MAX_REMEMBERED = 20;

interface Loaded<T> {
  data: T;
  /** By the browser's clock. */
  at: number;
}

/** The last answer for each recent view, so that Back can draw it at once and scroll to where the user was. */
const remembered = new Map<string, Loaded<unknown>>();

export function forgetAnswers(): void {
  remembered.clear();
}

/** Each update wakes a Durable Object for each cluster or placement and is billed, so more are asked less often. */
export const fleetInterval = (count: number): number => Math.max(5000, 30 * count);

interface LiveProps<T> {
  /** Names what `load` asks for. When it changes, the data is loaded afresh. */
  id: string;
  /** When this changes, the data is loaded again, and the old shows meanwhile. */
  version?: string;
  load(): Promise<T>;
  /** How long to wait after an answer before asking again. Default: 3 s. */
  interval?(data: T): number;
  children(data: T): Child;
}

/** Draws data from the Worker, keeps it fresh while somebody is looking, and says so whenever it may be out of date. */
export function Live<T>({ id, version, load, interval, children }: LiveProps<T>) {
  const { live, changes, sessionEnded } = useFrame();
  const [trouble, setTrouble] = useState<{ id: string; message?: string }>({ id });
  const loaded = remembered.get(id) as Loaded<T> | undefined;

  useEffect(() => {
    let timer: number | undefined;
    /** Counts loads, so that the answer to an earlier one is dropped. */
    let loads = 0;
    function cancel(): number {
      clearTimeout(timer);
      return ++loads;
    }
    async function refresh(): Promise<void> {
      const mine = cancel();
      if (document.hidden) return;
      timer = setTimeout(() => setTrouble({ id, message: "the Worker is slow to answer" }), SLOW_MS);
      let wait = 3000;
      try {
        const data = await load();
        if (mine !== loads) return;
        remember(remembered, id, { data, at: Date.now() }, MAX_REMEMBERED);
        wait = interval?.(data) ?? wait;
        setTrouble({ id });
      } catch (error) {
        if (mine !== loads) return;
        if (error instanceof CallFailure && error.status === 401) return sessionEnded();
        // What has gone must not go on showing, with its buttons.
        if (error instanceof CallFailure && error.status === 404) remembered.delete(id);
        setTrouble({ id, message: (error as Error).message });
      }
      clearTimeout(timer);
      if (live) timer = setTimeout(refresh, wait);
    }
    const onVisibility = (): void => void ((live || !remembered.has(id)) && refresh());
    document.addEventListener("visibilitychange", onVisibility);
    void refresh();
    return () => {
      cancel();
      document.removeEventListener("visibilitychange", onVisibility);
    };
  }, [id, version, live, changes]);

  const problem = trouble.id === id ? trouble.message : undefined;
  const since = loaded && `Not updated since ${formatClock(loaded.at)}`;
  return (
    <div>
      <div role="alert" class="freshness">
        {problem !== undefined && <Banner tone="bad">{`${since ?? "Cannot load this"}: ${problem}`}</Banner>}
        {problem === undefined && since && !live && <Banner tone="warn">{`${since}: Live is off`}</Banner>}
      </div>
      {loaded ? children(loaded.data) : problem === undefined && <p class="empty">Loading…</p>}
    </div>
  );
}
