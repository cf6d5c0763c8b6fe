import { once } from "node:events";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { exploreFaults, startEnvironment } from "../../src/testing/index.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { serverForWorker } from "../support/server-for-worker.ts";
import { kinds } from "./flawed.ts";

let env;
/** An outside API. For each path it keeps the distinct idempotency keys that were posted, and tells their number. */
const orders = new Map();
let shopOpen = Promise.resolve();
async function serve(request, response) {
  await shopOpen;
  const keys = orders.get(request.url) ?? new Set();
  if (request.method === "POST") orders.set(request.url, keys.add(await text(request)));
  response.end(String(keys.size));
}
const [shop, relayedShop] = [serverForWorker(serve), serverForWorker(serve)];
const originOf = (server) => `http://127.0.0.1:${server.address().port}`;

beforeAll(async () => {
  for (const server of [shop, relayedShop]) await once(server.listen(0, "127.0.0.1"), "listening");
  env = await startEnvironment({
    worker: "test/explorer/flawed.ts",
    crds: Object.values(kinds),
    controlPlane: { controllerManager: false },
    relay: { origins: [{ origin: originOf(relayedShop) }] },
  });
});
afterAll(async () => {
  await env?.stop();
  shop.close();
  relayedShop.close();
});

const create =
  (kind, server = shop) =>
  ({ client, namespace }) => {
    const url = `${originOf(server)}/${namespace}`;
    return client.create(kind, { metadata: { namespace, name: "a" }, spec: { text: "one", url } });
  };
const edit =
  (kind) =>
  ({ client, namespace }) =>
    client.patch(kind, { namespace, name: "a" }, { spec: { text: "two" } });
const createAndEdit = (kind) => ({ steps: [create(kind), edit(kind)] });
const buy = (kind, server?) => ({
  steps: [create(kind, server)],
  observe: ({ namespace }) => ({ orders: orders.get(`/${namespace}`)?.size }),
});

const failureOf = (scenario) =>
  exploreFaults(env, scenario).then(
    () => expect.unreachable("the explorer found nothing"),
    ({ message }) => message,
  );
const replaysIn = (message) => [...message.matchAll(/OUTRIGGER_REPLAY=(\S+)/g)].map(([, id]) => id).sort();

test("a child made twice is caught by each fault that ends the run between two writes, and can be replayed", async () => {
  const steps = [create(kinds.WrongSpawner)];
  const message = await failureOf({ steps, faults: ["cut-off", "lost-reply", "evicted"] });
  const ids = replaysIn(message);
  expect(ids).toEqual(["cut-off", "evicted", "lost-reply"].map((kind) => `${kind}:1:wrongspawner:create:configmaps:1`));
  expect(message).toContain("Fault: in step 1, the run is cut off after create 1 of configmaps by wrongspawner");
  expect(message).toContain("ConfigMap child-<generated>: there are 2, and should be 1");

  const replayed = await failureOf({ steps, replay: ids[0] });
  expect(replayed).toContain("1 of 1 faults changed the outcome");
  expect(replayed).toContain("there are 2, and should be 1");
});

test("a controller that must see every version is caught", async () => {
  const message = await failureOf({ ...createAndEdit(kinds.WrongCollector), faults: ["unseen"] });
  expect(replaysIn(message)).toEqual(["unseen:1"]);
  expect(message).toContain('ConfigMap texts: data.one is absent, and should be "seen"');
});

test("state in a module variable is caught", async () => {
  const message = await failureOf({ ...createAndEdit(kinds.WrongRenamer), replay: "evicted:2" });
  expect(message).toContain("ConfigMap one: should not exist");
});

test("an outside create with no idempotency key is caught by a second instance, and by nothing else", async () => {
  const message = await failureOf(buy(kinds.WrongBuyer));
  expect(replaysIn(message)).toEqual(["twin:1:wrongbuyer:apply:wrongbuyers.explorer.outrigger.dev/status:1"]);
  expect(message).toContain("observed: orders is 2, and should be 1");
});

test("an outside create whose id is never recorded is caught by each fault that keeps the id from being stored", async () => {
  const message = await failureOf(buy(kinds.WrongRecorder));
  const write = "1:wrongrecorder:apply:wrongrecorders.explorer.outrigger.dev/status:1";
  expect(replaysIn(message)).toEqual([
    "lost-outside-reply:1:wrongrecorder:POST:1",
    `refused:${write}`,
    `stopped:${write}`,
  ]);
  expect(message.match(/observed: orders is 2, and should be 1/g)).toHaveLength(3);
});

