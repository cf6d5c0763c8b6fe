import { type KubeObject, own } from "../../kube/object.ts";
import { retryOnConflict } from "../client/retry.ts";
import { blocks, restricts } from "./blockers.ts";
import { DELETING, deleteObject } from "./deletion.ts";
import { letGo, wisherOf, withdrawWish } from "./hand-over.ts";
import { holdsKept } from "./holders.ts";
import { describeRef, groupKindOf, identitiesOf, identityOf, type ObjectManifest, type ObjectRef } from "./manifest.ts";
import { isKept, mayDelete, PART_OF } from "./membership.ts";
import { CLUSTER_ROLE, HOLDERS, inRemovalStages, isGuard } from "./order.ts";
import type { RecordedRef } from "./record.ts";
import { attempt, unlessRefused } from "./results.ts";
import type { SetRun } from "./run.ts";
import { seenAs } from "./set-view.ts";
import type { AppliedObject } from "./types.ts";

/**
 * Takes a set's dropped objects out of the cluster. Those that are to be kept are let go at once, since a later order
 * may no longer say to keep them. The others wait for their turn.
 */
export class Pruning {
  /** The dropped objects that have been dealt with in this pass, and are still there. */
  readonly lingering: AppliedObject[] = [];
  readonly #run: SetRun;
  readonly #untouched: Set<RecordedRef>;
  readonly #isLast: boolean;
  readonly #hooks: Set<string>;

  constructor(run: SetRun, dropped: readonly RecordedRef[], hooks: readonly ObjectManifest[]) {
    this.#run = run;
    this.#untouched = new Set(dropped);
    this.#isLast = run.manifests.length + hooks.length === 0;
    this.#hooks = identitiesOf(hooks, run.options.namespace);
  }

