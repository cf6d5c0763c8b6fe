// The dashboard's script imports this file, so it holds no schema.
import { virtualKind } from "../../kube/virtual.ts";
import { SET_LIMITS } from "../../protocol/apply-set.ts";

const MIB = 1024 * 1024;

/** Sizes count the characters of compact JSON. */
export const PLACEMENT_LIMITS = {
  /** A placement's objects and patches together. */
  size: 8 * MIB,
  /** One object. etcd stores none that is larger. */
  objectSize: 1.5 * MIB,
  objects: SET_LIMITS.objects,
  waves: 50,
  patches: 200,
  /** Those that a placement names, and those that it depends on in all. */
  dependencies: 20,
  dependenciesInAll: 200,
  /** Revisions that are kept, beside those that a cluster still has. */
  history: 10,
  /** What a person says of a revision, or of undoing one. */
  note: 500,
  /** The statuses that one cluster reports to a placement's owner. */
  statusSize: 16 * 1024,
  /** Placements that people, or the controllers of one cluster, may have at a time. */
  perSource: 2000,
} as const;

/** The source of placements that come from a person or from the Worker's own handlers. Any other is a cluster's id. */
export const ADMIN_SOURCE = "admin";

/** The built-in controller that applies placements. The capital keeps it apart from every name that a user can choose. */
export const PLACEMENT_CONTROLLER = "Placement";

/** Has one object for each assignment in the cluster's hub. */
export const ASSIGNMENTS = /* @__PURE__ */ virtualKind("Placement", "placements");

export { CLUSTER_OBJECT } from "../../kube/virtual.ts";

/** The source is part of the key, so that a relay can judge consent from the key alone. */
export function assignmentName(placement: string, source: string): string {
  return source === ADMIN_SOURCE ? placement : `${placement}@${source}`;
}

export function parseAssignmentName(name: string): { placement: string; source: string } {
  const [placement = "", source = ADMIN_SOURCE] = name.split("@");
  return { placement, source };
}

/** The name of the apply set that holds a placement's objects. A placement's own name has no dot. */
export function setNameOf(assignment: string): string {
  return `placement.${assignment.replace("@", ".")}`;
}
