import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { ownerReference } from "../../src/kube/owner.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { Late, Note, Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { useStage } from "../support/stage.ts";

const stage = useStage({ controlPlane: { controllerManager: false } });
const noise = (size) => randomBytes(size / 2).toString("hex");
const names = (objects) => objects.map(({ metadata }) => metadata.name);
const watchOf = (plural) => stage.env.relay.watches().find(({ selection }) => selection.resource.plural === plural);

/** Restarts the relay, and gives the lists of ConfigMaps that it makes from then on. */
async function countLists() {
  const lists = [];
  const isFirstPage = ({ path, query }) => path.endsWith("/configmaps") && Number(query?.limit) > 1 && !query.continue;
  await stage.useRelay({
    // A watch that a busy machine delays must not cause a list.
    timing: { listEcho: 20_000 },
    request(sent, request) {
      if (isFirstPage(sent)) lists.push(sent.path);
      return request(sent);
    },
  });
  return lists;
}

describe("rule 12: cost follows the change", () => {
  test("a prune after an apply lists nothing, and still sees the apply", async () => {
    const lists = await countLists();
    const { run } = await stage.begin(Widget, "a");
    const owner = run.object;
    lists.length = 0;
    for (const name of ["old", "new"]) await run.client.apply(ConfigMap, { metadata: { name } }, { owner });
    expect(names(await run.client.prune(ConfigMap, { owner, keep: ["new"] }))).toEqual(["old"]);
    expect([names(await run.client.list(ConfigMap, { owner })), lists]).toEqual([["new"], []]);
  });

  test("a relay that takes over lists once, and not for each key", async () => {
    const key = stage.hold("widget", "a");
    await stage.create(Widget, "a");
    (await key.next()).end();
    await stage.settle();
    const lists = await countLists();
    const run = await key.next();
    lists.length = 0;
    stage.env.relay.relist();
    expect([await run.client.list(ConfigMap), lists]).toEqual([[], ["/api/v1/configmaps"]]);
  });

  test("when one of many children changes, only that one is uploaded", async () => {
    const { key, run } = await stage.begin(Widget, "a");
    const owner = run.object;
    const child = (i) => ({
      metadata: { ...stage.key(`c${i}`), ownerReferences: [ownerReference(owner)] },
      data: { text: noise(6000) },
    });
    await Promise.all(Array.from({ length: 100 }, (_, i) => stage.env.client.create(ConfigMap, child(i))));
    await catchUp(stage.env.api, stage.env.relay);
    await stage.finish(run);
    const first = await key.next();
    await first.client.list(ConfigMap, { owner });
    await stage.finish(first);

    const before = stage.link.bytesSent;
    await stage.patch(ConfigMap, "c7", { data: { changed: "yes" } });
    const children = await (await key.next()).client.list(ConfigMap, { owner });
    expect([children.length, names(children.filter(({ data }) => data.changed))]).toEqual([100, ["c7"]]);
    expect(stage.link.bytesSent - before).toBeLessThan(20_000);
  });

  test("a large object that many keys read is uploaded once", async () => {
    await stage.create(Note, "shared", { text: noise(400_000) });
    await catchUp(stage.env.api, stage.env.relay);
    const keys = [];
    for (let i = 0; i < 5; i++) {
      const { key, run } = await stage.begin(Widget, `w${i}`);
      await run.client.get(Note, "shared");
      await stage.finish(run);
      keys.push(key);
    }
    const [before, text] = [stage.link.bytesSent, noise(400_000)];
    await stage.patch(Note, "shared", { spec: { text } });
    const seen = await Promise.all(keys.map(async (key) => (await key.next()).client.get(Note, "shared")));
    expect(seen.every(({ spec }) => spec.text === text)).toBe(true);
    expect(stage.link.bytesSent - before).toBeLessThan(450_000);
  });

  test("of objects that no key owns or has read, the relay keeps an index, and a read still gives them whole", async () => {
    const data = { text: "x".repeat(800_000) };
    for (let i = 0; i < 6; i++) await stage.env.client.create(ConfigMap, { metadata: stage.key(`m${i}`), data });
    await catchUp(stage.env.api, stage.env.relay);
    const isKept = () => watchOf("configmaps").get(`${stage.namespace}/m5`).text !== "";
    expect(isKept()).toBe(false);
    const { run } = await stage.begin(Widget, "a");
    expect([(await run.client.get(ConfigMap, "m5")).data.text === data.text, isKept()]).toEqual([true, true]);
  });

  test("a controller that waits for its CRD watches nothing else", async () => {
    await stage.useRelay({ controllers: ["late"] });
    await eventually(() => stage.env.relay.watches().map(({ selection }) => selection.resource.plural)).toEqual([
      "lates",
    ]);
    await stage.env.installCrds([Late]);
    await eventually(() => watchOf("services")?.status).toBe("synced");
  });
});
