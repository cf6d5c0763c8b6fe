import { expect, test } from "vitest";
import { isSamePod } from "../../../src/controllers/redkey/same-pod.ts";

const limits = (memory) => ({ containers: [{ resources: { limits: { memory } } }] });
const volume = (defaultMode) => ({ volumes: [{ secret: { secretName: "s", defaultMode } }] });

test.for([
  ["a server default", volume(undefined), volume(420), true],
  ["a respelt quantity", limits("1024Mi"), limits("1Gi"), true],
  ["an empty list or map", { tolerations: [], nodeSelector: {} }, { securityContext: {} }, true],
  ["a value that is no longer wanted", volume(undefined), volume(256), false],
  ["another quantity", limits("1G"), limits("1Gi"), false],
  ["a list item that is no longer wanted", {}, { tolerations: [{ key: "a" }] }, false],
  ["an empty selector", { labelSelector: {} }, {}, false],
  ["a label that is named like a default", { nodeSelector: {} }, { nodeSelector: { serviceAccount: "a" } }, false],
])("%s", ([, wanted, stored, same]) => {
  expect(isSamePod(wanted, stored)).toBe(same);
});
