import { type CrdManifest, crds } from "../../kube/crd.ts";
import type { Kind } from "../../kube/kind.ts";
import { MANAGED } from "./installed.ts";
import { type TargetCluster, unlessMissing } from "./target.ts";

const MANAGED_BY = "app.kubernetes.io/managed-by";

export interface CrdPlan {
  install: CrdManifest[];
  /** Why each of the others is left alone. */
  notes: string[];
}

/**
 * A kind in an operator's source may describe only part of another project's kind. A CRD made from it would drop the
 * other fields from every object, so a definition that `join` did not install is never replaced.
 */
export async function planCrds(kinds: readonly Kind[], target: TargetCluster | undefined): Promise<CrdPlan> {
  const plan: CrdPlan = { install: [], notes: [] };
  for (const crd of crds(kinds)) {
    const { name, labels } = crd.metadata;
    const existing = await target?.get(crd);
    if (existing && existing.metadata.labels?.[MANAGED_BY] !== MANAGED[MANAGED_BY]) {
      plan.notes.push(`kept the CRD ${name}; to have join upgrade it, label it ${MANAGED_BY}=${MANAGED[MANAGED_BY]}`);
    } else if (!existing && target && (await isAggregated(target, crd))) {
      plan.notes.push(`no CRD for ${name}, since an API server of its own serves that group`);
    } else {
      plan.install.push({ ...crd, metadata: { ...crd.metadata, labels: { ...labels, ...MANAGED } } });
    }
  }
  return plan;
}

async function isAggregated({ api }: TargetCluster, { spec }: CrdManifest): Promise<boolean> {
  for (const version of spec.versions) {
    const path = `/apis/apiregistration.k8s.io/v1/apiservices/${version.name}.${spec.group}`;
    const answer = await api.request({ path }).catch(unlessMissing);
    if (answer && JSON.parse(answer.text).spec.service) return true;
  }
  return false;
}
