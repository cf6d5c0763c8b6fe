import { stringifyJson } from "../../kube/json.ts";
import { deepEqual, isRecord, own } from "../../kube/object.ts";
import {
  groupKindOf,
  identityOf,
  type ObjectManifest,
  type ObjectRef,
  refTo,
} from "../../runtime/apply-set/manifest.ts";
import { type Content, render } from "./render.ts";
import type { LabelledCluster } from "./spec.ts";

export interface FieldChange {
  path: string;
  /** The start of each value, as JSON. Absent where there is no such field. */
  before?: string | undefined;
  after?: string | undefined;
}

export interface ObjectChange extends ObjectRef {
  change: "add" | "change" | "remove";
  /** The first of the fields that change. */
  fields: FieldChange[];
  moreFields: number;
}

const FIELDS_SHOWN = 30;
const VALUE_LENGTH = 200;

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
    const fields = fieldChanges(from, to);
    const moreFields = Math.max(0, fields.length - FIELDS_SHOWN);
    return fields.length > 0 ? [{ ...ref, change: "change", fields: fields.slice(0, FIELDS_SHOWN), moreFields }] : [];
  });
}

function fieldChanges(from: ObjectManifest, to: ObjectManifest): FieldChange[] {
  // No value of a Secret is shown, since an annotation can hold a copy of its data.
  const withheld = groupKindOf(to) === "Secret";
  const shown = (value: unknown): string | undefined => {
    if (value === undefined) return undefined;
    const text = withheld ? "(withheld)" : stringifyJson(value);
    return text.length > VALUE_LENGTH ? `${text.slice(0, VALUE_LENGTH)}…` : text;
  };
  function compare(before: unknown, after: unknown, path: string): FieldChange[] {
    if (deepEqual(before, after)) return [];
    if (isRecord(before) && isRecord(after)) {
      const keys = Object.keys({ ...before, ...after });
      return keys.flatMap((key) => compare(own(before, key), own(after, key), path ? `${path}.${key}` : key));
    }
    if (Array.isArray(before) && Array.isArray(after)) {
      const length = Math.max(before.length, after.length);
      return Array.from({ length }, (_, i) => compare(before[i], after[i], `${path}[${i}]`)).flat();
    }
    return [{ path, before: shown(before), after: shown(after) }];
  }
  return compare(from, to, "");
}
