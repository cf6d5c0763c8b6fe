// When an apply removes the last item of a map or a list, the API server turns that map or list into null, even if the
// apply names it as `{}` or `[]`. The schema of a custom resource then refuses the object, however often it is sent.
import { type FieldSet, isRecord, own } from "../../kube/object.ts";
import { identifies } from "./drift.ts";

export interface Emptied {
  /** Where it is, as the fields and list positions of the stored object, and as steps of `managedFields`. */
  path: (string | number)[];
  steps: string[];
  value: object;
}

/** The maps and lists that `wanted` has empty, and in which its manager owns items of `live`. */
export function emptiedBy(wanted: unknown, live: unknown, owned: FieldSet | undefined): Emptied[] {
  const steps = Object.keys(owned ?? {}).filter((step) => step !== ".");
  if (typeof wanted !== "object" || wanted === null || !live || steps.length === 0) return [];
  if (Object.keys(wanted).length === 0) return [{ path: [], steps: [], value: wanted }];

  const below = (step: string, at: string | number, wantedPart: unknown, livePart: unknown): Emptied[] =>
    emptiedBy(wantedPart, livePart, owned?.[step]).map((found) => ({
      path: [at, ...found.path],
      steps: [step, ...found.steps],
      value: found.value,
    }));
  if (isRecord(wanted) && isRecord(live)) {
    return Object.entries(wanted).flatMap(([field, value]) => below(`f:${field}`, field, value, own(live, field)));
  }
  if (!Array.isArray(wanted) || !Array.isArray(live)) return [];
  return steps
    .filter((step) => step.startsWith("k:"))
    .flatMap((step) => {
      const isItem = (item: unknown): boolean => identifies(JSON.parse(step.slice(2)), item);
      const position = live.findIndex(isItem);
      return below(step, position, wanted.find(isItem), live[position]);
    });
}
