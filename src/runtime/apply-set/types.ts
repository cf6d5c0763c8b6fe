import { ApiError } from "../../kube/errors.ts";
import type { HealthVerdict } from "../../kube/health.ts";
import type { KubeObject } from "../../kube/object.ts";
import type { RecordSearch } from "../../protocol/apply-set.ts";
import type { IgnoreRule } from "./fields/ignore.ts";
import type { ObjectRef } from "./manifest.ts";

export interface ApplySetOptions {
  /** The namespace of the objects that need one and name none. Default: that of the object being reconciled. */
  namespace?: string | undefined;
  /** Where the set's record is kept. Default: `namespace`. */
  recordNamespace?: string | undefined;
  /** Take over objects that exist already and belong to no other set, instead of failing with `NotOwned`. */
  adopt?: boolean | undefined;
  /**
   * What is deleted once it is no longer wanted: `all`, `none`, or by default all but Namespaces, CRDs, claims and
   * volumes. An object is kept if either this says so, or the policy that it was last applied with. The annotation
   * `outrigger.dev/prune` decides for one object, except under `none`.
   */
  prune?: "all" | "none" | undefined;
  /** Fields that are sent when an object is created, and then left to others. */
  ignore?: readonly IgnoreRule[] | undefined;
  /** Judges objects in place of the usual rules, wherever it gives a verdict. */
  health?: ((object: KubeObject) => HealthVerdict | undefined) | undefined;
  /** @internal For placements. */
  order?: SetOrder | undefined;
  /** @internal For placements: where to look if the record is not in `recordNamespace`. */
  recordSearch?: RecordSearch | undefined;
  /** @internal For placements: a member that an earlier run has found applied and healthy is not read, and has no `live`. */
  settling?: Settling | undefined;
}

/** @internal What a placement adds to its apply set. */
export interface SetOrder {
  /**
   * Called with the note on the set's record, if there is one, before anything is written or deleted. It throws to leave
   * the cluster untouched. It is called again if the record proves to have changed.
   */
  admit(note: string | undefined): void;
  /** Stored on the record before any object is changed. It goes with the record, once the set is empty. */
  note: string;
  /** The revision being applied. It is noted on each object that exists already when it joins the set. */
  revision?: number | undefined;
  /** A dropped object that joined with one of these revisions is let go, and not deleted. */
  undone: readonly number[];
  /** So is one that joined with a revision between the two ends of one of these. */
  undoneSpans?: readonly { after: number; before: number }[] | undefined;
  /**
   * Objects that the newest policy keeps although the live object may not say so, as `identityOf` names them. One that
   * is cluster-scoped may be named with a namespace.
   */
  keep: readonly string[];
  /** The writes are dry, so no hook runs. */
  rehearsal?: boolean | undefined;
  /** A hook or Job that has failed is tried again once this has risen. */
  attempt?: number | undefined;
  /** Whether an object's container was last seen to crash. Its Pods are then looked at even if it seems healthy. */
  hasCrashed?(object: ObjectRef): boolean;
  /** Without this, objects that are marked as hooks are applied like any other, and no delete hook runs. */
  hooks?: HookTerms | undefined;
}

/** @internal */
export interface Settling {
  /** Data that changes whenever the option `health` would judge otherwise. */
  judgedBy: unknown;
  needsLive(object: ObjectRef): boolean;
}

/** @internal */
export interface HookTerms {
  /** Whether test hooks run. */
  tests: boolean;
  /** Whether the order takes back a revision, in a cluster whose record has this note. */
  rollsBack(note: string | undefined): boolean;
  /** Keeps a text until the set is deleted, where nobody in the cluster can change it. */
  keep(text: string): Promise<void>;
  kept(): Promise<string | undefined>;
}

/** One object of a set, or one that is still being removed from it. */
export interface AppliedObject extends ObjectRef, HealthVerdict {
  /** As the cluster has it now. A Secret has only its metadata. */
  live?: KubeObject | undefined;
  /** Why it could not be applied or removed. */
  error?: ApiError | undefined;
  /** Set for a hook that the set waits for, or that has failed: its event, such as `pre-upgrade`. */
  hook?: string | undefined;
  /** With `hook`: the end of the log of its container that failed, while that can be read and redacted. */
  log?: string | undefined;
  /** @internal */
  recheckAfterMs?: number | undefined;
}

/** The set's health is that of its least healthy object, and its message names that object. */
export interface AppliedSet extends HealthVerdict {
  objects: AppliedObject[];
  /** Set if the health can change with no change to an object. Apply the set again after this long. */
  recheckAfterMs?: number | undefined;
}

/** Some objects of a set could not be applied or removed. It has the reason of the first, and the rest were applied. */
export class ApplySetError extends ApiError {
  readonly set: AppliedSet;

  constructor(set: AppliedSet, first: ApiError, message: string) {
    super({ code: first.code, reason: first.reason, retryAfterMs: first.retryAfterMs, message });
    this.set = set;
  }
}
