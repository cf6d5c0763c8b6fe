/**
 * The objects of hooks. They are applied as the members of a second set that has no record, so they are watched and
 * claimed as any member is, and nothing prunes them. Only their own delete policy removes them, as in Helm.
 */
import { ignoring } from "../../../kube/errors.ts";
import { metadataOf } from "../../../kube/kind.ts";
import { type KubeObject, own } from "../../../kube/object.ts";
import { applyMember } from "../apply-member.ts";
import { deleteObject } from "../deletion.ts";
import { locate } from "../locate.ts";
import type { LocatedManifest } from "../manifest.ts";
import { groupKindOf, type ObjectManifest, type ObjectRef } from "../manifest.ts";
import { checkClaim, isKept, PART_OF } from "../membership.ts";
import { DEFINITION } from "../order.ts";
import type { SetRun } from "../run.ts";
import { seenAs } from "../set-view.ts";
import { isAtWork, isTask, outcomeOf, ttlOf, withoutTtl } from "../tasks.ts";
import type { AppliedObject } from "../types.ts";
import { type DeletePolicy, HOOK_RUN, hasPolicy, markOf } from "./annotations.ts";
import { placeIn } from "./progress.ts";

/** A reason to wait that no watch may show the end of, since the object need not be ours. */
export interface Obstacle {
  obstacle: string;
}

const AT_WORK = "is still running; delete it if it will never end";

export class HookObjects {
  readonly #owner: SetRun;
  readonly #run: SetRun;

  constructor(owner: SetRun) {
    this.#owner = owner;
    this.#run = { ...owner, set: { ...owner.set, id: owner.set.id.replace(/^applyset/, "hooks") } };
  }

  locate(manifest: ObjectManifest): Promise<LocatedManifest | AppliedObject> {
    return locate(this.#run, manifest);
  }

  /** The object of this name, whoever made it. The cache is believed only if it shows this mark. */
  async find({ kind, ref }: Omit<LocatedManifest, "manifest">, mark: string): Promise<KubeObject | undefined> {
    const { view, session, set } = this.#run;
    const cached = await view.member(kind, ref, set);
    if (cached && markOf(cached) === mark) return cached;
    const [live] = await session.read(seenAs(kind), { namespace: ref.namespace, name: ref.name }, true);
    return live;
  }

  /** Makes a hook's object in place of `old`. */
  async make(item: LocatedManifest, mark: string, old: KubeObject | undefined): Promise<KubeObject | Obstacle> {
    const { manifest, kind, ref } = item;
    const owner = this.#owner;
    // Some charts give an object twice, so that their hooks can use it. A member in use is updated and never deleted.
    if (old && own(old.metadata.labels, PART_OF) === owner.set.id && !isTask(ref)) {
      if (owner.manifests.length === 0) return old;
      const { live = old } = await applyMember(owner, item);
      await owner.view.forget(old.metadata);
      return live;
    }
    if (old) {
      checkClaim(old, ref, this.#run.set, owner.options.adopt === true);
      if (isTask(ref) && (await isAtWork(owner.view, old)))
        return { obstacle: `an earlier one of this name ${AT_WORK}` };
      const mustGo = isTask(ref) || this.#goes(manifest, "before-hook-creation");
      if (old.metadata.deletionTimestamp || (mustGo && !(await deleteObject(owner, kind, old)))) {
        return { obstacle: "an earlier one of this name is being deleted" };
      }
    }
    const annotations = { ...manifest.metadata.annotations, [HOOK_RUN]: mark };
    const marked = { ...withoutTtl(manifest), metadata: { ...manifest.metadata, annotations } };
    return (await applyMember(this.#run, { ...item, manifest: marked })).live as KubeObject;
  }

  /** Deletes the object that bears this mark if its policy says so. A Job that stays gets its time to live. */
  async tidy(manifest: ObjectManifest, mark: string, policy: DeletePolicy): Promise<void> {
    const [goes, ttlSecondsAfterFinished] = [this.#goes(manifest, policy), ttlOf(manifest)];
    if (!goes && ttlSecondsAfterFinished === undefined) return;
    const item = await this.locate(manifest);
    if (!("ref" in item)) return;
    const live = await this.find(item, mark);
    if (!live || live.metadata.deletionTimestamp) return;
    // A Job that passed in an earlier try has that try's mark.
    if (placeIn(markOf(live)) !== placeIn(mark)) return;
    if (goes) return void (await deleteObject(this.#run, item.kind, live));
    if (ttlOf(live) !== undefined) return;
    const { namespace, name, uid } = live.metadata;
    const body = { metadata: { uid }, spec: { ttlSecondsAfterFinished } };
    const write = { verb: "merge", kind: metadataOf(item.kind), key: { namespace, name }, body } as const;
    await this.#run.session.write(write).catch(ignoring("NotFound"));
  }

  /**
   * Ends a task that another revision started, unless it is at work. One that cannot start now might do so later. One
   * that has ended goes as its policy says.
   */
  async abandon(ref: ObjectRef, mark: string): Promise<Obstacle | undefined> {
    const kind = await this.#run.view.kind(ref);
    const live = kind && (await this.find({ kind, ref }, mark));
    if (!kind || !live || markOf(live) !== mark) return undefined;
    const outcome = outcomeOf(live);
    if (outcome && !hasPolicy(live, `hook-${outcome}`)) return undefined;
    if (await isAtWork(this.#run.view, live))
      return { obstacle: `it was started for another revision, and ${AT_WORK}` };
    return void (await deleteObject(this.#run, kind, live));
  }

  /** Helm would delete a Namespace or a claim here too, with all that it holds. */
  #goes(hook: ObjectManifest, policy: DeletePolicy): boolean {
    const prune = this.#owner.options.prune === "all" ? "all" : undefined;
    return hasPolicy(hook, policy) && groupKindOf(hook) !== DEFINITION && (isTask(hook) || !isKept(hook, prune));
  }
}
