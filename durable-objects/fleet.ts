import { DurableObject } from "cloudflare:workers";
import { z } from "zod";
import { PROTOCOL } from "../src/protocol/limits.ts";
import type { Bindings } from "./bindings.ts";

const Counter = z.object({ last: z.int() });
const PREFIX = "cluster/";

/** The list of clusters. Their records are in their hubs, so no reconcile ever waits for this object. */
export class Fleet extends DurableObject<Bindings> {
  list(): string[] {
    return [...this.ctx.storage.kv.list({ prefix: PREFIX })].map(([key]) => key.slice(PREFIX.length));
  }

  /** Lists a cluster, and gives a generation that no credential has had, so that a revoked one can never return. */
  add(id: string): number {
    const { kv } = this.ctx.storage;
    const last = (Counter.optional().parse(kv.get("generation"))?.last ?? 0) + 1;
    kv.put("generation", { version: PROTOCOL, last });
    kv.put(PREFIX + id, { version: PROTOCOL });
    return last;
  }

  remove(id: string): void {
    this.ctx.storage.kv.delete(PREFIX + id);
  }
}
