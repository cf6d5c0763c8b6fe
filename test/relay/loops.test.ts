import { afterAll, beforeAll, expect, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { statusOf } from "../../src/relay/reports.ts";
import { Rejection, retryDelay } from "../../src/relay/uplink.ts";
import { startEnvironment, waitFor } from "../../src/testing/index.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { Gadget, Hasty, kinds, Note, Widget } from "../fixtures/kinds.ts";

let env;
let namespace;
beforeAll(async () => {
  env = await startEnvironment({ worker: "test/fixtures/loops.ts", crds: kinds });
  namespace = await env.namespace();
});
afterAll(() => env?.stop());

const create = (kind, name) => env.client.create(kind, { metadata: { namespace, name }, spec: {} });
const slowed = () =>
  statusOf(env.relay.state).controllers.flatMap(({ troubled }) =>
    troubled.filter(({ state }) => state === "slowed").map(({ name }) => name),
  );
const heldFor = (controller, name) =>
  env.relay.state.workloads.get(controller).keys.get(`${namespace}/${name}`)?.streak?.delayMs ?? 0;

test("a controller that keeps waking itself is slowed and reported, until a real change ends that", async () => {
  const widget = await create(Widget, "restless");
  await waitFor("a long delay", () => heldFor("restless", "restless") > 3000);
  expect(slowed()).toEqual(["restless"]);
  expect(await env.metrics()).toContain('outrigger_slowed_keys{controller="restless"} 1');
  expect(env.logs).toContainEqual(
    expect.objectContaining({ message: "slowing a key that keeps repeating itself", name: "restless" }),
  );
  await env.client.patch(Widget, widget, { spec: { text: "calm" } });
  await catchUp(env.api, env.relay.state);
  expect(slowed()).toEqual([]);
  await expect.poll(async () => (await env.client.get(Widget, widget)).status.text).toBe("calm");
});

test("two controllers that fight over an object are slowed", async () => {
  const gadget = await create(Gadget, "contested");
  await waitFor("a delay", () => Math.max(heldFor("left", "contested"), heldFor("right", "contested")) > 1000);
  expect(slowed()).toContain("contested");
  await env.client.delete(Gadget, gadget);
});

test("so is a fight with somebody else's controller", async () => {
  const note = await create(Note, "fought");
  for (let round = 0; round < 60 && !slowed().includes("fought"); round++) {
    await waitFor("the repair", async () => (await env.client.get(ConfigMap, note))?.data.text === "");
    await env.client.patch(ConfigMap, note, { data: { text: "theirs" } });
  }
  expect(slowed()).toContain("fought");
});

test("a tiny RequeueAfter is slowed to one run a second", async () => {
  const hasty = await create(Hasty, "polling");
  await waitFor("the longest delay", () => heldFor("poller", "polling") === 1000);
  expect(slowed()).toContain("polling");
  await env.client.delete(Hasty, hasty);
});

test("a burst of real changes is not slowed", async () => {
  const note = await create(Note, "busy");
  for (let i = 0; i < 50; i++) {
    await env.client.patch(Note, note, { metadata: { annotations: { text: String(i) } } });
    await waitFor("the change", async () => (await env.client.get(ConfigMap, note))?.data.text === String(i));
    expect(heldFor("honest", "busy")).toBe(0);
  }
});

test("a relay whose credential is refused backs off to minutes, and one that cannot connect does not", () => {
  expect(retryDelay(new Rejection(401, "{}"), 12)).toBeGreaterThan(200_000);
  expect(retryDelay(new Error("ECONNREFUSED"), 12)).toBeLessThanOrEqual(10_000);
});
