import { afterAll, beforeAll, expect, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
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
  env.relay
    .status()
    .controllers.flatMap(({ troubled }) => troubled.filter(({ state }) => state === "slowed").map(({ name }) => name));

test("a controller that keeps waking itself is slowed and reported, until a real change ends that", async () => {
  const widget = await create(Widget, "restless");
  // A pause of the machine can end a streak, so the count of runs alone does not say that the key is slowed.
  await waitFor("a long delay", () => env.runs({ controller: "restless" }).length > 26 && slowed().length > 0);
  expect(slowed()).toEqual(["restless"]);
  expect(await env.metrics()).toContain('outrigger_slowed_keys{controller="restless"} 1');
  expect(env.logs).toContainEqual(
    expect.objectContaining({ message: "slowing a key that keeps repeating itself", name: "restless" }),
  );
  await env.client.patch(Widget, widget, { spec: { text: "calm" } });
  await catchUp(env.api, env.relay);
  expect(slowed()).toEqual([]);
  await expect.poll(async () => (await env.client.get(Widget, widget)).status.text).toBe("calm");
});

test("two controllers that fight over an object are slowed", async () => {
  const gadget = await create(Gadget, "contested");
  await waitFor("a delay", () => slowed().includes("contested"));
  expect(await env.metrics()).toMatch(/outrigger_slowed_keys\{controller="(left|right)"\} 1/);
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
  await waitFor("a delay", () => slowed().includes("polling"));
  // From here the delay doubles with each run, and the fourth is the longest.
  const before = env.runs({ controller: "poller" }).length;
  const [last, next] = await waitFor("the longest delay", () => {
    const runs = env.runs({ controller: "poller" });
    return runs.length >= before + 4 && runs.slice(-2);
  });
  expect(slowed()).toContain("polling");
  // Times are rounded, and a timer can fire a millisecond early.
  expect(next.startedAt - last.startedAt).toBeGreaterThan(990);
  await env.client.delete(Hasty, hasty);
});

test("a burst of real changes is not slowed", async () => {
  const note = await create(Note, "busy");
  for (let i = 0; i < 50; i++) {
    await env.client.patch(Note, note, { metadata: { annotations: { text: String(i) } } });
    await waitFor("the change", async () => (await env.client.get(ConfigMap, note))?.data.text === String(i));
    expect(slowed()).not.toContain("busy");
  }
});
