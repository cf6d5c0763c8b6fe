import { deepEqual, isApiError, type KubeObject } from "../../../index.ts";
import type { Priority } from "./adapter.ts";
import { hasLabel, labelOf, nanoseconds, parseId } from "./labels.ts";
import type { Rank } from "./order.ts";
import type { Pass } from "./pass.ts";

/** A target as a pass sees it. It follows the pass's own writes, so a later step sees what an earlier one did. */
export class Member implements Rank {
  readonly #pass: Pass;
  #gone = false;
  target: KubeObject;

  readonly name: string;
  readonly id: number | undefined;
  readonly ready: boolean;
  readonly readySince: number | undefined;
  readonly created: number | undefined;
  /** Whether it was in update or in a replace-update when the pass began. */
  readonly wasUpdating: boolean;
  /** Whether it had the label that asks for its exclusion when the pass began. */
  readonly labelledToExclude: boolean;

  // Sync fills these in.
  priority: Priority = { priorityClass: 0, deletionCost: 0 };
  decorations: { applied: string; wanted: string; changed: boolean } | undefined;
  excludePending = false;

  constructor(pass: Pass, target: KubeObject) {
    const { ready, since } = pass.adapter.readiness(target);
    this.#pass = pass;
    this.target = target;
    this.name = target.metadata.name;
    this.id = parseId(labelOf(target, pass.labels.instanceId));
    this.ready = ready;
    this.readySince = Date.parse(since ?? "") || undefined;
    this.created = Date.parse(target.metadata.creationTimestamp) || undefined;
    this.wasUpdating = this.inUpdate || this.inReplaceUpdate;
    this.labelledToExclude = hasLabel(target, pass.labels.toExclude);
  }

  get revision(): string | undefined {
    return labelOf(this.target, this.#pass.labels.revision);
  }
  get terminating(): boolean {
    return this.#gone || this.target.metadata.deletionTimestamp !== undefined;
  }
  get available(): boolean {
    return !this.terminating && this.#pass.adapter.isAvailable(this.target);
  }
  get marked(): boolean {
    return hasLabel(this.target, this.#pass.labels.toDelete);
  }
  get namedToDelete(): boolean {
    return this.#pass.spec.toDelete.includes(this.name);
  }
  get toReplace(): boolean {
    return hasLabel(this.target, this.#pass.labels.toReplace);
  }
  /** On a replacement. */
  get originName(): string | undefined {
    return labelOf(this.target, this.#pass.labels.originName);
  }
  /** On an origin. */
  get replacementId(): number | undefined {
    return parseId(labelOf(this.target, this.#pass.labels.replacementId));
  }
  get hasPairLabel(): boolean {
    return this.originName !== undefined || hasLabel(this.target, this.#pass.labels.replacementId);
  }
  get inScaleIn(): boolean {
    return this.#pass.scaleIn.isIn(this.target);
  }
  get inUpdate(): boolean {
    return this.#pass.update.isIn(this.target);
  }
  get inReplaceUpdate(): boolean {
    return this.toReplace && hasLabel(this.target, this.#pass.labels.replacedByUpdate);
  }

  /** One conflict-checked write, if `change` changes anything. After a conflict it is given the newer target. */
  async edit(change: (target: KubeObject) => void): Promise<boolean> {
    if (this.#gone) return false;
    let changed = false;
    const edited = await this.#pass.client.edit(this.target, (target) => {
      const before = structuredClone(target);
      change(target);
      changed = !deepEqual(before, target);
    });
    if (edited) this.target = edited;
    else this.#gone = true;
    return changed && !this.#gone;
  }

  /** Sets labels, or removes those given as `null`, whatever else has changed. Gives whether that took a write. */
  async label(labels: Record<string, string | null>): Promise<boolean> {
    const { client, adapter } = this.#pass;
    const done = Object.entries(labels).every(([name, value]) => (labelOf(this.target, name) ?? null) === value);
    if (done || this.#gone) return false;
    try {
      this.target = await client.patch(adapter.target, this.target, { metadata: { labels } });
    } catch (error) {
      if (!isApiError(error, "NotFound")) throw error;
      this.#gone = true;
    }
    return !this.#gone;
  }

  /** Asks the remover to delete the target. */
  async mark(): Promise<boolean> {
    return !this.marked && this.label({ [this.#pass.labels.toDelete]: nanoseconds() });
  }

  async delete(): Promise<void> {
    await this.#pass.client.delete(this.#pass.adapter.target, this.target);
    this.#gone = true;
  }
}
