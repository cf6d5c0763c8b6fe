import { ApiError } from "../../kube/errors.ts";
import type { HealthVerdict } from "../../kube/health.ts";
import type { KubeObject } from "../../kube/object.ts";
import type { ObjectRef } from "./manifest.ts";

export interface ApplySetOptions {
  /** The namespace of the objects that need one and name none. Default: that of the object being reconciled. */
  namespace?: string | undefined;
  /** Where the set's record is kept. Default: `namespace`. */
  recordNamespace?: string | undefined;
  /** Take over objects that exist already and belong to no other set, instead of failing with `NotOwned`. */
  adopt?: boolean | undefined;
  /**
   * What is deleted once it is no longer wanted: `all`, `none`, or by default all but Namespaces, CRDs and claims. It
   * is noted on each object as it is applied, and the annotation `outrigger.dev/prune` on an object overrides it.
   */
  prune?: "all" | "none" | undefined;
}

/** One object of a set, or one that is still being removed from it. */
export interface AppliedObject extends ObjectRef, HealthVerdict {
  /** As the cluster has it now. A Secret has only its metadata. */
  live?: KubeObject | undefined;
  /** Why it could not be applied or removed. */
  error?: ApiError | undefined;
}

/** The set's health is that of its least healthy object, and its message names that object. */
export interface AppliedSet extends HealthVerdict {
  objects: AppliedObject[];
}

/** Some objects of a set could not be applied or removed. It has the reason of the first, and the rest were applied. */
export class ApplySetError extends ApiError {
  readonly set: AppliedSet;

  constructor(set: AppliedSet, first: ApiError, message: string) {
    super({ code: first.code, reason: first.reason, retryAfterMs: first.retryAfterMs, message });
    this.set = set;
  }
}