  /** Whether objects are about to be deleted, and none is spared beyond those that an uninstall always leaves. */
  async deletesAll(): Promise<boolean> {
    const { view, set, options } = this.#run;
    const fates = [...this.#untouched].map(async (ref) => {
      const kind = await view.kindInAnyVersion(ref);
      const found = kind && (await this.#run.session.peek(kind, ref));
      const live = found && { ...found, apiVersion: ref.apiVersion, kind: ref.kind };
      if (!live || isKept(live, undefined)) return "stays anyway";
      const isOurs = own(live.metadata.labels, PART_OF) === set.id;
      return isOurs && mayDelete(live, options) && !(await wisherOf(this.#run, ref, live)) ? "goes" : "spared";
    });
    const all = await Promise.all(fates);
    return all.includes("goes") && !all.includes("spared");
  }

  /** Lets go of the members that are hooks from now on. */
  async releaseHooks(): Promise<void> {
    await this.#drop([...this.#untouched].filter((ref) => this.#hooks.has(identityOf(ref))));
  }

  /** Call this before anything is applied. It removes what could refuse the applies, or spoil an undo. */
  async removeGuards(): Promise<void> {
    const undone = this.#run.options.order?.undone ?? [];
    const spoilsUndo = (ref: RecordedRef): boolean =>
      !this.#isLast && restricts(ref) && undone.includes(ref.since ?? 0);
    await this.#drop([...this.#untouched].filter((ref) => isGuard(ref) || spoilsUndo(ref)));
  }

  /** With `sparesHolders`, Namespaces and CRDs are left for a later call. */
  async removeAll({ sparesHolders = false } = {}): Promise<void> {
    const due = [...this.#untouched].filter((ref) => !sparesHolders || !HOLDERS.includes(groupKindOf(ref)));
    for (const stage of inRemovalStages(due)) {
      // What is still being deleted may need its operator, its ServiceAccount or its Namespace in order to finish.
      const waits = this.lingering.length > 0 ? "it is deleted once other objects have gone" : undefined;
      // Kubernetes applies an aggregated role when one that feeds it goes, which would make it again if it had just gone.
      const first = await this.#aggregatedAmong(stage);
      await this.#drop(first, waits);
      await this.#drop(
        stage.filter((ref) => !first.includes(ref)),
        waits,
      );
    }
  }

  async #aggregatedAmong(refs: readonly RecordedRef[]): Promise<RecordedRef[]> {
    const { view, set } = this.#run;
    const roles = refs.filter((ref) => groupKindOf(ref) === CLUSTER_ROLE);
    const find = async (ref: RecordedRef): Promise<RecordedRef[]> => {
      const kind = await view.kindInAnyVersion(ref);
      const live = kind && (await view.member(kind, ref, set));
      return live && "aggregationRule" in live ? [ref] : [];
    };
    return (await unlessRefused(Promise.all(roles.map(find))))?.flat() ?? [];
  }

  /** Removes only what blocks a wanted object. Gives the wanted objects' results, with a blocked one as progressing. */
  async removeBlockers(objects: AppliedObject[], manifests: readonly ObjectManifest[]): Promise<AppliedObject[]> {
    const results = [...objects];
    const stuck = [...objects.entries()].filter(([, { health }]) => health !== "healthy");
    for (const ref of [...this.#untouched]) {
      let whole: Promise<KubeObject | undefined> | undefined;
      const read = (): Promise<KubeObject | undefined> => (whole ??= this.#read(ref));
      for (const [index, object] of stuck) {
        if ((await attempt(ref, () => blocks(ref, read, object, manifests[index] as ObjectManifest))) !== true)
          continue;
        if (this.#untouched.has(ref)) await this.#drop([ref]);
        const message = `${describeRef(ref)} was in its way: ${object.message}`;
        results[index] = { ...object, health: "progressing", message };
      }
    }
    return results;
  }

  /** Deletes none of the rest for now. */
  async postpone(): Promise<void> {
    await this.#drop([...this.#untouched], "it is deleted once the other objects are healthy");
  }

  async #read(ref: ObjectRef): Promise<KubeObject | undefined> {
    const { view } = this.#run;
    const kind = await view.kindInAnyVersion(ref);
    const where = { namespace: ref.namespace, name: ref.name };
    return kind && view.glance(seenAs(kind), where, ([one]) => one);
  }

  /** With `waits`, which says why, nothing is deleted yet. */
  async #drop(refs: readonly RecordedRef[], waits?: string): Promise<void> {
    const results = refs.map((listed) => {
      this.#untouched.delete(listed);
      const { since: _, ...ref } = listed;
      return attempt(ref, async (): Promise<AppliedObject | undefined> => {
        const message = await this.#dropOne(ref, waits);
        return message === undefined ? undefined : { ...ref, health: "progressing", message };
      });
    });
    this.lingering.push(...(await Promise.all(results)).filter((result) => result !== undefined));
  }

  /** Gives why the object must stay in the record, if it must. */
  async #dropOne(ref: ObjectRef, waits: string | undefined): Promise<string | undefined> {
    const run = this.#run;
    const kind = await run.view.kindInAnyVersion(ref);
    if (!kind) return undefined;
    let cached = await run.view.droppedMember(kind, ref, run.set);
    let tries = 0;
    // A conflict means that the object has changed, perhaps by an annotation that says to keep it.
    return retryOnConflict(async () => {
      const { metadata } = cached ?? (await run.session.peek(kind, ref)) ?? {};
      cached = undefined;
      if (!metadata) return undefined;
      const live = { apiVersion: kind.apiVersion, kind: kind.kind, metadata };
      if (own(metadata.labels, PART_OF) !== run.set.id) return void (await withdrawWish(run, kind, live));

      const isDeletable = mayDelete(live, run.options) && !this.#hooks.has(identityOf(ref));
      if (isDeletable && metadata.deletionTimestamp) return DELETING;
      if (isDeletable && waits) return waits;
      const wisher = await wisherOf(run, ref, live);
      const stays = !isDeletable || (await holdsKept(run, kind, ref, this.#isLast));
      if (wisher || stays) return void (await letGo(run, kind, live, wisher, stays));
      // To insist on the version every time could put off the deletion of a busy object for ever.
      return (await deleteObject(run, kind, live, ++tries < 3)) ? undefined : DELETING;
    });
  }
}
