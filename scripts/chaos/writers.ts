/** Watches the order in which signed writes reach the API server. */
export interface Writers {
  /** Takes a request's body, and gives a function to call when the request has been answered. */
  begin(body: string): () => void;
  readonly writes: number;
}

interface Writer {
  id: string;
  startedAt: number;
  inFlight: number;
}

/** Two runs of a key overlap if one writes while the other's write is unanswered, or after a later one has written. */
export function watchWriters(onOverlap: (problem: string) => void): Writers {
  const writersOf = new Map<string, Writer[]>();
  const self = {
    writes: 0,
    begin(body: string): () => void {
      const [, key, time, id] = /"writer (\S+) (\d+) ([\w-]+)"/.exec(body) ?? [];
      if (!key || !id) return () => {};
      self.writes++;
      const writers = writersOf.get(key) ?? [];
      const latest = writers.at(-1);
      const known = writers.find((one) => one.id === id);
      const writer = known ?? { id, startedAt: Number(time), inFlight: 0 };
      if (!known) writersOf.set(key, [...writers, writer]);

      if (writers.some((other) => other !== writer && other.inFlight > 0))
        onOverlap(`${key}: a run wrote while another's write was in flight`);
      else if (latest && latest !== writer && (known || writer.startedAt < latest.startedAt))
        onOverlap(`${key}: a run wrote after a later one had`);

      writer.inFlight++;
      let answered = false;
      return () => {
        if (!answered) writer.inFlight--;
        answered = true;
      };
    },
  };
  return self;
}
