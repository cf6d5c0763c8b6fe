import { describe, expect, test } from "vitest";
import * as z from "zod";
import { findCondition, removeCondition, setCondition } from "../../src/kube/conditions.ts";
import { SchemaError } from "../../src/kube/errors.ts";
import { defineKind, metadataOf, pluralOf, resourceName, validate } from "../../src/kube/kind.ts";
import { controllerOf, withOwner } from "../../src/kube/owner.ts";

describe("conditions", () => {
  const then = "2020-01-01T00:00:00Z";
  const ready = Object.freeze({ type: "Ready", status: "False", reason: "Starting", lastTransitionTime: then });
  const stored = Object.freeze([ready, { type: "Other", status: "True", lastTransitionTime: then }]);

  test("a new condition goes last, with a time in whole seconds", () => {
    const lastTransitionTime = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
    const added = { type: "New", status: "True" };
    expect(setCondition(stored, added)).toEqual([...stored, { ...added, lastTransitionTime }]);
    expect(setCondition(undefined, added)).toEqual([{ ...added, lastTransitionTime }]);
  });

  test("the time moves only with the status, or with a field named in movesWith", () => {
    const reworded = { type: "Ready", status: "False", reason: "Waiting" };
    expect(setCondition(stored, reworded)).toEqual([{ ...reworded, lastTransitionTime: then }, stored[1]]);
    expect(setCondition(stored, reworded, { movesWith: ["reason"] })[0].lastTransitionTime > then).toBe(true);
    expect(setCondition(stored, { ...ready, status: "True" })[0].lastTransitionTime > then).toBe(true);
  });

  test("conditions are found and removed by type", () => {
    expect(findCondition(stored, "Ready")).toBe(ready);
    expect(findCondition(undefined, "Ready")).toBeUndefined();
    expect(removeCondition(stored, "Other")).toEqual([ready]);
  });
});

describe("owners", () => {
  const owner = (namespace) => ({ apiVersion: "apps/v1", kind: "Set", metadata: { namespace, name: "o", uid: "1" } });
  const identity = { group: "apps", kind: "Set", name: "o", uid: "1" };

  test("an owner in the same namespace gets one reference, after those of others", () => {
    const other = { apiVersion: "v1", kind: "Pod", name: "p", uid: "2" };
    const metadata = withOwner(withOwner({ namespace: "a", ownerReferences: [other] }, owner("a")), owner("a"));
    expect(metadata.ownerReferences).toEqual([
      other,
      { apiVersion: "apps/v1", kind: "Set", name: "o", uid: "1", controller: true, blockOwnerDeletion: true },
    ]);
    expect(controllerOf({ metadata })).toEqual({ ...identity, namespace: "a" });
    expect(controllerOf({ metadata: { ownerReferences: [other] } })).toBeUndefined();
  });

  test("a cluster-scoped owner gets a reference from any namespace", () => {
    expect(withOwner({ namespace: "a" }, owner(undefined)).ownerReferences).toHaveLength(1);
  });

  test.each(["b", undefined])(
    "a child in namespace %s gets no reference, which would have it collected",
    (namespace) => {
      const metadata = withOwner({ namespace, labels: { kept: "yes" } }, owner("a"));
      expect(metadata.ownerReferences).toBeUndefined();
      expect(metadata.labels.kept).toBe("yes");
      expect(controllerOf({ metadata })).toEqual({ ...identity, namespace: "a" });
      expect(controllerOf({ metadata: { ...metadata, annotations: {} } })).toBeUndefined();
    },
  );
});

describe("kinds", () => {
  const names = { group: "example.com", version: "v1", kind: "Widget" };
  const Widget = defineKind({
    ...names,
    spec: z.object({ name: z.string().trim(), ports: z.array(z.object({ protocol: z.string().default("TCP") })) }),
    status: z.object({ ready: z.boolean() }),
  });
  const object = (fields) => ({ metadata: { namespace: "a", name: "w" }, ...fields });

  test("a kind is namespaced and takes an English plural", () => {
    expect(Widget).toMatchObject({ apiVersion: "example.com/v1", namespaced: true });
    expect(resourceName(Widget)).toBe("widgets.example.com");
    expect(["Policy", "Gateway", "Ingress", "Patch"].map(pluralOf).join()).toBe("policies,gateways,ingresses,patches");
  });

  test.each([{ kind: "widget" }, { version: "example.com/v1" }, { group: "Example.com" }])("%j is refused", (bad) => {
    expect(() => defineKind({ ...names, ...bad })).toThrow(`"${Object.values(bad)[0]}" must`);
  });

  test("validation adds defaults, and neither strips nor rewrites", () => {
    const spec = { name: " w ", unknown: 1, ports: [{ number: 80 }] };
    expect(validate(Widget, object({ spec }))).toEqual(
      object({ spec: { name: " w ", unknown: 1, ports: [{ number: 80, protocol: "TCP" }] } }),
    );
  });

  test("an object that does not fit is named, with its field, unless only metadata is wanted", () => {
    const bad = object({ spec: { name: "w", ports: [{ protocol: 6 }] } });
    expect(() => validate(Widget, bad)).toThrow(SchemaError);
    expect(() => validate(Widget, bad)).toThrow("Widget a/w does not fit its schema: spec.ports.0.protocol");
    expect(validate(metadataOf(Widget), bad)).toBe(bad);
  });
});
