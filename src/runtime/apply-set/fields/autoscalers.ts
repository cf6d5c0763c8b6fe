import { resource } from "../../../kube/kind.ts";
import { own } from "../../../kube/object.ts";
import { groupOf } from "../../../kube/owner.ts";
import { groupKindOf, type KindName, type ObjectRef, refTo } from "../manifest.ts";
import { PART_OF } from "../membership.ts";
import { ifReadable } from "../results.ts";
import type { SetRun } from "../run.ts";

const HPA = resource("autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true);
const SCALED_OBJECT = resource("keda.sh", "v1alpha1", "ScaledObject", "scaledobjects", true);
const KINDS = [HPA, SCALED_OBJECT];

interface Autoscaler extends KindName {
  spec?: { minReplicas?: number; scaleTargetRef?: Partial<ObjectRef> };
}

/** Whether an autoscaler governs a workload that has this many replicas. */
export function scales({ kind, spec }: Autoscaler, workload: ObjectRef, replicas: unknown): boolean {
  const target = spec?.scaleTargetRef;
  // An HPA does nothing to a workload at zero, which would stay there. KEDA starts it again.
  if (kind === HPA.kind && replicas === 0 && spec?.minReplicas !== 0) return false;
  return (
    target?.name === workload.name &&
    (target.kind ?? "Deployment") === workload.kind &&
    groupOf(target.apiVersion || workload.apiVersion) === groupOf(workload.apiVersion)
  );
}

/** Gives `undefined` if the set has no autoscaler for the workload, and the relay may not look for others. */
export async function isAutoscaled(run: SetRun, workload: ObjectRef, replicas: unknown): Promise<boolean | undefined> {
  const isGoverning = (autoscaler: Autoscaler): boolean => scales(autoscaler, workload, replicas);
  const inSet = run.manifests.filter(
    (manifest) =>
      KINDS.some((kind) => groupKindOf(kind) === groupKindOf(manifest)) &&
      refTo(manifest, run.options.namespace).namespace === workload.namespace,
  );
  if (inSet.some(isGoverning)) return true;
  if (!workload.namespace) return false;
  const [hpas, scaledObjects] = await othersIn(run, workload.namespace);
  return scaledObjects?.some(isGoverning) || hpas?.some(isGoverning);
}

type Lists = Promise<(Autoscaler[] | undefined)[]>;
const asked = new WeakMap<SetRun["view"], Map<string, Lists>>();

/** By kind, the autoscalers that are not the set's. One that the set has dropped is about to go, and does not count. */
function othersIn({ view, set }: SetRun, namespace: string): Lists {
  const known = asked.get(view) ?? new Map<string, Lists>();
  const list = (kind: (typeof KINDS)[number]) =>
    view.glance(kind, { namespace }, (all) => all.filter(({ metadata }) => own(metadata.labels, PART_OF) !== set.id));
  const lists = known.get(namespace) ?? Promise.all(KINDS.map((kind) => ifReadable(list(kind))));
  asked.set(view, known.set(namespace, lists));
  return lists;
}
