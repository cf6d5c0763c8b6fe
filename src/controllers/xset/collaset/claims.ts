import { PersistentVolumeClaim, type Pod } from "../../../kinds.ts";
import type { SubResourceAdapter } from "../engine/adapter.ts";
import type { CollaSet } from "./kind.ts";

const retention = (set: CollaSet) => set.spec?.scaleStrategy?.persistentVolumeClaimRetentionPolicy;

export const claims: SubResourceAdapter<CollaSet, Pod, PersistentVolumeClaim> = {
  kind: PersistentVolumeClaim,
  templates: (set) => (set.spec?.volumeClaimTemplates ?? []).map((claim) => ({ metadata: {}, spec: {}, ...claim })),
  retainWhenScaled: (set) => retention(set)?.whenScaled === "Retain",
  retainWhenDeleted: (set) => retention(set)?.whenDeleted === "Retain",
  recreateOnUpdate: () => false,

  attach({ spec }, attachments) {
    if (!spec || attachments.length === 0) return;
    spec.volumes = [
      ...(spec.volumes ?? []).filter(({ name }) => !attachments.some(({ template }) => template === name)),
      ...attachments.map(({ template, name }) => ({ name: template, persistentVolumeClaim: { claimName: name } })),
    ];
  },

  attachments({ spec }) {
    const mounted = new Set(spec?.containers.flatMap(({ volumeMounts = [] }) => volumeMounts.map(({ name }) => name)));
    return (spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim: claim }) =>
      claim ? { template: name, name: claim.claimName, inUse: mounted.has(name) } : [],
    );
  },
};
