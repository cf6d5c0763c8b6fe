import { describe, expect, test } from "vitest";
import { goForm, goJson } from "../../../src/controllers/xset/collaset/go-form.ts";
import { claimMeaning, revisionData, sameRevision } from "../../../src/controllers/xset/collaset/meaning.ts";
import { canonicalJson, hashOf } from "../../../src/controllers/xset/engine/hash.ts";
import { Template } from "../../../src/controllers/xset/engine/template.ts";
import { formatQuantity } from "../../../src/internal.ts";

const claim = (storage, spec = {}, rest = {}) => ({
  metadata: { name: "data" },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage } }, storageClassName: "standard", ...spec },
  ...rest,
});
const releasedHash = (template) => hashOf(canonicalJson(template));

// The expected texts are what Go's encoding/json gave for these inputs, with k8s.io/api 0.22.6.
describe("the Go form", () => {
  test.each([
    ["1024Mi", "1Gi"],
    ["0.5", "500m"],
    ["1.5Gi", "1536Mi"],
    ["0.5Ki", "512"],
    ["1000M", "1G"],
    ["1.500", "1.500"],
    ["+1", "+1"],
    ["1e3", "1e3"],
    ["10e2", "1e3"],
    ["15e-1", "1500e-3"],
    ["0Gi", "0"],
    ["1073741824", "1073741824"],
    ["0.1n", "1n"],
    ["-2048Ki", "-2Mi"],
    ["1.0001Ki", "1024102400u"],
  ])("the quantity %s is written %s", (given, written) => {
    expect(formatQuantity(given)).toBe(written);
  });

  test("a Pod template keeps empty pointers, loses other empty fields and gains required ones", () => {
    const template = {
      metadata: { labels: {}, annotations: { a: "" } },
      spec: {
        hostNetwork: false,
        priority: 0,
        securityContext: { runAsUser: 0 },
        nodeSelector: {},
        volumes: [
          { name: "a", emptyDir: { medium: "", sizeLimit: "0.5Gi" } },
          { name: "b", projected: {} },
        ],
        affinity: {
          podAffinity: {
            preferredDuringSchedulingIgnoredDuringExecution: [{ podAffinityTerm: { labelSelector: {} } }],
          },
        },
        containers: [
          {
            name: "a",
            tty: false,
            env: [{ name: "A", value: "", valueFrom: { resourceFieldRef: { resource: "limits.cpu" } } }],
            startupProbe: { tcpSocket: {}, periodSeconds: 0 },
          },
        ],
      },
    };
    expect(canonicalJson(goForm("PodTemplateSpec", template))).toBe(
      '{"metadata":{"annotations":{"a":""},"creationTimestamp":null},"spec":{"affinity":{"podAffinity":{"pr' +
        'eferredDuringSchedulingIgnoredDuringExecution":[{"podAffinityTerm":{"labelSelector":{},"topologyKey"' +
        ':""},"weight":0}]}},"containers":[{"env":[{"name":"A","valueFrom":{"resourceFieldRef":{"divisor":"0"' +
        ',"resource":"limits.cpu"}}}],"name":"a","resources":{},"startupProbe":{"tcpSocket":{"port":0}}}],"pr' +
        'iority":0,"securityContext":{"runAsUser":0},"volumes":[{"emptyDir":{"sizeLimit":"512Mi"},"name":"a"}' +
        ',{"name":"b","projected":{"sources":null}}]}}',
    );
  });

  test("a claim's fields are in the order of Go's structs", () => {
    const template = {
      kind: "PersistentVolumeClaim",
      apiVersion: "v1",
      metadata: { labels: { "9": "<", "10": "" }, name: "data" },
      spec: {
        dataSource: { name: "s", kind: "K" },
        storageClassName: "",
        volumeName: "",
        resources: { requests: { storage: 1000 } },
      },
    };
    expect(goJson("PersistentVolumeClaim", goForm("PersistentVolumeClaim", template))).toBe(
      '{"kind":"PersistentVolumeClaim","apiVersion":"v1","metadata":{"name":"data","creationTimestamp":null' +
        ',"labels":{"10":"","9":"\\u003c"}},"spec":{"resources":{"requests":{"storage":"1k"}},"storageClassNam' +
        'e":"","dataSource":{"apiGroup":null,"kind":"K","name":"s"}},"status":{}}',
    );
    expect(claimMeaning.hash(claim("1024Mi"))).toBe("c5b44b58");
  });

  test("newer fields, and values of the wrong type, are kept for the API server to judge", () => {
    const spec = { hostUsers: false, containers: "main", overhead: { cpu: "much" }, affinity: 1 };
    expect(goForm("PodSpec", spec)).toEqual(spec);
  });
});

