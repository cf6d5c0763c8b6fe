import { readFileSync } from "node:fs";
import { build } from "esbuild";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { generateApiTypes } from "../../scripts/generate-api-types.ts";
import * as builtIn from "../../src/kinds.ts";
import { crds } from "../../src/kube/crd.ts";
import { parseDuration } from "../../src/kube/duration.ts";
import { defineKind, validate } from "../../src/kube/kind.ts";
import { parseQuantity } from "../../src/kube/quantity.ts";
import { schemas } from "../../src/kube/schemas.ts";
import { formatSelector, isQualifiedName, matchesSelector, requirementsOf } from "../../src/kube/selector.ts";
import { startControlPlane } from "../../src/testing/control-plane.ts";
import { eventually } from "../support/eventually.ts";
import * as any from "./arbitraries.ts";
import { httpClient } from "./http.ts";

let plane: Awaited<ReturnType<typeof startControlPlane>>;
let api: ReturnType<typeof httpClient>;

beforeAll(async () => {
  plane = await startControlPlane({ controllerManager: false });
  api = httpClient(plane);
});
afterAll(async () => {
  await api?.close();
  await plane?.stop();
});

const forAll = (...args) => fc.assert(fc.asyncProperty(...args), { seed: any.seed, numRuns: 200 });
const kindOf = (kind, options) => defineKind({ group: "example.com", version: "v1", kind, ...options });

describe("built-in kinds", () => {
  test("each has the plural and the scope that discovery gives", async () => {
    for (const [name, { group, apiVersion, kind, plural, namespaced }] of Object.entries(builtIn)) {
      const { body } = await api.call("GET", `/${group ? "apis" : "api"}/${apiVersion}`);
      expect(kind).toBe(name);
      expect(body.resources).toContainEqual(expect.objectContaining({ name: plural, kind, namespaced }));
    }
  });

  test("their types are up to date", () => {
    expect(
      readFileSync("src/kube/api-types.ts", "utf8") === generateApiTypes(),
      "run scripts/generate-api-types.ts",
    ).toBe(true);
  });

  test("a bundle holds only those it imports", async () => {
    const stdin = { contents: 'export { Pod } from "./src/kinds.ts";', resolveDir: "." };
    const [{ text }] = (await build({ stdin, bundle: true, format: "esm", write: false })).outputFiles;
    expect(Object.values(builtIn).filter(({ plural }) => text.includes(`"${plural}"`))).toEqual([builtIn.Pod]);
  });
});

