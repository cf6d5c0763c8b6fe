import type { VirtualObjects } from "../../relay/cache/virtual-objects.ts";
import type { AssignmentNews, AssignmentSpec } from "../protocol/assignments.ts";
import { ASSIGNMENTS } from "../protocol/names.ts";
import { type Consent, recordNamespaceOf, recordSearchOf, refusalOf } from "./consent.ts";

/** Keeps one virtual object for each of the hub's assignments. */
export function noteAssignments(objects: VirtualObjects, consent: Consent, news: AssignmentNews): void {
  const { complete, set, unset = [] } = news;
  const listed = new Set(set.map(({ name }) => name));
  const dropped = complete ? objects.names(ASSIGNMENTS).filter((name) => !listed.has(name)) : unset;
  for (const name of dropped) objects.delete(ASSIGNMENTS, name);
  for (const { name, ...assignment } of set) {
    const spec: AssignmentSpec = {
      ...assignment,
      recordNamespace: recordNamespaceOf(consent),
      recordSearch: recordSearchOf(consent),
      refusal: refusalOf(consent, name),
    };
    objects.set(ASSIGNMENTS, name, assignment.stamp, spec);
  }
}
