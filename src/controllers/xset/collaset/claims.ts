import { PersistentVolumeClaim, type Pod } from "../../../kinds.ts";
import type { SubResourceAdapter } from "../engine/adapter.ts";
import type { CollaSet } from "./kind.ts";
import { claimMeaning, completeClaims } from "./meaning.ts";

const retention = (set: CollaSet) => set.spec?.scaleStrategy?.persistentVolumeClaimRetentionPolicy;

export const claims: SubResourceAdapter<CollaSet, Pod, PersistentVolumeClaim> = {
  kind: PersistentVolumeClaim,
  templates: (set) => completeClaims(set.spec?.volumeClaimTemplates),
  meaning: claimMeaning,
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
    const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
    const uses = containers.flatMap(({ volumeMounts = [], volumeDevices = [] }) => [...volumeMounts, ...volumeDevices]);
    const mounted = new Set(uses.map(({ name }) => name));
    return (spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim: claim }) =>
      claim ? { template: name, name: claim.claimName, inUse: mounted.has(name) } : [],
    );
  },
};
