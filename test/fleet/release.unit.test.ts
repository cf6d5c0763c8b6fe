import { expect, onTestFinished, test, vi } from "vitest";
import { release } from "../../src/cli/release/release.ts";
import { ApiError } from "../../src/index.ts";

/** Releases one ConfigMap on an API server that goes on calling a webhook for the first `refusals` patches. */
async function releaseDespite(refusals, { freshness = "Current", ...options } = {}) {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const metadata = { namespace: "n", name: "a", uid: "u", resourceVersion: "1", finalizers: ["example.com/ours"] };
  const list = (...items) => ({ metadata: { resourceVersion: "1" }, items });
  const resources = [
    { resource: "configmaps", responseKind: { kind: "ConfigMap" }, scope: "Namespaced", verbs: ["list", "patch"] },
  ];
  const group = (name, version) => ({ items: [{ metadata: { name }, versions: [{ version: "v1", ...version }] }] });
  let patches = 0;
  function answer({ method, path }) {
    if (method === "PATCH" && ++patches <= refusals)
      throw new ApiError({ code: 500, reason: "InternalError", message: "failed calling webhook" });
    if (path === "/apis") return group("example.com", { freshness });
    if (path === "/api") return group(undefined, { resources });
    if (path.endsWith("webhookconfigurations")) return list({ metadata: { name: "ours", uid: "w" }, webhooks: [{}] });
    return path.endsWith("/configmaps") ? list({ metadata }) : { metadata };
  }
  const api = { request: async (request) => ({ code: 200, text: JSON.stringify(answer(request)) }) };

  const released = release(api, {
    finalizers: metadata.finalizers,
    webhooks: true,
    isOurs: () => true,
    dryRun: false,
    ...options,
  });
  await vi.runAllTimersAsync();
  return { ...(await released), patches };
}

test("release waits for the API server to stop calling a webhook that it has just deleted", async () => {
  expect(await releaseDespite(3)).toMatchObject({ objects: [{ key: "n/a" }], failures: [], patches: 4 });
});

test("release reports a refusal that lasts, and does not wait if it has deleted no webhook", async () => {
  const failures = ["configmaps n/a: failed calling webhook"];
  expect(await releaseDespite(Number.POSITIVE_INFINITY)).toMatchObject({ objects: [], failures });
  expect(await releaseDespite(1, { webhooks: false })).toMatchObject({ objects: [], failures, patches: 1 });
});

test("release goes on past an API whose server is down, and reports it if the controllers may use it", async () => {
  const objects = [{ key: "n/a" }];
  const failures = ["the API group example.com: its server for v1 does not answer"];
  expect(await releaseDespite(0, { freshness: "Stale" })).toMatchObject({ objects, failures });
  expect(await releaseDespite(0, { freshness: "Stale", likely: ["pods"] })).toMatchObject({ objects, failures: [] });
});