test.each([
  ["directly", shop],
  ["through the relay", relayedShop],
])("an outside create that is repeated when its reply is lost is caught, if it is sent %s", async (_, server) => {
  const message = await failureOf(buy(kinds.WrongRetrier, server));
  expect(replaysIn(message)).toEqual(["lost-outside-reply:1:wrongretrier:POST:1"]);
  expect(message).toContain("Fault: in step 1, the reply to outside POST 1 by wrongretrier is lost");
  expect(message).toContain("observed: orders is 2, and should be 1");
});

const searchTwice = (kind) => ({ ...buy(kind), ...createAndEdit(kind), faults: ["lost-outside-reply"] });

test("a failed search that is taken for an empty one is caught", async () => {
  const message = await failureOf(searchTwice(kinds.WrongSearcher));
  expect(replaysIn(message)).toEqual(["lost-outside-reply:2:wrongsearcher:GET:1"]);
  expect(message).toContain("observed: orders is 2, and should be 1");
});

test.each([
  ["Spawner", (kind) => ({ steps: [create(kind)] }), 14],
  ["Collector", createAndEdit, 16],
  ["Renamer", createAndEdit, 23],
  ["Buyer", buy, 10],
  ["Recorder", buy, 8],
  ["Retrier", buy, 1],
  ["Searcher", searchTwice, 3],
])("the corrected %s passes every fault", async (name, scenario, count) => {
  const { passed, missed } = await exploreFaults(env, scenario(kinds[`Right${name}`]));
  expect(missed).toEqual([]);
  expect(passed).toHaveLength(count);
});

test("a watch that catches up between two equal looks does not make a trial seem at rest", async () => {
  // The first look comes before the controller has seen its object. The second comes after, but before it has written.
  const { promise, resolve } = Promise.withResolvers();
  shopOpen = promise;
  env.faults.delayWatches(Number.POSITIVE_INFINITY);
  onTestFinished(env.faults.clear);
  onTestFinished(resolve);
  let looks = 0;
  async function observe() {
    if (++looks !== 2) return;
    env.faults.delayWatches(0);
    await catchUp(env.api, env.relay);
  }
  const normalize = () => void (looks === 2 && resolve());

  const steps = [create(kinds.RightBuyer)];
  const { passed } = await exploreFaults(env, { steps, observe, normalize, faults: ["cut-off"] });
  expect(passed).toHaveLength(1);
});

test.each(["observe", "normalize"])("`%s` may throw on a state in passing, but not on one at rest", async (hook) => {
  // Each trial is first looked at before its end, as a trial on a slow machine may be.
  const lookedAt = new Set();
  let reached = false;
  function until({ namespace }) {
    reached = lookedAt.has(namespace);
    lookedAt.add(namespace);
    return reached;
  }
  const scenario = { steps: [{ act: create(kinds.RightBuyer), until }], faults: ["cut-off"], concurrency: 1 };
  const refuse = () => {
    throw new Error("no such field");
  };

  const { passed } = await exploreFaults(env, { ...scenario, [hook]: () => void (reached || refuse()) });
  expect(passed).toHaveLength(1);
  expect(await failureOf({ ...scenario, [hook]: refuse })).toMatch(/The scenario fails with no fault.*no such field/s);
});

test("a scenario that differs from itself is refused until it is normalized", async () => {
  const random = ({ client, namespace }) =>
    client.create(ConfigMap, { metadata: { namespace, name: "dice" }, data: { roll: String(Math.random()) } });
  const act = (trial) => Promise.all([random(trial), create(kinds.RightCollector)(trial)]);
  expect(await failureOf({ steps: [act] })).toMatch(/Two runs with no fault differ.*ConfigMap dice: data.roll is/s);

  const normalize = ({ metadata }) => metadata.name !== "dice";
  const { passed } = await exploreFaults(env, { steps: [act], normalize, faults: ["delayed"] });
  expect(passed).toContain("delayed:1:configmaps");
});

test("a scenario that could prove nothing is refused", async () => {
  expect(await failureOf({ steps: [() => {}] })).toContain("No controller ran");
  expect(await failureOf({ steps: [], faults: ["flood"] })).toContain('"flood" is no kind of fault');
  const steps = [create(kinds.RightSpawner)];
  expect(await failureOf({ steps, replay: "twin:9" })).toMatch(/has no fault twin:9. It has:\nrefused:1:/);
  const never = { act: steps[0], until: () => false };
  expect(await failureOf({ steps: [never], timeout: "1s" })).toMatch(/The scenario fails with no fault/);
});
