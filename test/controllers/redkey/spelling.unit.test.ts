import { expect, test } from "vitest";
import { spelt } from "../../../src/controllers/redkey/spelling.ts";

const BASE = { auth: {}, pdb: { pdbSizeAvailable: 0, pdbSizeUnavailable: 0 } };
const limits = (cpu, memory = "1Gi") => ({ resources: { limits: { cpu, memory } } });
const pod = (spec) => ({ override: { statefulSet: { spec: { template: { spec } } } } });
const podOf = ({ override }) => override.statefulSet.spec.template.spec;

test("a first config has Go's quantities, structs and omissions", () => {
  const given = pod({
    containers: [{ name: "a", env: [] }],
    volumes: [{ name: "b", emptyDir: { sizeLimit: "0.5Gi" } }],
  });
  const spec = {
    containers: [{ name: "a", resources: {} }],
    volumes: [{ name: "b", emptyDir: { sizeLimit: "512Mi" } }],
  };
  expect(spelt({ ...given, ...limits(0.5, "1024Mi"), image: "", pdb: { enabled: false } }, [])).toEqual({
    ...BASE,
    ...limits("500m"),
    override: { statefulSet: { metadata: {}, spec: { template: { metadata: {}, spec } } } },
  });
});

test.each([
  [limits("0.5"), limits("500m", 1073741824)],
  [{}, { labels: {}, resources: { limits: {} }, override: { service: {} }, robinConfig: { metrics: {} } }],
  [{ labels: {}, resources: {} }, {}],
  [{ redisConfig: "maxmemory 1mb\n" }, { redisConfig: "maxmemory 1mb" }],
  [
    pod({ containers: [{ name: "a", ...limits("0.5") }] }),
    pod({ containers: [{ name: "a", tty: false, ...limits("500m") }] }),
  ],
  [
    pod({ containers: [{ name: "a", ports: [{ containerPort: 1 }] }] }),
    pod({ containers: [{ name: "a", ports: [{ containerPort: 1, protocol: "TCP" }] }] }),
  ],
])("%j keeps its spelling when it is given as %j", (before, now) => {
  expect(spelt({ sequence: 2, ...now }, [{ sequence: 1, ...before }])).toEqual({ sequence: 2, ...before });
});

test.each([
  [{ labels: { size: "1Gi" } }, { labels: { size: "1024Mi" } }],
  [{}, { labels: { protocol: "TCP" } }],
  [{}, { labels: { blank: "" } }],
  [limits("1"), {}],
  [{}, { robinConfig: { profiling: { enabled: false } } }],
])("%j is changed to %j", (before, now) => {
  expect(spelt(now, [{ ...BASE, ...before }])).toEqual({ ...BASE, ...now });
});

test("an empty selector is not an absent one", () => {
  const spread = (more) => ({
    topologySpreadConstraints: [{ maxSkew: 1, topologyKey: "a", whenUnsatisfiable: "b", ...more }],
  });
  expect(podOf(spelt(pod(spread({ labelSelector: {} })), [pod(spread({}))]))).toEqual(spread({ labelSelector: {} }));
});

test("beside a change, the rest keeps its spelling, also in an item that has moved", () => {
  const kept = { name: "a", ...limits("0.5") };
  const now = pod({ containers: [{ name: "new" }, { name: "a", ...limits("500m", "2048Mi") }] });
  expect(podOf(spelt(now, [pod({ containers: [kept] })])).containers).toEqual([
    { name: "new", resources: {} },
    { name: "a", ...limits("0.5", "2Gi") },
  ]);
});

test("a change that is taken back before Robin gets to it restores the applied spelling", () => {
  expect(spelt(limits("500m"), [limits("0.5"), limits("1")])).toEqual(limits("0.5"));
});
