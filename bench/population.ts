import type { ApiServer } from "../src/apiserver/api-server.ts";
import type { Key, Stored, Workload } from "./workloads.ts";

/** The load generator: some objects, the changes made to them, and one watch that sees each change take effect. */
export interface Population {
  readonly keys: readonly Key[];
  /** Objects whose status does not show their latest text yet. */
  readonly pending: number;
  /** Set for the bare client, which hears of a change from the reply to it. */
  onChange: ((reply: string) => void) | undefined;
  /** The replies to the creates. */
  readonly created: readonly string[];
  /** Resolves when none is pending. */
  converged(): Promise<void>;
  /** Changes each object once, so that no two changes can be merged, and waits for them all. */
  burst(keys?: readonly Key[]): Promise<{ seconds: number; offeredSeconds: number }>;
  /** Changes one object, and gives the milliseconds until its status showed it. */
  single(key: Key): Promise<number>;
  /** Throws unless every object is as its last change asked. */
  verify(): Promise<void>;
  /** Ends all waits with this error. */
  fail(error: unknown): void;
}

/** Twice a controller's concurrency, for half its writes, so that the load stays ahead of it. */
export const LOAD_CONCURRENCY = 64;
const STALL_MS = 120_000;

export async function createPopulation(
  api: ApiServer,
  workload: Workload,
  namespaces: readonly string[],
  each: number,
  signal: AbortSignal,
): Promise<Population> {
  const keys = namespaces.flatMap((namespace) =>
    Array.from({ length: each }, (_, i) => ({ namespace, name: `o${i}` })),
  );
  const idOf = ({ namespace, name }: Key): string => `${namespace}/${name}`;
  const wanted = new Map<string, string>();
  const pending = new Map<string, PromiseWithResolvers<void>>();
  const created: string[] = [];
  let changes = 0;
  let failure: unknown;
  let seenAt = Date.now();

  function expect(key: Key): string {
    const [id, text] = [idOf(key), `text-${++changes}`];
    wanted.set(id, text);
    if (!pending.has(id)) pending.set(id, Promise.withResolvers());
    return text;
  }

  async function change(key: Key): Promise<void> {
    const reply = await workload.change(api, key, expect(key));
    self.onChange?.(reply);
  }

  async function shown(ids: Iterable<string>): Promise<void> {
    seenAt = Date.now();
    const watchdog = setInterval(() => {
      if (Date.now() - seenAt < STALL_MS) return;
      self.fail(new Error(`${pending.size} objects, such as ${pending.keys().next().value}, never got their status`));
    }, 1000);
    if (!failure) await Promise.all([...ids].map((id) => pending.get(id)?.promise));
    clearInterval(watchdog);
    if (failure) throw failure;
  }

  const self: Population = {
    keys,
    created,
    onChange: undefined,
    get pending() {
      return pending.size;
    },
    async converged() {
      while (pending.size > 0) await shown(pending.keys());
    },
    async burst(some = keys) {
      const start = performance.now();
      await inParallel(some, LOAD_CONCURRENCY, change);
      const offeredSeconds = (performance.now() - start) / 1000;
      await shown(some.map(idOf));
      return { seconds: (performance.now() - start) / 1000, offeredSeconds };
    },
    async single(key) {
      const start = performance.now();
      await change(key);
      await shown([idOf(key)]);
      return performance.now() - start;
    },
    async verify() {
      for (const [namespace, some] of Map.groupBy(keys, (key) => key.namespace)) {
        const found = await workload.audit(api, namespace);
        const wrong = some.find((key) => found.get(key.name) !== wanted.get(idOf(key)));
        if (wrong) throw new Error(`${idOf(wrong)} is not as its last change asked`);
      }
    },
    fail(error) {
      failure ??= error;
      for (const { resolve } of pending.values()) resolve();
    },
  };

  for (const namespace of namespaces) await workload.prepare?.(api, namespace);
  await inParallel(keys, LOAD_CONCURRENCY, async (key) => created.push(await workload.create(api, key, expect(key))));

  const path = workload.collection(namespaces.length === 1 ? namespaces[0] : undefined);
  let { resourceVersion } = (JSON.parse((await api.request({ path, query: { limit: "1" } })).text) as Stored).metadata;
  async function follow(): Promise<void> {
    while (!signal.aborted) {
      const query = { watch: "true", allowWatchBookmarks: "true", resourceVersion };
      for await (const lines of api.watch({ path, query, signal, timeoutMs: 600_000 })) {
        for (const line of lines) {
          const { type, object } = JSON.parse(line) as { type: string; object: Stored };
          if (type === "ERROR") throw new Error(`the load generator's watch failed: ${line}`);
          resourceVersion = object.metadata.resourceVersion;
          const id = idOf(object.metadata);
          if (!pending.has(id) || workload.shown(object) !== wanted.get(id)) continue;
          pending.get(id)?.resolve();
          pending.delete(id);
          seenAt = Date.now();
        }
      }
    }
  }
  follow().catch(self.fail);
  return self;
}

export async function inParallel<T>(
  items: readonly T[],
  width: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const queue = items.values();
  await Promise.all(
    Array.from({ length: width }, async () => {
      for (const item of queue) await work(item);
    }),
  );
}
