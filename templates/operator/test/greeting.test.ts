import { ConfigMap } from "outrigger/kinds";
import { startEnvironment } from "outrigger/testing";
import { afterAll, expect, test } from "vitest";
import { Greeting } from "../src/greeting.ts";

// A real API server, the Worker in workerd, and a relay between them.
const env = await startEnvironment({ worker: "wrangler.toml", crds: [Greeting] });
afterAll(env.stop);

test("a Greeting gets a ConfigMap and a status", async () => {
  const key = { namespace: await env.namespace(), name: "ada" };
  await env.client.create(Greeting, { metadata: key, spec: { name: "Ada", language: "fr" } });
  await env.settle();

  expect((await env.client.get(ConfigMap, key))?.data).toEqual({ message: "Bonjour, Ada!" });
  expect((await env.client.get(Greeting, key))?.status?.message).toBe("Bonjour, Ada!");
});

test("a deleted ConfigMap comes back", async () => {
  await env.apply("sample.yaml");
  await env.settle();
  const key = { namespace: "default", name: "world" };
  expect(await env.client.delete(ConfigMap, key)).toBe(true);
  await env.settle();

  expect((await env.client.get(ConfigMap, key))?.data).toEqual({ message: "Hello, world!" });
});
