import { pointerTo } from "../../kube/json-patch.ts";
import { isRecord } from "../../kube/object.ts";

export type PatchOperation = { op: "add" | "replace"; path: string; value: unknown } | { op: "remove"; path: string };

/**
 * The RFC 6902 patch from one parsed JSON value to another. What is equal in both is never mentioned.
 *
 * `createPatch` of `rfc6902` compares every item of one list with every item of the other, by recursion. Anybody who may
 * create an object could stall the webhook with a long list, so this compares by position.
 */
export function jsonPatch(before: unknown, after: unknown, path = ""): PatchOperation[] {
  if (Array.isArray(before) && Array.isArray(after)) {
    const changed = after.flatMap((value, i): PatchOperation[] =>
      i < before.length ? jsonPatch(before[i], value, `${path}/${i}`) : [{ op: "add", path: `${path}/${i}`, value }],
    );
    // Each removal moves the next surplus item to the same index.
    const removed = before.slice(after.length).map(() => ({ op: "remove" as const, path: `${path}/${after.length}` }));
    return [...changed, ...removed];
  }
  if (isRecord(before) && isRecord(after)) {
    return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key): PatchOperation[] => {
      const at = path + pointerTo([key]);
      if (!Object.hasOwn(after, key)) return [{ op: "remove", path: at }];
      if (!Object.hasOwn(before, key)) return [{ op: "add", path: at, value: after[key] }];
      return jsonPatch(before[key], after[key], at);
    });
  }
  return before === after ? [] : [{ op: "replace", path, value: after }];
}
