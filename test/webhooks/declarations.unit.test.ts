import { build } from "esbuild";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import {
  createOperator,
  defineConversionWebhook,
  defineMutatingWebhook,
  defineValidatingWebhook,
  metadataOf,
} from "../../src/index.ts";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { jsonPatch } from "../../src/runtime/webhooks/json-patch.ts";
import { Parcel, PoolV1, PoolV2 } from "./kinds.ts";

const valid = { name: "check", for: ConfigMap, failurePolicy: "Fail", validate() {}, mutate() {} };

test.each([
  [{ failurePolicy: undefined }, 'set `failurePolicy` to "Fail" or "Ignore"'],
  [{ for: Secret }, "set `allowSecrets: true`"],
  [{ for: metadataOf(Secret) }, "set `allowSecrets: true`"],
  [{ for: undefined }, "`for` must be a kind"],
  [{ name: "A.b" }, "a name is up to 63"],
  [{ operations: [] }, "`operations` must be some of"],
  [{ operations: ["CONNECT"] }, "`operations` must be some of"],
  [{ timeout: "31s" }, "from 1s to 30s"],
  [{ timeout: "1500ms" }, "whole seconds"],
  [{ labels: { "not a key": "x" } }, "not a valid label key"],
  [{ validate: undefined, mutate: undefined }, "must be a function"],
])("an admission webhook with %o is refused", (change, problem) => {
  for (const define of [defineValidatingWebhook, defineMutatingWebhook]) {
    expect(() => define({ ...valid, ...change })).toThrow(problem);
  }
});

test("Secrets can be allowed on purpose", () => {
  expect(defineValidatingWebhook({ ...valid, for: Secret, allowSecrets: true }).name).toBe("check");
});

test("names are unique", () => {
  const webhooks = [defineValidatingWebhook(valid), defineMutatingWebhook(valid)];
  expect(() => createOperator({ controllers: [], webhooks })).toThrow('two webhooks are named "check"');
});

const spoke = (kind) => ({ kind, toHub: () => ({}), fromHub: () => ({}) });

test.each([
  [{ hub: ConfigMap, spokes: [] }, "made by defineKind"],
  [{ hub: PoolV2, spokes: [] }, "must list its other versions"],
  [{ hub: PoolV2, spokes: [spoke(Parcel)] }, "must be a version of Pool"],
  [{ hub: PoolV2, spokes: [spoke(PoolV2)] }, "v2 is given twice"],
  [{ hub: PoolV2, spokes: [{ kind: PoolV1 }] }, "v1 needs toHub and fromHub"],
])("bad conversion %# is refused", (options, problem) => {
  expect(() => defineConversionWebhook(options)).toThrow(problem);
});

/** RFC 6902, strictly: an operation on what is not there fails. */
function patched(document, patch) {
  const root = { "": structuredClone(document) };
  for (const { op, path, value } of patch) {
    const steps = path.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const last = steps.pop();
    const parent = steps.reduce((node, step) => node[step], root);
    if (op !== "add") expect(Object.hasOwn(parent, last)).toBe(true);
    if (Array.isArray(parent)) parent.splice(Number(last), op === "add" ? 0 : 1, ...(op === "remove" ? [] : [value]));
    else if (op === "remove") delete parent[last];
    else Object.defineProperty(parent, last, { value, enumerable: true, configurable: true, writable: true });
  }
  return root[""];
}

test("a patch leads from any value to any other, and is empty between equal ones", async () => {
  const key = fc.constantFrom("a", "b", "", "0", "-", "a/b", "~1", "__proto__", "toString");
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 0, "0", false, 2n ** 60n),
      fc.array(tie("json"), { maxLength: 4 }),
      fc.array(fc.tuple(key, tie("json")), { maxLength: 4 }).map(Object.fromEntries),
    ),
  }));
  await fc.assert(
    fc.property(json, json, (before, after) => {
      expect(patched(before, jsonPatch(before, after))).toEqual(after);
      expect(jsonPatch(before, structuredClone(before))).toEqual([]);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("an operator with no webhooks bundles no code to review or register one", async () => {
  async function bundled(entry) {
    const options = { bundle: true, write: false, format: "esm", conditions: ["workerd"], external: ["cloudflare:*"] };
    const { metafile } = await build({ ...options, entryPoints: [entry], metafile: true, keepNames: true });
    const { inputs } = Object.values(metafile.outputs)[0];
    return Object.keys(inputs).filter((path) => path.includes("runtime/webhooks/") && inputs[path].bytesInOutput > 0);
  }
  expect(await bundled("test/fixtures/greeting.ts")).toEqual(["src/runtime/webhooks/webhook.ts"]);
  expect(await bundled("test/webhooks/operator.ts")).toContain("src/runtime/webhooks/json-patch.ts");
});
