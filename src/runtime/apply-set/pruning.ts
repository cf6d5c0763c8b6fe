import { ignoring } from "../../kube/errors.ts";
import { type Kind, metadataOf } from "../../kube/kind.ts";
import { type KubeObject, own } from "../../kube/object.ts";
import { retryOnConflict } from "../client/retry.ts";
import { blocks, restricts } from "./blockers.ts";
import { letGo, wisherOf, withdrawWish } from "./hand-over.ts";
import { holdsKept } from "./holders.ts";
import { describeRef, type ObjectManifest, type ObjectRef } from "./manifest.ts";
import { mayDelete, PART_OF } from "./membership.ts";
import { inRemovalStages, isGuard } from "./order.ts";
import type { RecordedRef } from "./record.ts";
import { attempt } from "./results.ts";
import type { SetRun } from "./run.ts";
import { seenAs } from "./set-view.ts";
import type { AppliedObject } from "./types.ts";

const DELETING = "it is being deleted";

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

  /** `isLast`: the set wants no object at all. */
  constructor(run: SetRun, dropped: readonly RecordedRef[], isLast: boolean) {
    this.#run = run;
    this.#untouched = new Set(dropped);
    this.#isLast = isLast;
  }

  /** Call this before anything is applied. It removes what could refuse the applies, or spoil an undo. */
  async removeGuards(): Promise<void> {
    const undone = this.#run.options.order?.undone ?? [];
    const spoilsUndo = (ref: RecordedRef): boolean =>
      !this.#isLast && restricts(ref) && undone.includes(ref.since ?? 0);
    await this.#drop([...this.#untouched].filter((ref) => isGuard(ref) || spoilsUndo(ref)));
  }

  async removeAll(): Promise<void> {
    for (const stage of inRemovalStages([...this.#untouched])) {
      // What is still being deleted may need its operator, its ServiceAccount or its Namespace in order to finish.
      await this.#drop(stage, this.lingering.length > 0 ? "it is deleted once other objects have gone" : undefined);
    }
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
    await this.#drop([...this.#untouched], "it is deleted once the other objects are healthy");
    return results;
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

      const isDeletable = mayDelete(live, run.options);
      if (isDeletable && metadata.deletionTimestamp) return DELETING;
      if (isDeletable && waits) return waits;
      const wisher = await wisherOf(run, ref, live);
      const isKept = !isDeletable || (await holdsKept(run, kind, ref, this.#isLast));
      if (wisher || isKept) return void (await letGo(run, kind, live, wisher, isKept));
      // To insist on the version every time could put off the deletion of a busy object for ever.
      return this.#delete(kind, live, ++tries < 3);
    });
  }

  async #delete(kind: Kind, { metadata }: KubeObject, pinned: boolean): Promise<string | undefined> {
    const { namespace, name, uid, resourceVersion } = metadata;
    const preconditions = { uid, resourceVersion: pinned ? resourceVersion : undefined };
    const body = { preconditions, propagationPolicy: "Background" };
    const write = { verb: "delete", kind: metadataOf(kind), key: { namespace, name }, body } as const;
    const reply: Partial<KubeObject> | undefined = await this.#run.session.write(write).catch(ignoring("NotFound"));
    return reply?.metadata?.deletionTimestamp ? DELETING : undefined;
  }
}