describe("revisions", () => {
  const data = (spec) => revisionData({ spec: { template: { spec: { containers: [{ name: "a" }], ...spec } } } });

  test.each([
    [{ overhead: { memory: "1Gi" } }, { overhead: { memory: 1073741824 } }, true],
    [{}, { hostNetwork: false, tolerations: [], nodeName: null }, true],
    [{}, { automountServiceAccountToken: false }, false],
    [{}, { hostUsers: false }, false],
    [{ nodeSelector: { size: "1Gi" } }, { nodeSelector: { size: "1024Mi" } }, false],
  ])("%j and %j mean the same: %s", (a, b, same) => {
    expect(sameRevision(data(a), data(b))).toBe(same);
  });

  test.each([[undefined], [{}], [{ spec: { template: 1, volumeClaimTemplates: [null, { spec: null }] } }]])(
    "an adopted revision that holds %j is simply another one",
    (foreign) => expect(sameRevision(foreign, data({}))).toBe(false),
  );
});

describe("judging a claim by its hash", () => {
  const first = claim("1024Mi");

  test.each([
    ["another unit", claim("1Gi"), "current"],
    ["bytes", claim(1073741824), "current"],
    ["a stated default", claim("1Gi", { volumeMode: "Filesystem" }), "current"],
    [
      "a kind and a status",
      claim("1Gi", {}, { kind: "PersistentVolumeClaim", status: { phase: "Pending" } }),
      "current",
    ],
    ["a field that upstream would strip", claim("1Gi", { volumeAttributesClassName: "fast" }), "current"],
    ["a larger size", claim("2Gi"), "editable"],
    ["a smaller size", claim("1G"), "editable"],
    ["a label", claim("1Gi", {}, { metadata: { name: "data", labels: { backup: "daily" } } }), "editable"],
    ["the class left out", claim("1Gi", { storageClassName: undefined }), "editable"],
    ["another class", claim("1Gi", { storageClassName: "fast" }), "outdated"],
    ["other modes", claim("1Gi", { accessModes: ["ReadWriteMany"] }), "outdated"],
    ["a raw device", claim("1Gi", { volumeMode: "Block" }), "outdated"],
    ["a snapshot to start from", claim("1Gi", { dataSource: { kind: "VolumeSnapshot", name: "a" } }), "outdated"],
    ["no class", claim("1Gi", { storageClassName: "" }), "outdated"],
  ])("after an edit to %s", (_, edited, verdict) => {
    const template = new Template(edited, [first], claimMeaning);
    expect([claimMeaning.hash(first), releasedHash(first)].map((hash) => template.judge(first, () => hash))).toEqual([
      verdict,
      verdict,
    ]);
  });

  test("a template that comes to state the class that the claim was given by default keeps the claim", () => {
    const unstated = claim("1Gi", { storageClassName: undefined });
    expect(new Template(first, [unstated], claimMeaning).judge(first, () => claimMeaning.hash(unstated))).toBe(
      "editable",
    );
  });

  test("a claim is asked to grow and to change its attributes in separate writes, and never to shrink", () => {
    const outcomes = (template) =>
      claimMeaning.inPlace.requests(first, template).map((request) => {
        const copy = structuredClone(first);
        request.edit(copy);
        return copy;
      });
    const fast = { volumeAttributesClassName: "fast" };
    expect(outcomes(claim("2Gi", fast))).toEqual([claim("2Gi"), claim("1024Mi", fast)]);
    expect([outcomes(claim("1Gi")), outcomes(claim("1Mi"))]).toEqual([[], []]);
  });

  test("a hash that no revision explains is not proof of a change", () => {
    const template = new Template(claim("2Gi"), [], claimMeaning);
    expect([template.judge(first, () => releasedHash(first)), template.judge(first, () => undefined)]).toEqual([
      "unknown",
      "unknown",
    ]);
  });

  test("of an ID's retained claims, the one whose spelling was last in force is attached", () => {
    const [a, b, other] = [claim("1Gi"), first, claim("1Gi", { storageClassName: "fast" })];
    const choose = (history) =>
      new Template(a, history, claimMeaning).choose([other, a, b], (made) => releasedHash(made));
    expect(choose([a, b, other])).toBe(b);
    expect(choose([other, b, a])).toBe(a);
  });

  test("a newer field that the claim does not have is named", () => {
    const template = claim("1Gi", { volumeAttributesClassName: "fast" });
    expect(claimMeaning.lacking(first, template)).toEqual(["spec.volumeAttributesClassName"]);
    expect(claimMeaning.lacking(template, template)).toEqual([]);
  });

  test("an adapter that knows no meanings hashes the text, and replaces on any other hash", () => {
    const template = new Template(first, [], undefined);
    expect(template.hash).toBe(releasedHash(first));
    expect([template.judge(first, () => template.hash), template.judge(first, () => "other")]).toEqual([
      "current",
      "outdated",
    ]);
  });
});
