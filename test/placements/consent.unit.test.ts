// The Worker writes every spec, and the cluster's owner has the last word.
import { expect, test } from "vitest";
import { ConfigMap, Pod } from "../../src/kinds.ts";
import { placementController } from "../../src/placements/controller/controller.ts";
import { ASSIGNMENTS } from "../../src/placements/protocol/names.ts";
import { admitCall, admitEnding, runsByConsent } from "../../src/placements/relay/bounds.ts";
import { encodeFrame } from "../../src/protocol/frames.ts";
import { Echoes } from "../../src/relay/cache/echoes.ts";
import { VirtualObjects } from "../../src/relay/cache/virtual-objects.ts";
import { Controllers } from "../../src/relay/controller/controllers.ts";
import { answerCalls } from "../../src/relay/run/calls.ts";
import { ActiveRun } from "../../src/relay/run/run.ts";
import { describeController } from "../../src/runtime/declare/manifest.ts";
import { createRegistry } from "../../src/runtime/declare/registry.ts";
import { virtualClock } from "../support/virtual-clock.ts";

const builtIn = describeController(placementController, {}, "code");
const [assignments] = builtIn.sources;
const pods = { ...assignments, resource: Pod };
const { byConsent: _, ...unmarked } = builtIn;

/** The controllers of a relay whose `--controller` names another. */
function controllersWith(objects) {
  const cache = objects.addTo({ echoes: new Echoes(), acquire: () => ({ status: "syncing", release() {} }) });
  const quiet = () => {};
  return new Controllers({
    cache,
    clock: virtualClock(),
    log: quiet,
    onReady: quiet,
    onAdded: quiet,
    allowed: ["other"],
    isExempt: runsByConsent,
    virtualObjects: objects,
  });
}

/** The state of the first of these controllers in such a relay, once it has an assignment. */
function adopt(...specs) {
  const objects = new VirtualObjects();
  objects.set(ASSIGNMENTS, "web", 1);
  const controllers = controllersWith(objects);
  controllers.adopt({ code: "code", paused: [], controllers: specs });
  return controllers.named(specs[0].name);
}

test("a relay is sent the built-in controller, which asks for no permission, and people are not shown it", () => {
  const registry = createRegistry([], [placementController]);
  const cluster = { labels: {}, settings: {} };
  expect(registry.manifest({}, cluster).controllers).toMatchObject([{ name: "Placement", grants: [] }]);
  expect(registry.specs({}, cluster)).toEqual([]);
});

test("the built-in controller appears with the first assignment, and stays after the last", () => {
  const objects = new VirtualObjects();
  const controllers = controllersWith(objects);
  const manifest = { code: "code", paused: [], controllers: [builtIn] };
  controllers.adopt(manifest);
  expect([controllers.all().length, controllers.hasNewcomer]).toEqual([0, false]);
  objects.set(ASSIGNMENTS, "web", 1);
  expect(controllers.hasNewcomer).toBe(true);
  objects.delete(ASSIGNMENTS, "web");
  controllers.adopt(manifest);
  expect([controllers.all().length, controllers.hasNewcomer]).toEqual([1, false]);
});

test.for([
  ["the built-in controller", true, [builtIn]],
  ["the same under any name", true, [{ ...builtIn, name: "renamed" }]],
  ["one that has its name and does not ask for consent", false, [unmarked]],
  ["one that asks for consent and is for Pods", false, [{ ...builtIn, sources: [pods] }]],
  ["one that also watches Pods", false, [{ ...builtIn, sources: [assignments, { ...pods, role: "watches" }] }]],
  ["one for Pods that follows the built-in under its name", false, [builtIn, { ...builtIn, sources: [pods] }]],
])("%s escapes --controller: %s", ([, escapes, specs]) => {
  expect(adopt(...specs).sources.length > 0).toBe(escapes);
});

/** Gives what the relay answers to one call for the key `web`. Whatever gets through is answered with "done". */
async function answer(spec, consent, call) {
  const clock = virtualClock();
  const run = new ActiveRun({ epoch: 1, count: 1 }, adopt(spec), "web", {}, 0);
  const fence = { find: () => run, awaitLease() {}, mayWrite: () => true };
  const done = async () => ({ head: {}, body: "done" });
  const admit = (...args) => admitCall(consent, { clock, fence }, ...args);
  const options = { fence, admit, limits: {}, hooks: {}, audit() {}, writer: { write: done }, outside: { call: done } };
  return (await answerCalls(options, run.id, encodeFrame(call, "{}"))).text;
}

const write = { op: "write", verb: "apply", resource: ConfigMap, namespace: "shop", name: "a", fieldManager: "m" };
const outside = { op: "fetch", url: "https://api.example/", method: "GET", headers: [], safe: true };
const accepts = { acceptPlacementsFrom: ["admin"] };

test.for([
  ["asks for consent", builtIn],
  ["does not ask for it", { ...unmarked, name: "other" }],
])("the runs of assignments are bound by consent under a spec that %s", async ([, spec]) => {
  expect(await answer(spec, accepts, write)).toContain("done");
  expect(await answer(spec, {}, write)).toContain("does not accept placements from admin");
  expect(await answer(spec, { ...accepts, placementKinds: ["secrets"] }, write)).toContain("may write only secrets");
  expect(await answer(spec, accepts, outside)).toContain("placements make no outside calls");
  expect(admitEnding({ spec, ack: { events: ["made up"] } }).ack.events).toBeUndefined();
});

test("other controllers need no consent", async () => {
  const spec = { ...unmarked, name: "other", sources: [pods] };
  for (const call of [write, outside]) expect(await answer(spec, {}, call)).toContain("done");
  expect(admitEnding({ spec, ack: { events: ["kept"] } }).ack.events).toEqual(["kept"]);
});
