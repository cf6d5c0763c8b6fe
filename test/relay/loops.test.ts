import { afterAll, beforeAll, expect, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { Gadget, Hasty, kinds, Note, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";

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

test.concurrent("a controller that keeps waking itself is slowed and reported, until a real change ends that", async () => {
  const widget = await create(Widget, "restless");
  // A pause of the machine can end a streak, so the count of runs alone does not say that the key is slowed.
  await eventually(() => env.runs({ controller: "restless" }).length > 26 && slowed().includes("restless"), {
    message: "a long delay",
  }).toBeTruthy();
  expect(await env.metrics()).toContain('outrigger_slowed_keys{controller="restless"} 1');
  expect(env.logs).toContainEqual(
    expect.objectContaining({ message: "slowing a key that keeps repeating itself", name: "restless" }),
  );
  await env.client.patch(Widget, widget, { spec: { text: "calm" } });
  await catchUp(env.api, env.relay);
  expect(slowed()).not.toContain("restless");
  await eventually(async () => (await env.client.get(Widget, widget)).status.text).toBe("calm");
});

test.concurrent("two controllers that fight over an object are slowed", async () => {
  const gadget = await create(Gadget, "contested");
  await eventually(slowed).toContain("contested");
  await eventually(env.metrics).toMatch(/outrigger_slowed_keys\{controller="(left|right)"\} 1/);
  await env.client.delete(Gadget, gadget);
});

test.concurrent("so is a fight with somebody else's controller", async () => {
  const note = await create(Note, "fought");
  await eventually(async () => {
    // Each look is a round of the fight, if the controller has repaired the last.
    expect((await env.client.get(ConfigMap, note)).data.text).toBe("");
    const sofar = slowed();
    await env.client.patch(ConfigMap, note, { data: { text: "theirs" } });
    return sofar;
  }).toContain("fought");
});

test.concurrent("a tiny RequeueAfter is slowed", async () => {
  const hasty = await create(Hasty, "polling");
  await eventually(slowed).toContain("polling");
  await env.client.delete(Hasty, hasty);
});

test.concurrent("a burst of real changes is not slowed", async () => {
  const note = await create(Note, "busy");
  for (let i = 0; i < 50; i++) {
    await env.client.patch(Note, note, { metadata: { annotations: { text: String(i) } } });
    await eventually(async () => (await env.client.get(ConfigMap, note))?.data.text === String(i), {
      message: "the change",
    }).toBeTruthy();
    expect(slowed()).not.toContain("busy");
  }
});
