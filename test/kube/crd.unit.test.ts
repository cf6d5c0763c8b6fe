import { describe, expect, test } from "vitest";
import * as z from "zod";
import { Pod } from "../../src/kinds.ts";
import { crds } from "../../src/kube/crd.ts";
import { defineKind } from "../../src/kube/kind.ts";

const widget = (options) => defineKind({ group: "example.com", version: "v1", kind: "Widget", ...options });
const schemaOf = (field) =>
  crds([widget({ spec: z.object({ field }) })])[0].spec.versions[0].schema.openAPIV3Schema.properties.spec.properties
    .field;

describe("what a CRD cannot express is an error naming the field", () => {
  const tree = z.object({
    get children() {
      return z.array(tree);
    },
  });
  const endless = () => z.lazy(() => z.array(endless()));
  const keyed = (item) => z.array(item).meta({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["id"] });

  test.each([
    ["", z.date(), "use z.iso.datetime()"],
    ["", z.bigint(), "use schemas.int64()"],
    ["", z.tuple([z.string()]), "use z.array()"],
    ["", z.string().transform(Number), "never rewritten"],
    ["", z.coerce.number(), "never rewritten"],
    ["", z.string().catch("x"), "never rewritten"],
    ["", z.union([z.string(), z.boolean()]), "a union must be"],
    ["", z.union([z.literal("auto"), z.int()]), "a union must be"],
    ["", z.literal(["a", true]), "a union must be"],
    [".a", z.union([z.object({ a: z.string() }), z.object({ a: z.int() })]), "same schema in every option"],
    [".a", z.union([z.object({ a: z.int().default(1) }), z.object({ b: z.int() })]), "its default would also be set"],
    ["", z.object({ a: z.string() }).catchall(z.int()), "typed catchall"],
    ["", z.string().regex(/^(?!x)/), "lookahead"],
    ["", z.string().regex(/(a)\1/), "backreference"],
    ["", z.string().regex(/a{1,1001}/), "a repeat above 1000"],
    ["", z.jwt(), 'no "jwt" format'],
    ["", z.int().min(1).default(0), "its default does not fit"],
    ["", z.number().default(Math.random), "must be a constant"],
    ["", z.string().meta({ "x-kubernetes-validation": [] }), "no keyword x-kubernetes-validation"],
    ["", keyed(z.object({ id: z.string().optional() })), 'list key "id" must be required'],
    ["", keyed(z.object({ name: z.string() })), 'list key "id" is not a field'],
    ["[].*.at", z.array(z.record(z.string(), z.object({ at: z.date() }))), "zod date"],
    [".children[]", tree, "recursive"],
  ])("%$: field%s", (path, field, advice) => {
    expect(() => schemaOf(field)).toThrow(`Widget.spec.field${path} cannot be expressed in a CRD`);
    expect(() => schemaOf(field)).toThrow(advice);
  });

  test("a cycle that builds a new schema at each level", () => {
    expect(() => schemaOf(endless())).toThrow("it is recursive");
  });
});

test("refinements and opaque unions are left to the Worker", () => {
  const opaque = { "x-kubernetes-preserve-unknown-fields": true };
  expect(schemaOf(z.string().refine((text) => text !== "x"))).toEqual({ type: "string" });
  expect(schemaOf(z.union([z.string(), z.boolean()]).meta(opaque))).toEqual(opaque);
});

test("metadata is kept wherever it stands in a chain, and the outermost wins", () => {
  const field = z.string().meta({ format: "uuid", description: "inner", id: "zod's" }).max(36).optional();
  expect(schemaOf(field.describe("outer"))).toEqual({
    type: "string",
    format: "uuid",
    maxLength: 36,
    description: "outer",
  });
});

test("a kind given twice makes one version, and each kind its own CRD", () => {
  const one = widget({});
  const made = crds([one, widget({ kind: "Gadget" }), one]);
  expect(made.map(({ metadata, spec }) => [metadata.name, spec.versions.length])).toEqual([
    ["widgets.example.com", 1],
    ["gadgets.example.com", 1],
  ]);
});

test.each([
  ["only a kind made by defineKind", [Pod]],
  ["needs a dot", [widget({ group: "example" })]],
  ["version v1 is defined twice", [widget({}), widget({})]],
  ["on exactly one of its versions", [widget({}), widget({ version: "v2" })]],
  ["disagree on scope", [widget({}), widget({ version: "v2", scope: "Cluster" })]],
  [
    "disagree on crd.shortNames",
    [widget({ crd: { storage: true, shortNames: ["w"] } }), widget({ version: "v2", crd: { shortNames: ["x"] } })],
  ],
])("kinds that make no CRD are refused: %s", (message, kinds) => {
  expect(() => crds(kinds)).toThrow(message);
});
