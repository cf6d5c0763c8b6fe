/** Which of a set's Helm hooks are due in a cluster, and what they need before they can run. */
import { parseJson, stringifyJson } from "../../../kube/json.ts";
import type { KubeObject } from "../../../kube/object.ts";
import { applyMember } from "../apply-member.ts";
import type { LocatedManifest } from "../manifest.ts";
import { groupKindOf, type ObjectManifest } from "../manifest.ts";
import { digestOf, isKept, mayClaim } from "../membership.ts";
import { HOLDERS } from "../order.ts";
import type { Pruning } from "../pruning.ts";
import { attempt, ifReadable } from "../results.ts";
import type { SetRun } from "../run.ts";
import type { StoredRecord } from "../stored-record.ts";
import type { AppliedObject, ApplySetOptions } from "../types.ts";
import { type Change, isDeleteHook } from "./annotations.ts";
import { HookObjects } from "./hook-objects.ts";
import {
  afterStage,
  begun,
  DELETION,
  eventOf,
  type HookProgress,
  hooksOf,
  isUninstalled,
  markFor,
  SILENT_DELETION,
} from "./progress.ts";
import { heldUpBy, Stage } from "./stage.ts";

/** All that a deletion needs in order to run its hooks. */
interface DeleteHooks extends Pick<ApplySetOptions, "namespace" | "adopt"> {
  hooks: readonly ObjectManifest[];
}

/** Call `begin`, and then `before`, `after` and `test` in turn. Each gives what the set must wait for, if anything. */
export class Hooks {
  readonly #record: StoredRecord;
  readonly #members: readonly LocatedManifest[];
  #run: SetRun;
  #hooks: readonly ObjectManifest[];
  #existing: Promise<Map<LocatedManifest, KubeObject>> | undefined;

  constructor(run: SetRun, record: StoredRecord, hooks: readonly ObjectManifest[], members: LocatedManifest[]) {
    this.#run = run;
    this.#record = record;
    this.#hooks = hooks;
    this.#members = members;
  }

  get rollsBack(): boolean {
    return this.#progress?.change === "rollback";
  }

  /** Whether the last hooks of a deletion have yet to run. */
  get followDeletion(): boolean {
    return this.#progress?.change === "delete" && this.#progress.stage === "post";
  }

  /** A dry run could only wait for a hook for ever, so it has none. */
  get #isDry(): boolean {
    return Boolean(this.#run.session.dryRun || this.#run.options.order?.rehearsal);
  }

