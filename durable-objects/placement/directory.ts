/**
 * The part of Fleet that serves placements: a copy of each cluster's labels, the names of the placements, what they
 * depend on, and what those with `adopt` want. When the labels change it tells the placements that this concerns, from
 * its alarm. A placement never calls Fleet, so calls do not cycle.
 */
import * as z from "zod";
import { messageOf } from "../../src/kube/errors.ts";
import { deepEqual } from "../../src/kube/object.ts";
import type { FleetSurvey } from "../../src/placements/model/changes.ts";
import { type Heir, type HeirInquiry, heirsAmong, Wants } from "../../src/placements/model/heirs.ts";
import type { Interest } from "../../src/placements/model/interest.ts";
import { PLACEMENT_LIMITS } from "../../src/placements/protocol/names.ts";
import type { ClusterRecord } from "../../src/protocol/cluster.ts";
import { createLogger } from "../../src/runtime/observe/reporting.ts";
import { type HubBinding, hubOf } from "../hub/binding.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";
import { Audience, INTERESTS } from "./audience.ts";
import { type PlacementBinding, placementOf } from "./binding.ts";

export const LabelsRow = z.object({
  labels: z.record(z.string(), z.string()),
  /** Of the cluster's record. An older copy cannot replace a newer one. */
  revision: z.number(),
  enrolledAt: z.number(),
});

export const PlacementRow = z.object({ source: z.string(), registeredAt: z.number() });

const DependsRow = z.object({ names: z.array(z.string()) });

export const DirectoryRow = z.object({
  surveyVersion: z.int(),
  /** While placements are being told of a change: the name after which to go on. */
  tellAfter: z.string().optional(),
  /** One of them could not be told, or the labels changed again meanwhile, so all are told once more. */
  tellAgain: z.boolean().optional(),
  /** When to compare the labels with the hubs' again, and the id after which to go on with that. */
  checkAt: z.number().optional(),
  checkAfter: z.string().optional(),
});
type DirectoryRow = z.infer<typeof DirectoryRow>;

const LABELS = "labels/";
const PLACEMENTS = "placement/";
const WANTS = "wants/";
const DEPENDS = "depends/";
/** The platform allows an invocation 1,000 subrequests. */
const HUBS_PER_CALL = 400;
const PLACEMENTS_PER_ALARM = 50;
const DAY_MS = 24 * 60 * 60 * 1000;
const RETRY_MS = 10_000;
/** A name is registered before its placement is stored, so a young one is kept even if that is not there. */
const REGISTRATION_MS = 60_000;

interface FleetFacts {
  clusterIds(): string[];
  /** Names are restored before their placements are. */
  isRestoring(): boolean;
}

export class Directory {
  readonly #storage: DurableObjectStorage;
  readonly #env: HubBinding & PlacementBinding;
  readonly #clusterIds: () => string[];
  readonly #isRestoring: () => boolean;
  readonly #audience: Audience;

  constructor(
    storage: DurableObjectStorage,
    env: HubBinding & PlacementBinding,
    { clusterIds, isRestoring }: FleetFacts,
  ) {
    this.#storage = storage;
    this.#env = env;
    this.#clusterIds = clusterIds;
    this.#isRestoring = isRestoring;
    this.#audience = new Audience(storage.kv);
  }