describe("generated CRDs", () => {
  const volume = z.discriminatedUnion("type", [
    z.object({ type: z.literal("disk"), size: z.int() }),
    z.object({ type: z.literal("share"), host: z.string() }),
  ]);
  /** A schema, values that fit it, and values that do not. */
  const FIELDS = {
    text: [z.string().min(2).max(3), ["ab", "😀😀😀"], ["a", "abcd", 1]],
    pattern: [z.string().regex(/^a\/[[\u00e9]\p{Script=Greek}.$/isu), ["A/éλ\n", "a/[λ."], ["a/eλ.", "a/él."]],
    patterns: [z.string().startsWith("a.").endsWith("z"), ["a.z"], ["abz", "a.y"]],
    template: [z.templateLiteral([z.int(), "%"]), ["10%"], ["ten%"]],
    email: [z.email(), ["a@example.com"], ["a"]],
    time: [z.iso.datetime({ offset: true }), ["2024-02-29T10:00:00+01:00"], ["2024-02-29"]],
    cidr: [z.cidrv4(), ["10.0.0.0/8"], ["10.0.0.0"]],
    bytes: [z.base64(), ["aGk="], ["a"]],
    count: [z.int().positive().max(10).multipleOf(2), [2, 10], [0, 3, 12, 2.5]],
    ratio: [z.number().gte(0).lt(1), [0, 0.5], [1, -0.1]],
    small: [z.int32(), [2 ** 31 - 1], [2 ** 31]],
    unsigned: [z.uint32(), [2 ** 32 - 1], [-1, 2 ** 32]],
    large: [schemas.int64(), [1, 2n ** 63n - 1n], ["1", 0.5]],
    port: [schemas.intOrString(), [80, "http"], [true, 0.5]],
    surge: [z.union([z.int().min(0), z.string().regex(/%$/)]), [0, "5%"], [-1, "5"]],
    size: [schemas.quantity(), [2, "1.5Gi"], ["2GB"]],
    timeout: [schemas.duration(), ["1h30m", "5µs"], ["1d"]],
    color: [z.enum(["red", "on"]), ["on"], ["blue"]],
    level: [z.union([z.literal(1), z.literal(2)]), [2], [3]],
    mixed: [z.literal([0, "auto"]), [0, "auto"], [1, "on"]],
    maybe: [z.enum(["a"]).nullable(), ["a", null], ["b"]],
    list: [z.array(z.boolean()).min(1).max(2), [[true]], [[], [true, true, true], ["true"]]],
    map: [z.record(z.string(), z.int()), [{ a: 1 }], [{ a: "1" }]],
    keyed: [z.record(z.enum(["a", "b"]), z.int()), [{ a: 1, b: 2 }], [{ a: 1 }]],
    bag: [z.record(z.string(), z.unknown()), [{ a: { b: [1] } }], [1]],
    anything: [z.unknown(), [1, { a: { b: 1 } }, ["x"]], []],
    loose: [z.looseObject({ a: z.int() }), [{ a: 1, b: { c: 2 } }], [{ b: 1 }]],
    embedded: [schemas.embedded(), [{ spec: { containers: [] } }], ["text"]],
    selector: [schemas.labelSelector(), [{ matchLabels: { a: "b" } }], [{ matchExpressions: [{}] }]],
    volume: [volume, [{ type: "share", host: "h" }], [{ type: "disk", host: "h" }, { type: "tape" }]],
  };
  const Sample = kindOf("Sample", {
    spec: z.object(Object.fromEntries(Object.entries(FIELDS).map(([name, [schema]]) => [name, schema.optional()]))),
  });
  const spec = z
    .object({
      replicas: z.int32().default(1).describe("How many to run."),
      color: z.string().optional(),
      limits: z.object({ most: z.int().default(5) }).prefault({}),
    })
    .meta({ "x-kubernetes-validations": [{ rule: "self.replicas <= self.limits.most", message: "too many" }] });
  const Fleet = kindOf("Fleet", {
    scope: "Cluster",
    spec,
    status: z.object({ replicas: z.int32().optional(), conditions: schemas.conditions().optional() }),
    crd: {
      storage: true,
      shortNames: ["fl"],
      selectableFields: [".spec.color"],
      printerColumns: [{ name: "Wanted", type: "integer", jsonPath: ".spec.replicas" }],
      scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.replicas" },
      rules: [{ rule: "self.metadata.name != 'reserved'", message: "that name is reserved" }],
    },
  });
  const OldFleet = kindOf("Fleet", { version: "v1beta1", scope: "Cluster", spec, crd: { deprecated: "use v1" } });

  beforeAll(() => Promise.all(crds([Sample, OldFleet, Fleet]).map(api.install)));

  test.each(Object.keys(FIELDS))("the API server and the Worker agree on %s", async (name) => {
    const [schema, good, bad] = FIELDS[name];
    for (const value of good) {
      const { body } = await api.dryRun(Sample, { spec: { [name]: value } });
      expect(body.spec, body.message).toEqual({ [name]: value });
      expect(validate(Sample, body).spec).toEqual({ [name]: value });
    }
    for (const value of bad) {
      const { code } = await api.dryRun(Sample, { spec: { [name]: value } });
      expect({ value, code, fits: schema.safeParse(value).success }).toEqual({ value, code: 422, fits: false });
    }
  });

  test("defaults are filled in, undeclared fields pruned, and a spec is required", async () => {
    expect((await api.dryRun(Fleet, { spec: { stray: 1 } })).body.spec).toEqual({ replicas: 1, limits: { most: 5 } });
    expect((await api.dryRun(Fleet, {})).body.message).toContain("spec: Required value");
  });

  test("CEL rules hold on a field and on the whole object", async () => {
    expect((await api.dryRun(Fleet, { spec: { replicas: 6 } })).body.message).toContain("too many");
    expect((await api.dryRun(Fleet, { metadata: { name: "reserved" }, spec: {} })).body.message).toContain(
      "is reserved",
    );
  });

  test("status, list keys, scale, columns, field selectors and short names work", async () => {
    const { body } = await api.create(Fleet, { metadata: { name: "one" }, spec: { color: "red" } });
    const setStatus = (status) => api.call("PUT", `${api.pathOf(Fleet)}/one/status`, { ...body, status });
    const ready = {
      type: "Ready",
      status: "True",
      reason: "Up",
      message: "",
      lastTransitionTime: "2024-01-01T00:00:00Z",
    };
    expect((await setStatus({ conditions: [ready, ready] })).body.message).toContain("Duplicate value");
    expect((await setStatus({ conditions: [ready] })).body.status.conditions).toEqual([ready]);
    await plane.kubectl("scale", "fleets", "one", "--replicas=3");
    expect(await plane.kubectl("get", "fl", "--field-selector=spec.color=red")).toMatch(/^NAME +WANTED\none +3\n$/);
  });

  test("descriptions reach kubectl explain", async () => {
    await eventually(() => plane.kubectl("explain", "fleets.spec.replicas")).toContain("How many to run.");
  });

  test("every version is served, and the marked one is stored", async () => {
    const { code, headers } = await api.create(OldFleet, { spec: {} });
    expect({ code, warning: headers.warning }).toEqual({ code: 201, warning: '299 - "use v1"' });
    const crd = await api.call("GET", `${api.pathOf(builtIn.CustomResourceDefinition)}/fleets.example.com`);
    expect(crd.body.status.storedVersions).toEqual(["v1"]);
  });
});

describe("parsers agree with the API server", () => {
  // CEL calls the API server's own parsers, so a rule can compare their answer with ours.
  const claim = (rule) =>
    z
      .object({ text: z.string().max(99), ours: z.string().max(99).optional() })
      .meta({ "x-kubernetes-validations": [{ rule }] })
      .optional();
  const Claim = kindOf("Claim", {
    fields: {
      quantity: claim(
        "has(self.ours) ? quantity(self.text).compareTo(quantity(self.ours)) == 0 : !isQuantity(self.text)",
      ),
      duration: claim(
        "!has(self.ours) || duration(self.text) - duration(self.ours) < duration('5us') && duration(self.ours) - duration(self.text) < duration('5us')",
      ),
      parses: claim("duration(self.text) == duration(self.text)"),
    },
  });
  const holds = async (fields) => (await api.dryRun(Claim, fields)).code === 201;

  beforeAll(() => api.install(crds([Claim])[0]));

  test("on quantities", async () => {
    await forAll(fc.oneof(any.quantity, any.quantityLike), (text) => {
      // The API server reads a bare sign, point or suffix as zero. That is a slip, so we refuse it.
      fc.pre(/^[+-]?\.?\d/.test(text));
      const ours = parseQuantity(text);
      return holds({ quantity: { text, ours: ours === undefined ? undefined : `${ours}n` } });
    });
  });

  test("on durations", async () => {
    await forAll(fc.oneof(any.duration, any.durationLike), async (text) => {
      if (!schemas.duration().safeParse(text).success) return !(await holds({ parses: { text } }));
      return holds({ duration: { text, ours: `${parseDuration(text).toFixed(6)}ms` } });
    });
  });

  test("on what a selector selects", async () => {
    const { ConfigMap, Namespace } = builtIn;
    const namespace = "selectors";
    await api.create(Namespace, { metadata: { name: namespace } });
    const objects = any.allLabels.map((labels, i) => ({ metadata: { namespace, name: `m${100 + i}`, labels } }));
    await Promise.all(objects.map((object) => api.create(ConfigMap, object)));
    const names = (items) => items.map(({ metadata }) => metadata.name);
    await forAll(any.selector, async (selector) => {
      const query = new URLSearchParams({ labelSelector: formatSelector(requirementsOf(selector)) });
      const { body } = await api.call("GET", `${api.pathOf(ConfigMap, namespace)}?${query}`);
      expect(body.items, body.message).toBeDefined();
      expect(names(body.items)).toEqual(
        names(objects.filter(({ metadata }) => matchesSelector(selector, metadata.labels))),
      );
    });
  });

  test("on which label keys are valid", async () => {
    const key = fc.oneof(
      any.labelKeyLike,
      fc.tuple(any.labelKeyLike, fc.constant("/a")).map((parts) => parts.join("")),
    );
    await fc.assert(
      fc.asyncProperty(key, async (name) => {
        const { code } = await api.dryRun(builtIn.ConfigMap, { metadata: { name: "m", labels: { [name]: "" } } });
        return isQualifiedName(name) === (code === 201);
      }),
      {
        seed: any.seed,
        numRuns: 200,
        examples: [["a..b/c"], ["a.-b/c"], [`${"a".repeat(253)}/c`], [`${"a".repeat(254)}/c`]],
      },
    );
  });
});
