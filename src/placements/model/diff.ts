import { excerpt, type FieldChange, fieldChanges } from "../../kube/field-changes.ts";
import {
  groupKindOf,
  identityOf,
  type ObjectManifest,
  type ObjectRef,
  refTo,
} from "../../runtime/apply-set/manifest.ts";
import { type Content, render } from "./render.ts";
import type { LabelledCluster } from "./spec.ts";

export interface ObjectChange extends ObjectRef {
  change: "add" | "change" | "remove";
  /** The first of the fields that change. */
  fields: FieldChange[];
  moreFields: number;
}

const FIELDS_SHOWN = 30;

/** How a cluster's objects differ between two revisions. Throws `RenderError` if `after` does not work for it. */
export function diffFor(
  cluster: LabelledCluster,
  before: Content | undefined,
  after: Content | undefined,
): ObjectChange[] {
  const index = (content: Content | undefined) =>
    new Map(
      (content ? render(content, cluster) : []).map((object) => {
        const ref = refTo(object, content?.namespace);
        return [identityOf(ref), { ref, object }];
      }),
    );
  const next = index(after);
  let last: typeof next;
  try {
    last = index(before);
  } catch {
    // A revision that does not work for this cluster was never applied there.
    last = new Map();
  }
  return [...new Map([...last, ...next])].flatMap(([identity, { ref }]): ObjectChange[] => {
    const [from, to] = [last.get(identity)?.object, next.get(identity)?.object];
    if (!from || !to) return [{ ...ref, change: to ? "add" : "remove", fields: [], moreFields: 0 }];
    const fields = shownChanges(from, to);
    const moreFields = Math.max(0, fields.length - FIELDS_SHOWN);
    return fields.length > 0 ? [{ ...ref, change: "change", fields: fields.slice(0, FIELDS_SHOWN), moreFields }] : [];
  });
}

function shownChanges(from: ObjectManifest, to: ObjectManifest): FieldChange[] {
  // No value of a Secret is shown, since an annotation can hold a copy of its data.
  const shown = (value: unknown) =>
    value !== undefined && groupKindOf(to) === "Secret" ? "(withheld)" : excerpt(value);
  return fieldChanges(from, to).map(({ path, before, after }) => ({
    path,
    before: shown(before),
    after: shown(after),
  }));
}
