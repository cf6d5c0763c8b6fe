// Some fields must go although the applying manager does not own them. Rewriting `managedFields` gives them to that
// manager, and the apply that follows then removes them, in the same write as the rest of its change.
import { isSecret, type Kind } from "../../kube/kind.ts";
import type { FieldSet, KubeObject, ManagedFieldsEntry } from "../../kube/object.ts";
import { appliedFields, entriesOf, fieldSetOf, mergeFieldSets, withoutPath } from "./field-sets.ts";
import { leftoversOf } from "./leftovers.ts";

/** One apply, apart from the object that it meets. */
export interface ApplyIntent {
  kind: Kind;
  body: object;
  manager: string;
  /** Earlier managers, whose fields become this one's. */
  formerManagers: readonly string[];
  subresource?: string | undefined;
}

/** The `managedFields` that `live` needs before the apply, or `undefined` if those that it has will do. */
export function planTakeOver(intent: ApplyIntent, live: KubeObject): ManagedFieldsEntry[] | undefined {
  const { kind, body, manager, formerManagers, subresource } = intent;
  const entries = entriesOf(live, subresource);
  const current = entries.filter((entry) => entry.manager === manager && entry.operation === "Apply");
  const former = entries.filter((entry) => !current.includes(entry) && formerManagers.includes(entry.manager ?? ""));
  let owned = former.reduce<FieldSet>(
    (all, entry) => mergeFieldSets(all, entry.fieldsV1 ?? {}),
    appliedFields(live, manager, subresource),
  );
  const leftovers = subresource ? [] : leftoversOf(kind, body, live, owned);
  // The first release applied `stringData` as it was given, and so owns its keys there, but not where they are stored.
  const stringData = isSecret(kind) ? owned["f:stringData"] : undefined;
  if (former.length === 0 && leftovers.length === 0 && !stringData) return undefined;

  if (stringData) owned = mergeFieldSets(withoutPath(owned, ["f:stringData"]), { "f:data": stringData });
  const fieldsV1 = leftovers.map(fieldSetOf).reduce(mergeFieldSets, owned);
  const others = (live.metadata.managedFields ?? [])
    .filter((entry) => !current.includes(entry) && !former.includes(entry))
    // A field stays as long as anybody owns it, and whoever created the object owns its defaults.
    .map((entry) => ({ ...entry, fieldsV1: leftovers.reduce(withoutPath, entry.fieldsV1 ?? {}) }));
  const { apiVersion } = kind;
  return [...others, { manager, operation: "Apply", apiVersion, subresource, fieldsType: "FieldsV1", fieldsV1 }];
}
