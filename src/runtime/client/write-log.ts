import { type Kind, type Resource, resourceName } from "../../kube/kind.ts";
import { compareVersions, formatKey, type ObjectKey } from "../../kube/object.ts";
import type { Echo } from "../../protocol/calls.ts";
import type { Query } from "../../protocol/query.ts";

/** The reply to a write that left an object in place. */
export interface Stored {
  /** Metadata-only if the text is. */
  kind: Kind;
  key: ObjectKey;
  version: string;
  text: string;
  echo: Echo | undefined;
}

/** An object that a write was sent for. */
export interface Touched {
  namespace: string | undefined;
  /** What it is now, unless its last write deleted it, failed or has yet to be answered. */
  stored: Stored | undefined;
}

/** The objects that one call of a handler has tried to write. What was known of them before is out of date. */
export class WriteLog {
  /** In the order of their replies. */
  readonly stored: Stored[] = [];
  readonly #byKind = new Map<string, Map<string, Touched>>();
  #sent = 0;
  #open = 0;

  /** Whether every write has either been refused, or left an object in place. */
  get isAccountedFor(): boolean {
    return this.#open === 0;
  }

  /** Call this before a write is sent. Unless its result is called, what the write did counts as unknown. */
  begin(kind: Kind, { namespace, name }: Partial<ObjectKey>): (outcome: Stored | "refused") => void {
    const touched = this.#byKind.get(resourceName(kind)) ?? new Map<string, Touched>();
    this.#byKind.set(resourceName(kind), touched);
    // No object's name has a slash, so this stands in for one that the API server will generate.
    const key = formatKey({ namespace, name: name ?? `/${++this.#sent}` });
    const previous = touched.get(key)?.stored;
    touched.set(key, { namespace, stored: undefined });
    this.#open++;
    return (outcome) => {
      this.#open--;
      // A refusal may be due to somebody else's change.
      if (outcome === "refused") return void touched.set(key, { namespace, stored: undefined });
      this.stored.push(outcome);
      // The replies to writes that were made together can come in any order.
      const other = touched.get(key)?.stored ?? previous;
      const isOlder = other !== undefined && (compareVersions(outcome.version, other.version) ?? 0) < 0;
      touched.delete(key);
      touched.set(formatKey(outcome.key), { namespace, stored: isOlder ? other : outcome });
    };
  }

  /** The objects that the answer to a query may hold, by `namespace/name`. */
  *within({
    resource,
    namespace,
    name,
  }: Pick<Query, "namespace" | "name"> & { resource: Resource }): Generator<[string, Touched]> {
    const touched = this.#byKind.get(resourceName(resource));
    if (name === undefined) {
      for (const one of touched ?? []) if (namespace === undefined || namespace === one[1].namespace) yield one;
      return;
    }
    const key = formatKey({ namespace, name });
    const one = touched?.get(key);
    if (one) yield [key, one];
  }

  concerns(query: Query): boolean {
    return !this.within(query).next().done;
  }
}
