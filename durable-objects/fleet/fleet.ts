import { DurableObject } from "cloudflare:workers";
import * as z from "zod";
import type { Head, Page, Remark } from "../../src/backup/protocol/parts.ts";
import { FleetBackup, type RestoreRow } from "../../src/backup/storage/fleet.ts";
import type { FleetSurvey } from "../../src/placements/model/changes.ts";
import type { Heir, HeirInquiry } from "../../src/placements/model/heirs.ts";
import type { Interest } from "../../src/placements/model/interest.ts";
import type { AuditEntry, NamedToken } from "../../src/protocol/access.ts";
import type { ClusterRecord } from "../../src/protocol/cluster.ts";
import type { MappedStack } from "../../src/protocol/evidence.ts";
import { FinalizerUse, sameUse } from "../../src/protocol/finalizer-use.ts";
import type { HubBinding } from "../hub/binding.ts";
import type { PlacementBinding } from "../placement/binding.ts";
import { Directory } from "../placement/directory.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";
import { type AuditFilter, AuditLog, type AuditResult } from "./audit-log.ts";
import { noteInUse, noteRevoked } from "./revocations.ts";
import { SourceMaps } from "./source-maps.ts";
import { type StoredToken, TokenStore } from "./token-store.ts";

const Counter = z.object({ last: z.int() });
const Row = z.object({ finalizers: z.array(FinalizerUse).default([]) });
const PREFIX = "cluster/";
const MAX_FINALIZERS = 500;

export interface Listed {
  id: string;
  /** Every finalizer that a controller has been free to add there, under any deploy. */
  finalizers: FinalizerUse[];
}

/**
 * The lists of clusters and placements, the named tokens, the audit record and the source maps. A cluster's own record
 * is in its hub, so a reconcile waits for this object only when it makes a placement, changes its selectors, or has
 * it drop or adopt an object.
 */
export class Fleet extends DurableObject<HubBinding & PlacementBinding> {
  readonly #tokens = new TokenStore(this.ctx.storage.kv);
  readonly #sourceMaps = new SourceMaps(this.ctx.storage.kv);
  readonly #audit = new AuditLog(this.ctx.storage.kv);
  readonly #backup = new FleetBackup(this.ctx.storage.kv, this.#audit);
  readonly #directory = new Directory(this.ctx.storage, this.env, {
    clusterIds: () => this.list().map(({ id }) => id),
    isRestoring: () => this.#backup.unfinished !== undefined,
  });

  /** In the order of their ids. With `among`, only those. */
  list({
    after,
    limit,
    among,
  }: {
    after?: string | undefined;
    limit?: number;
    among?: string[] | undefined;
  } = {}): Listed[] {
    if (among) {
      const ids = [...new Set(among)].filter((id) => id > (after ?? "")).sort();
      return ids.flatMap((id) => this.find(id) ?? []).slice(0, limit);
    }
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
    noteInUse(this.ctx.storage.kv, "cluster", id);
    return this.nextGeneration();
  }

  /**
   * A number that no secret has been derived from, so that a revoked one can never return. It follows the clock, since
   * a plain count would tell the holder of one credential how many others there are.
   */
  nextGeneration(): number {
    const { kv } = this.ctx.storage;
    const last = Math.max((Counter.optional().parse(kv.get("generation"))?.last ?? 0) + 1, Date.now());
    kv.put("generation", { version: STORAGE_FORMAT, last });
    return last;
  }

  remove(id: string): void {
    noteRevoked(this.ctx.storage.kv, "cluster", id);
    this.unlist(id);
  }

  unlist(id: string): void {
    this.ctx.storage.kv.delete(PREFIX + id);
    this.#directory.forget(id);
  }

  /** Call this once a cluster has been enrolled or relabelled, so that placements hear of it. */
  noteLabels({ id, labels, revision }: Pick<ClusterRecord, "id" | "labels" | "revision">): void {
    if (this.find(id)) this.#directory.note({ id, labels, revision });
  }

  survey(): Promise<FleetSurvey | undefined> {
    return this.#directory.survey();
  }

  registerPlacement(name: string, source: string, interest?: Interest): boolean {
    return this.#directory.register(name, source, interest);
  }

  findHeirs(name: string, inquiry: HeirInquiry): Heir[] {
    return this.#directory.findHeirs(name, inquiry);
  }

  noteDependencies(name: string, names: string[]): void {
    this.#directory.noteDependencies(name, names);
  }

  listDependents(name: string): string[] {
    return this.#directory.dependentsOf(name);
  }

  listPlacements(page: { after?: string | undefined; limit?: number }): string[] {
    return this.#directory.names(page);
  }

  override alarm(): Promise<void> {
    return this.#directory.alarm();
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

  /** The id before each further page of `size` clusters, so that a caller can ask for all pages at once. */
  pageStarts(size: number, among?: string[]): string[] {
    const ids = this.list({ among }).map(({ id }) => id);
    return ids.filter((_, i) => (i + 1) % size === 0 && i + 1 < ids.length);
  }

  putSourceMap(code: string, json: string, probe: string): ReturnType<SourceMaps["put"]> {
    return this.#sourceMaps.put(code, json, probe);
  }

  mapStack(code: string, stack: string): MappedStack | undefined {
    return this.#sourceMaps.map(code, stack);
  }

  addToken(token: StoredToken): ReturnType<TokenStore["add"]> {
    return this.#tokens.add(token);
  }

  findToken(name: string): StoredToken | undefined {
    return this.#tokens.find(name);
  }

  listTokens(): NamedToken[] {
    return this.#tokens.list();
  }

  revokeToken(name: string): boolean {
    return this.#tokens.revoke(name);
  }

  beginAudit(entry: Omit<AuditEntry, "id">): number {
    return this.#audit.begin(entry);
  }

  finishAudit(id: number, result: AuditResult): void {
    this.#audit.finish(id, result);
  }

  listAudit(filter: AuditFilter): AuditEntry[] {
    return this.#audit.list(filter);
  }

  beginBackup() {
    const { isEmpty, unfinished } = this.#backup;
    const [clusters, placements] = [this.list().map(({ id }) => id), this.listPlacements({})];
    return { clusters, placements, audit: this.#audit.newest(), isEmpty, isRestoring: unfinished !== undefined };
  }

  backUp(after?: string): Page {
    return this.#backup.read(after);
  }

  beginRestore(head: Head, session: string, merge: boolean): ReturnType<FleetBackup["begin"]> {
    return this.#backup.begin(head, session, merge);
  }

  findRestore(session: string): RestoreRow | undefined {
    return this.#backup.of(session);
  }

  restore(rows: string): Remark[] {
    return this.#backup.write(rows);
  }

  advanceRestore(stage: "opening" | "done"): void {
    this.#backup.advance(stage);
    if (stage === "done") this.#directory.checkNow();
  }

  #store(id: string, finalizers: FinalizerUse[]): void {
    this.ctx.storage.kv.put(PREFIX + id, { version: STORAGE_FORMAT, finalizers });
  }
}

function without(all: FinalizerUse[], some: FinalizerUse[]): FinalizerUse[] {
  return all.filter((use) => !some.some((other) => sameUse(use, other)));
}
