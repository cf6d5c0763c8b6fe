import { DurableObject } from "cloudflare:workers";
import * as z from "zod";
import { FinalizerUse, sameUse } from "../src/protocol/finalizer-use.ts";
import { PROTOCOL } from "../src/protocol/limits.ts";
import type { Bindings } from "./bindings.ts";

const Counter = z.object({ last: z.int() });
const Row = z.object({ finalizers: z.array(FinalizerUse).default([]) });
const PREFIX = "cluster/";
const MAX_FINALIZERS = 500;

export interface Listed {
  id: string;
  /** Every finalizer that a controller has been free to add there, under any deploy. */
  finalizers: FinalizerUse[];
}

/** The list of clusters. Their records are in their hubs, so no reconcile ever waits for this object. */
export class Fleet extends DurableObject<Bindings> {
  /** In the order of their ids. */
  list({ after, limit }: { after?: string | undefined; limit?: number } = {}): Listed[] {
    const rows = this.ctx.storage.kv.list({ prefix: PREFIX, startAfter: after && PREFIX + after, limit });
    return [...rows].map(([key, row]) => ({ id: key.slice(PREFIX.length), ...Row.parse(row) }));
  }

  find(id: string): Listed | undefined {
    const row = Row.optional().parse(this.ctx.storage.kv.get(PREFIX + id));
    return row && { id, ...row };
  }

  /** Lists a cluster, and gives the generation of its first credential. */
  add(id: string): number {
    if (!this.find(id)) this.#store(id, []);
    return this.nextGeneration();
  }

  /** A number that no secret has been derived from, so that a revoked one can never return. */
  nextGeneration(): number {
    const { kv } = this.ctx.storage;
    const last = (Counter.optional().parse(kv.get("generation"))?.last ?? 0) + 1;
    kv.put("generation", { version: PROTOCOL, last });
    return last;
  }

  remove(id: string): void {
    this.ctx.storage.kv.delete(PREFIX + id);
  }

  /** Once a controller is out of the code, this is the only trace of what it may have left behind. */
  rememberFinalizers(id: string, uses: FinalizerUse[]): void {
    const known = this.find(id)?.finalizers;
    // The version counts, so that the kind is later listed in one that the cluster served most recently.
    const isKnown = (use: FinalizerUse): boolean | undefined =>
      known?.some((old) => sameUse(old, use) && old.resource.version === use.resource.version);
    if (!known || uses.every(isKnown)) return;
    this.#store(id, [...without(known, uses), ...uses].slice(-MAX_FINALIZERS));
  }

  forgetFinalizers(id: string, uses: FinalizerUse[]): void {
    const known = this.find(id)?.finalizers;
    if (known) this.#store(id, without(known, uses));
  }

  #store(id: string, finalizers: FinalizerUse[]): void {
    this.ctx.storage.kv.put(PREFIX + id, { version: PROTOCOL, finalizers });
  }
}

function without(all: FinalizerUse[], some: FinalizerUse[]): FinalizerUse[] {
  return all.filter((use) => !some.some((other) => sameUse(use, other)));
}
