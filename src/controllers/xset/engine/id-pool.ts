import { deepEqual, isApiError, type KubeObject } from "../../../index.ts";
import type { ContextEntry, ContextKeys } from "./adapter.ts";
import { type Entry, idsOf } from "./ids.ts";
import { parseId } from "./labels.ts";
import type { Pass } from "./pass.ts";

const ATTEMPTS = 8;

/** A set's entries in its context. Steps edit the entries and then call `save`. */
export class IdPool {
  readonly #pass: Pass;
  readonly #entries: Map<number, Entry>;
  #stored: KubeObject | undefined;
  /** IDs given out in this pass, whose targets may not exist yet. */
  readonly handedOut = new Set<number>();

  static async load(pass: Pass): Promise<IdPool> {
    return new IdPool(pass, await pass.client.get(pass.adapter.contextStorage.kind, nameOf(pass)));
  }

  private constructor(pass: Pass, stored: KubeObject | undefined) {
    this.#pass = pass;
    this.#stored = stored;
    this.#entries = new Map(this.#read().own.map((raw) => [raw.id, decode(raw, pass.adapter.contextKeys)]));
  }

  get entries(): Entry[] {
    return [...this.#entries.values()];
  }

  get(id: number | undefined): Entry | undefined {
    return id === undefined ? undefined : this.#entries.get(id);
  }

  add(entries: readonly Entry[]): void {
    for (const entry of entries) this.#entries.set(entry.id, entry);
  }

  release(holders: readonly { id: number | undefined }[]): void {
    for (const id of idsOf(holders)) this.#entries.delete(id);
  }

  /**
   * Stores the entries if they changed, along with any that `allocate` adds. Every write is conditional. If another
   * set wrote first, `allocate` decides again, knowing that set's IDs.
   */
  async save(allocate: (foreignIds: Set<number>) => Entry[] = () => []): Promise<void> {
    const { adapter, client, set } = this.#pass;
    for (let attempt = 1; ; attempt++) {
      const { own, foreign } = this.#read();
      const added = allocate(idsOf(foreign));
      const before = new Map(own.map(({ id, data }) => [id, data]));
      const wanted = [...this.entries, ...added]
        .map((entry) => encode(entry, adapter.contextKeys, set.metadata.name, before.get(entry.id)))
        .sort(byId);
      try {
        if (!deepEqual(wanted, own)) await this.#write([...foreign, ...wanted].sort(byId));
        return this.add(added);
      } catch (error) {
        if (attempt === ATTEMPTS || !isApiError(error, "Conflict", "AlreadyExists", "NotFound")) throw error;
        const newer = await client.get(adapter.contextStorage.kind, nameOf(this.#pass), { live: true });
        // Somebody edited this set's own entries, on which the whole pass was decided.
        if (!deepEqual(this.#read(newer ?? null).own, own)) throw error;
        this.#stored = newer;
      }
    }
  }

  #read(context: KubeObject | null | undefined = this.#stored): { own: ContextEntry[]; foreign: ContextEntry[] } {
    const { adapter, set, spec } = this.#pass;
    const all = context ? adapter.contextStorage.read(context).toSorted(byId) : [];
    const isOwn = ({ data }: ContextEntry) => data?.[adapter.contextKeys.owner] === set.metadata.name;
    return { own: all.filter(isOwn), foreign: spec.context ? all.filter((entry) => !isOwn(entry)) : [] };
  }

  async #write(entries: ContextEntry[]): Promise<void> {
    const { client, adapter } = this.#pass;
    const storage = adapter.contextStorage;
    if (!this.#stored) {
      const context = { metadata: { name: nameOf(this.#pass) } };
      storage.write(context, entries);
      this.#stored = await client.create(storage.kind, context);
    } else if (entries.length === 0) {
      await client.delete(storage.kind, this.#stored, { resourceVersion: this.#stored.metadata.resourceVersion });
      this.#stored = undefined;
    } else {
      const context = structuredClone(this.#stored);
      storage.write(context, entries);
      this.#stored = await client.update(context);
    }
  }
}

function nameOf({ spec, set }: Pass): string {
  return spec.context || set.metadata.name;
}

function byId(a: ContextEntry, b: ContextEntry): number {
  return a.id - b.id;
}

function decode({ id, data = {} }: ContextEntry, keys: ContextKeys): Entry {
  return {
    id,
    revision: data[keys.revision],
    decorations: data[keys.decorations],
    justCreate: data[keys.justCreate] === "true",
    recreateUpdate: data[keys.recreateUpdate] === "true",
    scaleIn: data[keys.scaleIn] === "true",
    replacementId: parseId(data[keys.replacementId]),
    originId: parseId(data[keys.originId]),
  };
}

/** Keys that others put in `stored` are kept. */
function encode(entry: Entry, keys: ContextKeys, owner: string, stored: ContextEntry["data"]): ContextEntry {
  const data = { ...stored };
  const facts = { ...entry, owner };
  for (const [fact, key] of Object.entries(keys)) {
    const value = facts[fact as keyof ContextKeys];
    if (value === undefined || value === false) delete data[key];
    else data[key] = String(value);
  }
  return { id: entry.id, data };
}
