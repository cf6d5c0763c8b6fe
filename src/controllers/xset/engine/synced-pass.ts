import type { Decorations } from "./adapter.ts";
import type { IdPool } from "./id-pool.ts";
import type { Member } from "./member.ts";
import type { Pass } from "./pass.ts";
import type { Revisions } from "./revisions.ts";
import type { SubResources } from "./sub-resources.ts";

/** A pass once Sync has found out what exists. */
export interface SyncedPass extends Pass {
  readonly revisions: Revisions;
  readonly pool: IdPool;
  readonly subResources: SubResources[];
  readonly decorations: Decorations | undefined;
  readonly live: Member[];
}