  /** Call this after a cluster's labels may have changed. */
  note({ id, labels, revision }: Pick<ClusterRecord, "id" | "labels" | "revision">): void {
    const known = LabelsRow.optional().parse(this.#storage.kv.get(LABELS + id));
    if (known && known.revision >= revision) return;
    this.#storage.kv.put(LABELS + id, {
      version: STORAGE_FORMAT,
      labels,
      revision,
      enrolledAt: known?.enrolledAt ?? Date.now(),
    });
    if (deepEqual(known?.labels, labels)) return;
    this.#changed(this.#audience.concerned(this.names({}), { id, labels }, known?.labels));
  }

  forget(id: string): void {
    if (this.#storage.kv.delete(LABELS + id)) this.#changed();
  }

  /**
   * Every cluster with its labels. Those that were enrolled before placements existed are read from their hubs first.
   * If too many remain for one invocation it gives `undefined`, and must be called again.
   */
  async survey(): Promise<FleetSurvey | undefined> {
    const known = new Set(this.#knownSurvey().clusters.map(({ id }) => id));
    const unknown = this.#clusterIds().filter((id) => !known.has(id));
    await this.#readHubs(unknown.slice(0, HUBS_PER_CALL));
    return unknown.length > HUBS_PER_CALL ? undefined : this.#knownSurvey();
  }

  /** From now on the placement hears of changes. Gives `false` if its source has too many. */
  register(name: string, source: string, interest: Interest | undefined): boolean {
    const { kv } = this.#storage;
    const known = PlacementRow.optional().parse(kv.get(PLACEMENTS + name));
    const rows = known ? [] : [...kv.list({ prefix: PLACEMENTS })];
    if (rows.filter(([, row]) => PlacementRow.parse(row).source === source).length >= PLACEMENT_LIMITS.perSource) {
      // Some of them may have been deleted, which is found out by telling them.
      this.#startTelling();
      return false;
    }
    kv.put(PLACEMENTS + name, { version: STORAGE_FORMAT, source, registeredAt: Date.now() });
    if (interest) this.#audience.noteInterest(name, interest);
    if (this.#row().checkAt === undefined) this.#update({ checkAt: Date.now() + DAY_MS });
    return true;
  }

  /** Notes what a placement wants from now on, and gives the others that want what it drops. */
  findHeirs(name: string, { wants, dropped }: HeirInquiry): Heir[] {
    const { kv } = this.#storage;
    if (!deepEqual(Wants.optional().parse(kv.get(WANTS + name)), wants)) {
      if (wants) kv.put(WANTS + name, { version: STORAGE_FORMAT, ...wants });
      else kv.delete(WANTS + name);
    }
    const rows = dropped.length > 0 ? [...kv.list({ prefix: WANTS })] : [];
    return heirsAmong(
      rows.flatMap(([key, row]) => (key === WANTS + name ? [] : Wants.parse(row))),
      dropped,
    );
  }

  noteDependencies(name: string, names: string[]): void {
    this.#storage.kv.put(DEPENDS + name, { version: STORAGE_FORMAT, names });
  }

  /** The placements that have depended on this one. Only they can say whether they still do. */
  dependentsOf(name: string): string[] {
    const rows = [...this.#storage.kv.list({ prefix: DEPENDS })];
    return rows.flatMap(([key, row]) => (DependsRow.parse(row).names.includes(name) ? key.slice(DEPENDS.length) : []));
  }

  /** In order. A placement that was deleted lately may still be among them. */
  names({ after, limit }: { after?: string | undefined; limit?: number | undefined }): string[] {
    const rows = this.#storage.kv.list({
      prefix: PLACEMENTS,
      startAfter: after ? PLACEMENTS + after : undefined,
      limit,
    });
    return [...rows].map(([key]) => key.slice(PLACEMENTS.length));
  }

  /** Brings the daily check forward. */
  checkNow(): void {
    this.#update({ checkAt: Date.now(), checkAfter: undefined });
  }

  async alarm(): Promise<void> {
    try {
      if ((this.#row().checkAt ?? Number.POSITIVE_INFINITY) <= Date.now()) await this.#checkLabels();
      await this.#tellPlacements();
    } catch (error) {
      // The platform gives up on an alarm that keeps throwing.
      createLogger({}).warn("placements have not all been told of the fleet's clusters", { error: messageOf(error) });
      await this.#storage.setAlarm(Date.now() + RETRY_MS);
    }
  }

  /** Once a day, in case a request failed between changing a hub and noting that here. */
  async #checkLabels(): Promise<void> {
    const { checkAfter = "" } = this.#row();
    const rest = this.#clusterIds().filter((id) => id > checkAfter);
    const page = rest.slice(0, HUBS_PER_CALL);
    await this.#readHubs(page);
    if (rest.length > page.length) return this.#update({ checkAfter: page.at(-1) });
    const wanted = this.names({ limit: 1 }).length > 0;
    this.#update({ checkAfter: undefined, checkAt: wanted ? Date.now() + DAY_MS : undefined });
    this.#startTelling();
  }

  async #tellPlacements(): Promise<void> {
    const { tellAfter } = this.#row();
    if (tellAfter === undefined) return this.#update({});
    const survey = this.#knownSurvey();
    const isRestoring = this.#isRestoring();
    const rest = this.names({ after: tellAfter }).filter((name) => this.#audience.includes(name));
    const names = rest.slice(0, PLACEMENTS_PER_ALARM);
    const results = await Promise.allSettled(
      names.map(async (name) => {
        const answer = await placementOf(this.#env, name).survey(survey, this.#audience.asksInterestOf(name));
        if (answer?.interest) this.#audience.noteInterest(name, answer.interest);
        if (answer || isRestoring) return;
        const row = PlacementRow.optional().parse(this.#storage.kv.get(PLACEMENTS + name));
        if (!row || row.registeredAt >= Date.now() - REGISTRATION_MS) return;
        for (const prefix of [PLACEMENTS, DEPENDS, WANTS, INTERESTS]) this.#storage.kv.delete(prefix + name);
      }),
    );
    const failure = results.find((result) => result.status === "rejected");
    const again = this.#row().tellAgain || failure !== undefined;
    if (names.length === PLACEMENTS_PER_ALARM) this.#update({ tellAfter: names.at(-1), tellAgain: again });
    else this.#update({ tellAfter: again ? "" : undefined, tellAgain: undefined });
    if (failure) throw failure.reason;
  }

  async #readHubs(ids: string[]): Promise<void> {
    const described = await Promise.all(ids.map((id) => hubOf(this.#env, { id }).describe()));
    // A cluster may have been removed while its hub was being read.
    const listed = new Set(ids.length > 0 ? this.#clusterIds() : []);
    for (const one of described) if (one && listed.has(one.record.id)) this.note(one.record);
  }

  #knownSurvey(): FleetSurvey {
    const clusters = [...this.#storage.kv.list({ prefix: LABELS })].map(([key, row]) => {
      const { labels, enrolledAt } = LabelsRow.parse(row);
      return { id: key.slice(LABELS.length), labels, enrolledAt };
    });
    return { version: this.#row().surveyVersion, clusters };
  }

  /** Without `concerned`, here and below, every placement is told. */
  #changed(concerned?: string[]): void {
    this.#update({ surveyVersion: this.#row().surveyVersion + 1 });
    this.#startTelling(concerned);
  }

  #startTelling(concerned?: string[]): void {
    if ((concerned ?? this.names({ limit: 1 })).length === 0) return;
    const isTelling = this.#row().tellAfter !== undefined;
    this.#audience.invite(concerned, isTelling);
    this.#update(isTelling ? { tellAgain: true } : { tellAfter: "" });
  }

  #row(): DirectoryRow {
    return DirectoryRow.optional().parse(this.#storage.kv.get("directory")) ?? { surveyVersion: 0 };
  }

  /** Stores a change, and sets the alarm for the work that is then left. */
  #update(change: Partial<DirectoryRow>): void {
    const last = this.#row();
    const row = { ...last, ...change };
    if (!deepEqual(row, last)) this.#storage.kv.put("directory", { version: STORAGE_FORMAT, ...row });
    const at = row.tellAfter === undefined ? row.checkAt : Date.now();
    if (at !== undefined) void this.#storage.setAlarm(at);
  }
}
