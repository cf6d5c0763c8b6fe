import * as z from "zod";
import type { AuditLog } from "../../../durable-objects/fleet/audit-log.ts";
import { wasRevoked } from "../../../durable-objects/fleet/revocations.ts";
import { STORAGE_FORMAT } from "../../../durable-objects/storage-format.ts";
import { deepEqual } from "../../kube/object.ts";
import { Head, type Page, type Remark } from "../protocol/parts.ts";
import { parseRows, putIfAbsent, readRows } from "./rows.ts";

/** How far the last restore has got. From `opening` on, everything has been written and relays are being let in. */
export const RestoreRow = z.object({
  head: Head,
  stage: z.enum(["begun", "writing", "opening", "done"]),
  /** Only the command that began last may write, since two would void each other's parts. */
  session: z.string(),
});
export type RestoreRow = z.infer<typeof RestoreRow>;

const RESTORE = "restore";
const Counter = z.object({ last: z.int() });

/** Fleet's rows in a backup, and the record of a restore. */
export class FleetBackup {
  readonly #kv: SyncKvStorage;
  readonly #audit: AuditLog;

  constructor(kv: SyncKvStorage, audit: AuditLog) {
    this.#kv = kv;
    this.#audit = audit;
  }

  /** Source maps fit only the deploys of this Worker. */
  read(after?: string): Page {
    return readRows(this.#kv, after, (key) => key === RESTORE || key.startsWith("source-map"));
  }

  get isEmpty(): boolean {
    return ["cluster/", "placement/", "token/"].every(
      (prefix) => [...this.#kv.list({ prefix, limit: 1 })].length === 0,
    );
  }

  /** The restore that has begun and not ended, if there is one. */
  get unfinished(): RestoreRow | undefined {
    const row = this.#row();
    return row?.stage === "done" ? undefined : row;
  }

  /** Begins a restore or goes on with it, or else says why not. */
  begin(head: Head, session: string, merge: boolean): { refusal: string } | Pick<RestoreRow, "stage"> {
    const last = this.#row();
    const isSame = last?.head.id === head.id;
    const resumed = isSame && last.stage !== "done" ? last.stage : undefined;
    if (!resumed && !merge && !this.isEmpty) {
      const why = isSame
        ? "this backup has been restored to this Worker already"
        : this.unfinished
          ? "this Worker holds part of another backup; restore that one again to finish it"
          : "this Worker is not empty: it has clusters, placements or tokens";
      return { refusal: `${why}. --merge would add only what the Worker lacks, and change nothing that it has` };
    }
    const stage = resumed ?? "begun";
    this.#store({ head, stage, session });
    return { stage };
  }

  of(session: string): RestoreRow | undefined {
    const row = this.#row();
    return row?.session === session ? row : undefined;
  }

  advance(stage: RestoreRow["stage"]): void {
    const row = this.unfinished;
    if (row && row.stage !== stage) this.#store({ ...row, stage });
  }

  write(rows: string): Remark[] {
    const { head, stage } = RestoreRow.parse(this.unfinished);
    // This cannot be part of `begin`, whose own entry is still being written.
    if (stage === "begun") this.#audit.makeRoomFor(head.audit);
    this.advance("writing");
    const takesEntry = this.#audit.restorer(head.audit.id);
    const remarks: Remark[] = [];
    for (const [key, value] of parseRows(rows)) {
      const [kind, name = ""] = key.split("/");
      const present = this.#kv.get(key);
      const holder = kind === "labels" ? "cluster" : kind;
      if (kind === "audit") takesEntry(value);
      else if (
        (holder === "cluster" || holder === "token") &&
        present === undefined &&
        wasRevoked(this.#kv, holder, name)
      )
        remarks.push({ about: `revoked ${holder}`, name });
      else if (kind === "token" && present && !deepEqual(present, value)) remarks.push({ about: "kept token", name });
      else if (key === "generation" && present && Counter.parse(present).last < Counter.parse(value).last)
        this.#kv.put(key, value);
      else {
        putIfAbsent(this.#kv, [key, value]);
        if (kind === "token") remarks.push({ about: "token", name });
      }
    }
    return remarks;
  }

  #row(): RestoreRow | undefined {
    return RestoreRow.optional().parse(this.#kv.get(RESTORE));
  }

  #store(row: RestoreRow): void {
    this.#kv.put(RESTORE, { version: STORAGE_FORMAT, ...row });
  }
}
