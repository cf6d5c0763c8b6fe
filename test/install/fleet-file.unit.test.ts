import { expect, test } from "vitest";
import { pendingOf } from "../../src/cli/install/await-relay.ts";
import { parseFleet, patchFor } from "../../src/cli/install/fleet-file.ts";

const parse = (text, encoding = "utf8") => parseFleet("fleet.yaml", Buffer.from(text, encoding));
const FILE = "clusters:\n  - id: a\n    location: weur\n    labels: { env: prod }\n";

test("a fleet file means the same however it was saved", () => {
  const clean = [{ id: "a", location: "weur", labels: { env: "prod" } }];
  expect(parse(FILE)).toEqual(clean);
  expect(parse(`\uFEFF---\n${FILE}---\n`.replaceAll("\n", "\r\n"), "utf16le")).toEqual(clean);
  expect(parse(JSON.stringify({ clusters: clean }))).toEqual(clean);
});

test.for([
  ["# nothing\n", "fleet.yaml is empty"],
  ["- id: a", "expected a list under `clusters`"],
  ["clusters: [{ id: a, lables: {} }]", /clusters\[0\]: .*"lables"/],
  ["clusters: [{ id: a, labels: { gpu: yes } }]", /clusters\[0\].labels.gpu: .*in quotes/],
  ["clusters: [{ id: a }, { id: a }]", "lists a twice"],
  ["clusters: [{ id: A }]", "lower-case"],
])("%j is refused", ([text, message]) => {
  expect(() => parse(text)).toThrow(message);
});

test("the patch removes what the file lacks, and is absent when nothing differs", () => {
  const current = { labels: { env: "dev", old: "x" }, settings: { a: { n: 1, list: [1] }, b: { n: 2 } } };
  expect(patchFor(current, { id: "a", ...structuredClone(current) })).toBeUndefined();
  expect(patchFor(current, { id: "a", labels: { env: "prod" }, settings: { a: { n: 0, list: [1] } } })).toEqual({
    labels: { env: "prod", old: null },
    settings: { a: { n: 0 }, b: { n: null } },
  });
});

test("join waits until a new relay has connected and no old Pod is left, and says what holds it up", () => {
  const waiting = { reason: "ImagePullBackOff", message: "no such image" };
  const rollout = {
    cluster: { connection: "connected", relays: [{ instance: "old" }] },
    deployment: { status: { replicas: 2, updatedReplicas: 2 } },
    pods: [{ metadata: { name: "p" }, status: { containerStatuses: [{ ready: false, state: { waiting } }] } }],
    outdated: [],
  };
  expect(pendingOf(rollout)).toBeUndefined();
  expect(pendingOf({ ...rollout, outdated: ["old"] })).toBe("p: ImagePullBackOff (no such image)");
  expect(pendingOf({ ...rollout, deployment: { status: { replicas: 3, updatedReplicas: 1 } } })).toMatch("ImagePull");
  expect(pendingOf({ ...rollout, cluster: { connection: "new", relays: [] }, pods: [] })).toBe("there is no Pod yet");
});
