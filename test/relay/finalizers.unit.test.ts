// A former controller's finalizer is forgotten once nothing holds it, so "none" must never be a guess.
import { expect, test } from "vitest";
import { ApiError } from "../../src/kube/errors.ts";
import { heldFinalizers } from "../../src/relay/observe/inspection.ts";

const resource = { group: "example.com", version: "v1", kind: "Widget", plural: "widgets", namespaced: false };
const use = { controller: "widget", finalizer: "example.com/widget", resource };
const CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";

const failure = (code, reason) => new ApiError({ code, reason, message: reason });
const definedIn = (name) => ({ spec: { versions: [{ name }] } });
const discovery = (name, version, resources) => ({
  items: [{ metadata: { name }, versions: [{ version, resources }] }],
});
const inV2 = {
  [CRD]: definedIn("v2"),
  "/apis": discovery("example.com", "v2", [
    { resource: "widgets", scope: "Cluster", responseKind: { kind: "Widget" } },
  ]),
  "/apis/example.com/v2/widgets": { items: [{ metadata: { name: "w", finalizers: [use.finalizer] } }] },
};
const uncounted = { count: 0, problem: expect.stringContaining("cannot list widgets.example.com") };

test.for([
  ["it is uninstalled", { [CRD]: failure(404, "NotFound") }, { count: 0, problem: undefined }],
  ["it is installed", { [CRD]: definedIn("v1") }, uncounted],
  ["its CRD may not be read", { [CRD]: failure(403, "Forbidden") }, uncounted],
  ["its CRD serves no version", { [CRD]: definedIn("v2") }, uncounted],
  ["it has moved to another version", inV2, { count: 1, problem: undefined }],
])("the holders of a finalizer, where the kind is not served and %s", async ([, given, expected]) => {
  const answers = { "/apis": discovery("apps", "v1", []), ...given };
  async function request({ path }) {
    const answer = answers[path] ?? failure(404, "NotServed");
    if (answer instanceof Error) throw answer;
    return { status: 200, text: JSON.stringify(answer) };
  }
  const relay = { api: { request }, limits: {}, controllers: { manifest: { controllers: [] } } };
  const [{ count, problem }] = await heldFinalizers(relay, [use]);
  expect({ count, problem }).toEqual(expected);
});
