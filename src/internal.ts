// What the shipped controllers need beside the public API, to spell things as programs in Go do. It is not exported.
export { parseJson } from "./kube/json.ts";
export { applyMergePatch } from "./kube/merge-patch.ts";
export { formatQuantity } from "./kube/quantity.ts";
