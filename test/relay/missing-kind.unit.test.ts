import { expect, onTestFinished, test } from "vitest";
import { ApiError } from "../../src/kube/errors.ts";
import { resource } from "../../src/kube/kind.ts";
import { createCache } from "../../src/relay/cache/cache.ts";
import { virtualClock } from "../support/virtual-clock.ts";

const LIST = "/apis/example.com/v1/things";

test("a missing kind costs one request for each look, and is explained anew twice a minute", async () => {
  const clock = virtualClock();
  const items = [{ metadata: { name: "apps" }, versions: [] }];
  const asked = [];
  async function request({ path }) {
    asked.push(path);
    if (path === "/apis") return { status: 200, text: JSON.stringify({ items }) };
    throw new ApiError({ code: 404, reason: path.includes("definitions") ? "NotFound" : "NotServed", message: "no" });
  }
  const cache = createCache({ api: { request }, clock, log() {}, timing: {} });
  const selection = { resource: resource("example.com", "v1", "Thing", "things", true), managers: [] };
  const watch = cache.acquire(selection, { onChange() {}, onProgress() {} });
  onTestFinished(watch.release);
  await clock.run(1000);
  expect(watch.problem.message).toContain("install its CRD");

  asked.length = 0;
  await clock.run(25_000);
  expect(new Set(asked)).toEqual(new Set([LIST]));

  const resources = [{ resource: "thingies", scope: "Namespaced", responseKind: { kind: "Thing" } }];
  items.push({ metadata: { name: "example.com" }, versions: [{ version: "v1", resources }] });
  await clock.run(10_000);
  expect(watch.problem.message).toContain("the plural of Thing is thingies");
});
