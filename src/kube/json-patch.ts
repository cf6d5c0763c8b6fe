import { isRecord, type ObjectMeta, type OwnerReference } from "./object.ts";

/** The JSON Pointer for a path of field names and list positions. */
export function pointerTo(path: readonly (string | number)[]): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

/** An operation that makes its JSON Patch fail with `Conflict` unless the stored object is at this version. */
export function requireVersion(resourceVersion: string): object {
  return { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion };
}

/** The owner references that a JSON Patch adds to an object. */
export function referencesAddedBy(patch: readonly unknown[]): OwnerReference[] {
  return patch.filter(isRecord).flatMap(({ op, path, value }) => {
    if ((op !== "add" && op !== "replace") || typeof value !== "object" || value === null) return [];
    if (/^\/metadata\/ownerReferences(\/[^/]+)?$/.test(String(path))) return [value].flat() as OwnerReference[];
    const metadata = path === "/metadata" ? value : path === "" && "metadata" in value ? value.metadata : undefined;
    return (metadata as Partial<ObjectMeta> | undefined)?.ownerReferences ?? [];
  });
}
