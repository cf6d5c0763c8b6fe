import type { Installation } from "../../apiserver/unserved.ts";
import { type Resource, resourceName } from "../../kube/kind.ts";
import type { Problem } from "../../protocol/reports.ts";

/** How a watch stands when the API server answers its list with 404. Only `uninstalled` proves any object gone. */
export type UnservedStatus =
  /** The kind's CRD was there and has been deleted, and every object with it. */
  | "uninstalled"
  /** Nothing suggests that objects exist, and nothing proves that none does. */
  | "unserved"
  /** Objects were cached, or the kind is installed in this version. The cache keeps what it had. */
  | "interrupted";

export interface UnservedFacts {
  installation: Installation;
  hasObjects: boolean;
  /** The relay has seen the kind's CRD. Otherwise the kind may be aggregated, and a missing CRD says nothing. */
  hadCrd: boolean;
}

export function unservedStatus({ installation, hasObjects, hadCrd }: UnservedFacts): UnservedStatus {
  if (installation === "uninstalled" && hadCrd) return "uninstalled";
  return hasObjects || installation === "installed" ? "interrupted" : "unserved";
}

export function unservedProblem(resource: Resource, status: UnservedStatus, installation: Installation): Problem {
  const what = `${resourceName(resource)} ${resource.version}`;
  if (status !== "interrupted") {
    const fix = installation === "other-versions" ? "it is installed in other versions only" : "install its CRD";
    return { type: "missing-crd", message: `waiting for the cluster to serve ${what}: ${fix}` };
  }
  const advice =
    installation === "unknown"
      ? `. If its CRD was deleted, let the relay get that CRD, so that it can tell`
      : ", and will run when it is served again";
  return {
    type: "unserved",
    message: `the cluster answers 404 for ${what}, which does not prove that any object was deleted. Their keys are held${advice}`,
  };
}
