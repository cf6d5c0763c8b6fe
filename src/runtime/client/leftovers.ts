// An apply removes only the fields that its manager owns. The API server fills in some fields of built-in kinds by
// itself, and nobody owns those. The ones named here outlive the field that they were derived from, and then either
// make the new object invalid or bring the old value back.
import { type Resource, resourceName } from "../../kube/kind.ts";
import { type FieldSet, isRecord, own } from "../../kube/object.ts";
import { hasPath } from "./field-sets.ts";

const TEMPLATE = ["spec", "template", "spec"];

/** By resource: where its pod spec is, and the field of `spec` that says how its pods are replaced. */
const WORKLOADS: Readonly<Record<string, { podSpec: string[]; strategy?: string }>> = {
  "deployments.apps": { podSpec: TEMPLATE, strategy: "strategy" },
  "statefulsets.apps": { podSpec: TEMPLATE, strategy: "updateStrategy" },
  "daemonsets.apps": { podSpec: TEMPLATE, strategy: "updateStrategy" },
  "replicasets.apps": { podSpec: TEMPLATE },
  "cronjobs.batch": { podSpec: ["spec", "jobTemplate", ...TEMPLATE] },
  replicationcontrollers: { podSpec: TEMPLATE },
  podtemplates: { podSpec: ["template", "spec"] },
};

export function podSpecPath(resource: Resource): readonly string[] | undefined {
  return own(WORKLOADS, resourceName(resource))?.podSpec;
}

/** The fields of `live` that must go for it to become `wanted`, each as a path of `managedFields` steps. */
export function leftoversOf(resource: Resource, wanted: object, live: object, owned: FieldSet): string[][] {
  const { podSpec, strategy } = own(WORKLOADS, resourceName(resource)) ?? {};
  if (!podSpec) return [];
  const leftovers: string[][] = [];
  const stepsTo = (...path: string[]): string[] => path.map((field) => `f:${field}`);

  // `rollingUpdate` is filled in for the default type, and is forbidden beside `Recreate` and `OnDelete`.
  if (strategy) {
    const { type, rollingUpdate } = recordAt(wanted, ["spec", strategy]);
    if (type && type !== "RollingUpdate" && !rollingUpdate && recordAt(live, ["spec", strategy]).rollingUpdate) {
      leftovers.push(stepsTo("spec", strategy, "rollingUpdate"));
    }
  }

  // `serviceAccount` is an old name for `serviceAccountName`. Each is filled in from the other.
  const [wantedPod, livePod] = [recordAt(wanted, podSpec), recordAt(live, podSpec)];
  const names = ["serviceAccount", "serviceAccountName"];
  const paths = names.map((name) => stepsTo(...podSpec, name));
  if (livePod.serviceAccount && !names.some((name) => wantedPod[name]) && paths.some((path) => hasPath(owned, path))) {
    leftovers.push(...paths);
  }

  // A volume with no source is given `emptyDir`, and may have only one source.
  for (const { name, emptyDir, ...source } of volumesOf(wantedPod)) {
    const wasEmptyDir = volumesOf(livePod).some((volume) => volume.name === name && volume.emptyDir);
    if (wasEmptyDir && !emptyDir && Object.keys(source).length > 0) {
      leftovers.push([...stepsTo(...podSpec, "volumes"), `k:${JSON.stringify({ name })}`, "f:emptyDir"]);
    }
  }
  return leftovers;
}

function recordAt(object: object, path: readonly string[]): Record<string, unknown> {
  const value = path.reduce<unknown>((parent, field) => (isRecord(parent) ? parent[field] : undefined), object);
  return isRecord(value) ? value : {};
}

function volumesOf({ volumes }: Record<string, unknown>): Record<string, unknown>[] {
  return Array.isArray(volumes) ? volumes.filter(isRecord) : [];
}
