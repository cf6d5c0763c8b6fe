// What Kubernetes lets a claim's owner change, and what takes another claim.
import { deepEqual, parseQuantity } from "../../../index.ts";
import type { PersistentVolumeClaim } from "../../../kinds.ts";
import type { Bare, InPlaceEdits } from "../engine/adapter.ts";
import { fieldsOf, goForm } from "./go-form.ts";

type Claim = Bare<PersistentVolumeClaim>;

export const claimEdits: InPlaceEdits<PersistentVolumeClaim> = {
  possible(claim, from, to) {
    const [actual, before] = [fixedFields(claim), fixedFields(from)];
    // A template may come to state what the cluster had chosen, such as the default class, or stop stating it.
    return Object.entries(fixedFields(to)).every(
      ([name, value]) => value === undefined || deepEqual(value, before[name]) || deepEqual(value, actual[name]),
    );
  },

  follow({ metadata }, { metadata: from }, { metadata: to }) {
    for (const field of ["labels", "annotations"] as const) {
      const others = Object.entries(metadata[field] ?? {}).filter(([name]) => from[field]?.[name] === undefined);
      metadata[field] = { ...Object.fromEntries(others), ...to[field] };
    }
    const others = (metadata.finalizers ?? []).filter((name) => !from.finalizers?.includes(name));
    metadata.finalizers = [...new Set([...others, ...(to.finalizers ?? [])])];
  },

  requests(claim, template) {
    const { resources, volumeAttributesClassName } = template.spec ?? {};
    const storage = resources?.requests?.storage;
    const grow = (copy: Claim) => {
      const requests = copy.spec.resources?.requests;
      // After a conflict, somebody else may have asked for more.
      if (requests && storage && sizeOf(copy) < sizeOf(template)) requests.storage = storage;
    };
    const retune = (copy: Claim) => {
      copy.spec.volumeAttributesClassName = volumeAttributesClassName;
    };
    const needsRetuning =
      volumeAttributesClassName && volumeAttributesClassName !== claim.spec.volumeAttributesClassName;
    return [
      ...(sizeOf(claim) < sizeOf(template) ? [{ edit: grow }] : []),
      ...(needsRetuning ? [{ edit: retune }] : []),
    ];
  },
};

/** The size, and the fields newer than upstream's, where the claim is not as the template asks. */
export function lacking(claim: Claim, template: Claim): string[] {
  const known = fieldsOf("PersistentVolumeClaimSpec").map(({ name }) => name);
  const newer = Object.entries(template.spec ?? {})
    .filter(([name, value]) => value && !known.includes(name) && !deepEqual(value, Reflect.get(claim.spec, name)))
    .map(([name]) => `spec.${name}`);
  return sizeOf(claim) === sizeOf(template) ? newer : ["spec.resources.requests.storage", ...newer];
}

function sizeOf({ spec }: Claim): bigint {
  return parseQuantity(spec?.resources?.requests?.storage) ?? 0n;
}

/** The fields that are fixed when a claim is created. */
function fixedFields(claim: Claim): Record<string, unknown> {
  const options = { amounts: true, dropNewerFields: true };
  const { resources, accessModes, volumeMode, ...rest } = goForm("PersistentVolumeClaimSpec", claim.spec, options);
  return {
    ...rest,
    limits: resources?.limits,
    accessModes: Array.isArray(accessModes) ? accessModes.toSorted() : accessModes,
    volumeMode: volumeMode ?? "Filesystem",
  };
}