  get #progress(): HookProgress | undefined {
    return this.#isDry ? undefined : this.#record.runs.hooks;
  }

  /** Starts on a new revision, or on the deletion. The record must be written before any hook runs. */
  async begin(pruning: Pruning): Promise<AppliedObject[]> {
    if (this.#isDry) return [];
    const { order } = this.#run.options;
    const last = this.#progress;
    const isDeletion = order !== undefined && order.revision === undefined;
    if (isDeletion && last?.deleteHooks !== undefined) await this.#loadDeleteHooks();
    const revision = isDeletion ? DELETION : await this.#revision();
    const hasHooks = this.#hooks.length > 0;
    if (last?.revision === revision && hasHooks) return [];

    if (last?.started) {
      const { isMade: _, ...ref } = last.started;
      const obstacle = await ifReadable(new HookObjects(this.#run).abandon(ref, markFor(last, last.next)));
      // Whoever deletes without hooks does not want to wait for one.
      if (obstacle && (order?.hooks || !isDeletion)) return [heldUpBy(ref, obstacle)];
    }
    const { runs } = this.#record;
    if (!isDeletion) runs.hooks = hasHooks ? begun(last, revision, await this.#change()) : undefined;
    // An uninstall Job would destroy what is being handed over or kept.
    else if (hasHooks && (await pruning.deletesAll())) runs.hooks = begun(last, revision, "delete");
    else runs.hooks = last && SILENT_DELETION;
    return [];
  }

  async before(): Promise<AppliedObject[]> {
    const progress = this.#progress;
    if (progress?.stage === "pre" && progress.next === 0 && !progress.started) {
      const unmet = await this.#prepare(progress);
      if (unmet.length > 0) return unmet;
    }
    const awaited = await this.#runStage("pre");
    if (awaited.length === 0) await this.#keepDeleteHooks();
    return awaited;
  }

  after(): Promise<AppliedObject[]> {
    return this.#runStage("post");
  }

  async test(): Promise<AppliedObject[]> {
    const awaited = await this.#runStage("test");
    if (this.#progress?.change === "delete" && this.#progress.stage === "done") this.#record.runs.hooks = undefined;
    return awaited;
  }

  async #runStage(stage: HookProgress["stage"]): Promise<AppliedObject[]> {
    const progress = this.#progress;
    if (progress?.stage !== stage) return [];
    const isWanted = stage !== "test" || (progress.change !== "delete" && this.#run.options.order?.hooks?.tests);
    const due = isWanted ? hooksOf(eventOf(progress), this.#hooks) : [];
    const awaited = due.length > 0 && (await new Stage(this.#run, this.#record, progress, due).run());
    if (awaited) return [awaited];
    this.#record.runs.hooks = afterStage(this.#progress ?? progress);
    return [];
  }

  /** A controller's own set has no revisions, so each change to its objects counts as one. */
  async #revision(): Promise<string> {
    const { options, manifests } = this.#run;
    if (options.order || this.#hooks.length === 0) return String(options.order?.revision);
    return digestOf(stringifyJson([manifests, this.#hooks]));
  }

  async #change(): Promise<Change> {
    const { options, set } = this.#run;
    if (!isUninstalled(this.#progress, this.#record.objects.length === 0)) {
      return options.order?.hooks?.rollsBack(this.#record.note) ? "rollback" : "upgrade";
    }
    // What an uninstall leaves behind, such as a CRD, is no sign of a release to take over.
    const takesOver = [...(await this.#findExisting())].some(
      ([{ manifest }, live]) =>
        !isKept(manifest, undefined) &&
        !live.metadata.deletionTimestamp &&
        (options.adopt || mayClaim(live, set, false)),
    );
    return takesOver ? "upgrade" : "install";
  }

  /** No hook runs for objects that are somebody else's. Hooks may need the set's new Namespaces and CRDs. */
  async #prepare(progress: HookProgress): Promise<AppliedObject[]> {
    const run = this.#run;
    const hasHooks = hooksOf(eventOf(progress), this.#hooks).length > 0;
    if (!hasHooks && progress.change !== "install") return [];
    const existing = await this.#findExisting();
    const applyAll = async (items: readonly LocatedManifest[]): Promise<AppliedObject[]> => {
      const results = await Promise.all(items.map((item) => attempt(item.ref, () => applyMember(run, item))));
      return results.filter(({ error }) => error);
    };
    const isForeign = ([, live]: [LocatedManifest, KubeObject]): boolean =>
      !mayClaim(live, run.set, run.options.adopt === true);
    // Applying such an object only asks its holder for it, and says why it cannot be had.
    const refused = await applyAll([...existing].filter(isForeign).map(([item]) => item));
    if (refused.length > 0 || !hasHooks) return refused;
    return applyAll(this.#members.filter((item) => HOLDERS.includes(groupKindOf(item.ref)) && !existing.has(item)));
  }

  #findExisting(): Promise<Map<LocatedManifest, KubeObject>> {
    const { view, session, set } = this.#run;
    const find = async (item: LocatedManifest): Promise<[LocatedManifest, KubeObject][]> => {
      const { kind, ref } = item;
      const live = (await view.member(kind, ref, set)) ?? (await session.peek(kind, ref));
      return live ? [[item, live]] : [];
    };
    this.#existing ??= Promise.all(this.#members.map(find)).then((found) => new Map(found.flat()));
    return this.#existing;
  }

  async #keepDeleteHooks(): Promise<void> {
    const progress = this.#progress;
    const { order, namespace, adopt } = this.#run.options;
    if (!progress || progress.change === "delete" || !order?.hooks) return;
    const hooks = this.#hooks.filter(isDeleteHook);
    const text = hooks.length > 0 ? stringifyJson({ namespace, adopt, hooks } satisfies DeleteHooks) : undefined;
    // A cluster's values change them within one attempt. A new attempt may come through a hub that lacks them.
    const deleteHooks = text && (await digestOf(`${order.attempt} ${text}`));
    if (deleteHooks === progress.deleteHooks) return;
    if (text) await order.hooks.keep(text);
    this.#record.runs.hooks = { ...progress, deleteHooks };
  }

  async #loadDeleteHooks(): Promise<void> {
    const text = await this.#run.options.order?.hooks?.kept();
    if (text === undefined) return;
    const { hooks, namespace, adopt } = parseJson(text) as DeleteHooks;
    this.#hooks = hooks;
    this.#run = { ...this.#run, options: { ...this.#run.options, namespace, adopt } };
  }
}
