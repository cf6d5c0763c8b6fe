/** Common mistakes: the options of a controller for Greeting, and what the compiler must say. */
export const MISTAKES = {
  "a misspelt field": [
    "reconcile(greeting) { greeting.spec.nmae; }",
    /Property 'nmae' does not exist on type '\{ name/,
  ],
  "a status that may be absent": [
    "reconcile(greeting) { greeting.status.message; }",
    /'greeting.status' is possibly 'undefined'/,
  ],
  "a get that may find nothing": [
    'async reconcile(_, { client }) { const map = await client.get(ConfigMap, "a"); map.data; }',
    /'map' is possibly 'undefined'/,
  ],
  "a forgotten await": [
    'reconcile(_, { client }) { client.get(ConfigMap, "a").data; }',
    /Property 'data' does not exist on type 'Promise</,
  ],
  "a wrong value in an apply": [
    'async reconcile(_, { client }) { await client.apply(ConfigMap, { metadata: { name: "a" }, data: { a: 1 } }); }',
    /Type 'number' is not assignable to type 'string'/,
  ],
  "a misspelt field in an apply": [
    'async reconcile(_, { client }) { await client.apply(ConfigMap, { metadata: { name: "a" }, dta: {} }); }',
    /'dta' does not exist in type/,
  ],
  "an apply with no name": [
    "async reconcile(_, { client }) { await client.apply(ConfigMap, { metadata: {} }); }",
    /Property 'name' is missing/,
  ],
  "a misspelt status field": [
    'async reconcile(greeting, { client }) { await client.applyStatus(greeting, { mesage: "" }); }',
    /Did you mean to write 'message'/,
  ],
  "a misspelt option": ["reconcile() {}, concurency: 2", /Did you mean to write 'concurrency'/],
  "a result in controller-runtime's shape": [
    "reconcile: () => ({ requeueAfter: 5 })",
    /return nothing, or a result such as requeueAfter/,
  ],
  "returning what a write gives": [
    "async reconcile(greeting, { client }) { return client.applyStatus(greeting, {}); }",
    /write `await` before a call, not `return`/,
  ],
  "returning what a delete gives": [
    'finalizer: "a.test/b", reconcile() {}, finalize: (_, { client }) => client.delete(ConfigMap, "a")',
    /write `await` before a call, not `return`/,
  ],
  "a setting that is not declared": [
    "settings: z.object({ size: z.int() }), reconcile(_, { settings }) { settings.colour; }",
    /Property 'colour' does not exist on type '\{ size: number; \}'/,
  ],
  "a metric without its label": [
    'metrics: { made: counter({ name: "a", help: "", labels: ["reason"] }) }, reconcile(_, { metrics }) { metrics.made.add(1, {}); }',
    /Property 'reason' is missing/,
  ],
  "a Secret's data in a mapping": [
    "watches: [watch(Secret, { map: (secret) => ({ name: secret.data }) })], reconcile() {}",
    /Property 'data' does not exist on type/,
  ],
  "a store with no schema": ["reconcile: (_, { store }) => store.set(1)", /Argument of type '1' is not assignable/],
};

export function moduleWith(options) {
  return `import { counter, defineController, watch } from "outrigger";
import { ConfigMap, Secret } from "outrigger/kinds";
import * as z from "zod";
import { Greeting } from "./greeting.ts";
defineController({ name: "a", for: Greeting, ${options} });`;
}
