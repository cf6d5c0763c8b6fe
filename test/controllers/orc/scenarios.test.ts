import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { Network, Subnet } from "../../../src/controllers/orc/index.ts";
import { Secret } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { answer, dropReply, dropRequest } from "./proxy.ts";
import { Stub } from "./stub.ts";
import { GROUP, LOGIN, loseId, NEUTRON_WRITE, SECRET, startWorld, type World } from "./world.ts";

let world: World;
beforeAll(async () => {
  world = await startWorld(() => ({
    settings: { network: { createGracePeriod: "1s" }, bucket: { enabled: false } },
    crds: [Stub],
  }));
});
afterAll(() => world?.stop());

const LIST = /^GET \/v2.0\/networks$/;
const CREATE = /^POST \/v2.0\/networks$/;
const AMBIGUOUS = "found more than one matching OpenStack resource during";
const makeNetwork = (network) => world.neutron("POST", "networks", { network });
const timers = (runs) => runs.map(({ requeueAfterMs }) => requeueAfterMs).filter(Boolean);

/** Applies the sample's Network and Subnet in a scene's namespace, with the scene's name in place of `app`. */
async function applySample({ name }) {
  const text = (await readFile("samples/orc.yaml", "utf8"))
    .replaceAll("orc-sample", name)
    .replaceAll("app-", `${name}-`);
  const names = [`${name}-net`, `${name}-subnet`];
  const objects = parseAllDocuments(text).map((document) => document.toJS());
  await world.env.apply(objects.filter(({ metadata }) => names.includes(metadata.name)));
  return names;
}

async function expectNoRetry(s, controller) {
  await s.quiet();
  expect(s.runs(controller).map(({ outcome }) => outcome)).toContain("terminal");
  expect(s.runs(controller).map(({ outcome }) => outcome)).not.toContain("error");
  expect(timers(s.runs(controller))).toEqual([]);
}

describe("creating", () => {
  test.concurrent("the sample settles, with one POST each and upstream's finalizers and managers", async () => {
    const s = await world.scene();
    const [net, sub] = await applySample(s);
    const [network, subnet] = [await s.settled(Network, net), await s.settled(Subnet, sub)];

    expect(s.calls(/^POST \/v2.0/).map(({ line }) => line)).toEqual(["POST /v2.0/networks", "POST /v2.0/subnets"]);
    expect(await s.inNeutron("networks", net)).toMatchObject([{ id: network.id, tags: ["sample"] }]);
    expect(await s.inNeutron("subnets", sub)).toMatchObject([{ id: subnet.id, tags: ["sample"] }]);
    expect(subnet.resource).toMatchObject({ networkID: network.id, cidr: "10.42.0.0/24", gatewayIP: "10.42.0.1" });
    expect(network.resource).toMatchObject({ name: net, status: "ACTIVE", createdAt: expect.stringMatching(/Z$/) });

    const owners = async (kind, name, field) =>
      (await s.get(kind, name)).metadata.managedFields
        .filter(({ fieldsV1 }) => JSON.stringify(fieldsV1).includes(field))
        .map(({ manager, operation }) => `${operation} ${manager.replace(`${GROUP}/`, "")}`);
    const guard = (controller) => `v:\\"${GROUP}/${controller}\\"`;
    expect(await owners(Network, net, guard("network"))).toEqual(["Apply networkcontroller/finalizer"]);
    expect(await owners(Subnet, sub, guard("subnet"))).toEqual(["Apply subnetcontroller/finalizer"]);
    expect(await owners(Network, net, guard("subnet"))).toEqual(["Apply subnetcontroller"]);
    expect(await owners(Secret, SECRET, guard("network"))).toEqual(["Apply networkcontroller"]);
    expect(await owners(Secret, SECRET, guard("subnet"))).toEqual(["Apply subnetcontroller"]);
    expect(await owners(Network, net, "f:conditions")).toEqual(["Apply networkcontroller/status"]);
    expect(await owners(Network, net, '"f:id"')).toEqual(["Update networkcontroller"]);
  });

  test.concurrent("waits for its Secret without a finalizer, then settles unprompted", async () => {
    const s = await world.scene({ secret: false });
    await s.network();
    await s.waiting(Network, `Waiting for Secret/${SECRET} to be created`);
    await s.available(Network, { status: "False" });
    expect(await s.finalizers(Network)).toEqual([]);
    await s.secret();
    await s.settled(Network);
    expect(timers(s.runs("network"))).toEqual([]);
  });

  test.concurrent("a Subnet waits for its Network without polling, and guards it only once it is available", async () => {
    const s = await world.scene();
    await s.subnet();
    await s.waiting(Subnet, `Waiting for Network/${s.name} to be created`);
    const clear = s.inject(CREATE, answer(503));
    await s.network();
    await s.waiting(Subnet, `Waiting for Network/${s.name} to be ready`);
    await s.transient(Network, "answered 503");
    expect(await s.finalizers(Network)).toEqual([`${GROUP}/network`]);
    clear();
    await s.settled(Subnet);
    expect(await s.finalizers(Network)).toContain(`${GROUP}/subnet`);
    expect(timers(s.runs("subnet"))).toEqual([]);
  });

  test.concurrent("adopts the network whose id was lost", async () => {
    const s = await world.scene();
    const restore = loseId(world, s);
    await s.network();
    await s.transient(Network, "");
    await s.available(Network, { status: "False" });
    const [{ id }] = await s.inNeutron("networks");
    restore();
    expect((await s.settled(Network)).id).toBe(id);
    expect(s.calls(CREATE)).toHaveLength(1);
  });

  test.concurrent("deletes the orphan of an object that never recorded its id", async () => {
    const s = await world.scene();
    loseId(world, s);
    await s.network();
    await s.transient(Network, "");
    expect(await s.inNeutron("networks")).toHaveLength(1);
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("a failed list is an error, never a reason to create", async () => {
    const s = await world.scene();
    const restore = loseId(world, s);
    await s.network();
    await s.transient(Network, "");
    const clear = s.inject(LIST, answer(503));
    await s.transient(Network, "networks answered 503");
    restore();
    clear();
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
    expect(s.calls(CREATE)).toHaveLength(1);
  });

  test.concurrent("refuses to adopt one of two namesakes, a page apart", async () => {
    const s = await world.scene();
    await Promise.all([makeNetwork({ name: s.name }), makeNetwork({ name: s.name })]);
    s.inject(LIST, (forward, { url }) => {
      url.searchParams.set("limit", "1");
      return forward();
    });
    await s.network();
    await s.progressing(Network, { status: "False", reason: "InvalidConfiguration", message: `${AMBIGUOUS} adoption` });
    expect(s.calls(LIST).map(({ reply }) => reply.body.networks.length)).toEqual([1, 1]);
    expect(s.calls(NEUTRON_WRITE)).toEqual([]);
  });

  test.concurrent("a conflict in Neutron is terminal until the spec is corrected", async () => {
    const s = await world.scene();
    await s.network();
    await s.subnet({
      gateway: { type: "IP", ip: "10.0.0.5" },
      allocationPools: [{ start: "10.0.0.2", end: "10.0.0.9" }],
    });
    const message = expect.stringMatching(/^invalid configuration creating resource: .*409.*Gateway ip 10.0.0.5/);
    await s.progressing(Subnet, { status: "False", reason: "InvalidConfiguration", message });
    await expectNoRetry(s, "subnet");
    expect(s.calls(/^POST \/v2.0\/subnets/)).toHaveLength(1);
    await s.edit(Subnet, { resource: { gateway: { ip: "10.0.0.1" } } });
    await s.settled(Subnet);
  });

  test.concurrent.each([
    ["400", answer(400), "answered 400"],
    ["500", answer(500), "answered 500"],
    ["over quota", answer(409, { NeutronError: { type: "OverQuota", message: "Quota exceeded" } }), "Quota exceeded"],
    ["a dropped connection", dropRequest, "got no answer"],
  ])("a create that meets %s is retried with backoff", async (_, fault, text) => {
    const s = await world.scene();
    const clear = s.inject(CREATE, fault);
    await s.network();
    await s.transient(Network, text);
    await eventually(() => s.calls(CREATE).length).toBeGreaterThan(2);
    expect(s.runs("network").at(-1).outcome).toBe("error");
    clear();
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
  });

  test.concurrent("a create that is refused is retried only at its backoff", async () => {
    const s = await world.scene();
    s.inject(CREATE, answer(400));
    await s.network();
    await eventually(() => s.calls(CREATE).length).toBeGreaterThan(5);
    const later = s.runs("network").slice(3);
    expect(later.filter(({ causes }) => !causes.some(({ type }) => type === "timer"))).toEqual([]);
  });

  test.concurrent("a create whose reply is lost is adopted, not sent again", async () => {
    const s = await world.scene();
    s.inject(CREATE, dropReply);
    await s.network();
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
  });
});

describe("a resource that somebody else made", () => {
  const byHand = (s, name = s.name) => makeNetwork({ name, description: "by hand" });
  const adopted = (s, name?) => s.progressing(Network, { status: "False", reason: "Adopted" }, name);
  const annotate = (s, value) =>
    world.env.client.patch(Network, s.key(), { metadata: { annotations: { "outrigger.dev/manage-adopted": value } } });
  async function expectKept(s, { id, name }) {
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks", name)).toMatchObject([{ id, description: "by hand" }]);
  }

  test.concurrent("is adopted, and neither updated nor deleted", async () => {
    const s = await world.scene();
    const theirs = await byHand(s);
    await s.network({ description: "ours", tags: ["a"] });
    await adopted(s);
    await s.available(Network, { status: "True" });
    expect((await s.get(Network)).status.id).toBe(theirs.id);
    await s.edit(Network, { resource: { name: "other" } });
    await s.progressing(Network, { reason: "Adopted", observedGeneration: 2 });
    await expectKept(s, theirs);
    expect(s.calls(NEUTRON_WRITE)).toEqual([]);
  });

  test.concurrent("is updated and deleted while an annotation says so", async () => {
    const s = await world.scene();
    await byHand(s);
    await s.network({ description: "ours" });
    await adopted(s);
    await annotate(s, "true");
    expect((await s.settled(Network, undefined, ["Adopted"])).resource.description).toBe("ours");
    await annotate(s, "false");
    await adopted(s);
    await annotate(s, "true");
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("is not deleted by its name when no id was recorded", async () => {
    const s = await world.scene();
    const theirs = await byHand(s);
    loseId(world, s);
    await s.network();
    await s.transient(Network, "a staged 503");
    await expectKept(s, theirs);
  });

  test.concurrent("does not pass for the result of a create that was refused", async () => {
    const s = await world.scene();
    s.inject(CREATE, answer(409, { NeutronError: { type: "OverQuota", message: "no quota" } }));
    await s.network();
    await s.transient(Network, "no quota");
    // It is made between two attempts: one that came during an attempt could not be told from that attempt's result.
    const made = Promise.withResolvers();
    async function makeFirst(forward) {
      made.resolve(await byHand(s));
      return forward();
    }
    s.inject(LIST, makeFirst, 1);
    await adopted(s);
    await expectKept(s, await made.promise);
  });

  test.concurrent("does not pass for the object's own when it replaces that", async () => {
    const s = await world.scene();
    await s.network();
    await world.neutron("DELETE", `networks/${(await s.settled(Network)).id}`);
    const theirs = await byHand(s);
    await s.edit(Network, { resyncPeriod: "0" });
    await adopted(s);
    await expectKept(s, theirs);
  });

  test.concurrent("is replaced by one of the object's own when it vanishes", async () => {
    const s = await world.scene();
    const { id } = await byHand(s);
    await s.network();
    await adopted(s);
    await world.neutron("DELETE", `networks/${id}`);
    await s.edit(Network, { resyncPeriod: "0" });
    await s.settled(Network);
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent.each(["kept", "deleted"])(
    "is not taken for one whose id was lost, when the object is renamed to it and then %s",
    async (fate) => {
      const s = await world.scene();
      const theirs = await byHand(s, `${s.name}-2`);
      const restore = loseId(world, s);
      await s.network();
      await s.transient(Network, "a staged 503");
      const [{ id }] = await s.inNeutron("networks");
      await s.edit(Network, { resource: { name: theirs.name } });
      if (fate === "kept") {
        await s.progressing(Network, { observedGeneration: 2 });
        restore();
        expect(await s.settled(Network)).toMatchObject({ id, resource: { name: theirs.name } });
      }
      await expectKept(s, theirs);
      expect(await s.inNeutron("networks")).toEqual([]);
    },
  );

  test.concurrent("is not claimed by the copy of an object that was creating it", async () => {
    const s = await world.scene();
    const restore = loseId(world, s);
    await s.network({ name: s.name });
    await s.transient(Network, "a staged 503");
    const { metadata, spec } = await s.get(Network);
    expect(metadata.annotations).toHaveProperty(["outrigger.dev/creating"]);
    await world.env.client.create(Network, { metadata: { ...s.key("copy"), annotations: metadata.annotations }, spec });
    restore();
    await adopted(s, "copy");
    await s.delete(Network, "copy");
    await s.gone(Network, "copy");
    expect(await s.inNeutron("networks")).toMatchObject([{ id: (await s.settled(Network)).id }]);
  });

  test.concurrent("is the object's own if its id is in a status that an earlier controller wrote", async () => {
    const s = await world.scene({ secret: false });
    const { id } = await byHand(s);
    await s.network({ description: "ours" });
    await world.env.client.patch(Network, s.key(), { status: { id } }, { subresource: "status" });
    await s.quiet();
    await s.secret();
    expect(await s.settled(Network)).toMatchObject({ id, resource: { description: "ours" } });
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });
});

describe("importing", () => {
  test.concurrent("by id, it settles and never writes to Neutron", async () => {
    const s = await world.scene();
    const { id } = await makeNetwork({ name: "theirs", description: "by hand" });
    await s.imported(Network, { id });
    expect(await s.settled(Network)).toMatchObject({ id, resource: { name: "theirs", description: "by hand" } });
    expect(s.calls(NEUTRON_WRITE)).toEqual([]);
  });

  test.concurrent("by an id that does not exist, it gives up", async () => {
    const s = await world.scene();
    await s.imported(Network, { id: crypto.randomUUID() });
    const message = "referenced resource does not exist in OpenStack";
    await s.progressing(Network, { status: "False", reason: "UnrecoverableError", message });
    await expectNoRetry(s, "network");
    expect(s.calls(/networks/)).toHaveLength(1);
  });

  test.concurrent("by filter, it polls every 15 s and takes only the match", async () => {
    const s = await world.scene();
    await s.imported(Network, { filter: { name: s.name, tags: ["a", "b"], notTagsAny: ["old"] } });
    await s.waiting(Network, "Waiting for OpenStack resource to be created externally");
    const tagged = async (tags) => {
      const { id } = await makeNetwork({ name: s.name });
      await world.neutron("PUT", `networks/${id}/tags`, { tags });
      return id;
    };
    await tagged(["a"]);
    await world.neutron("PUT", `networks/${await tagged(["old"])}/tags`, { tags: ["a", "b", "old"] });
    expect(await world.env.reconcile("network", s.key())).toMatchObject({ requeueAfterMs: 15_000 });
    expect((await s.get(Network)).status.id).toBeUndefined();
    const id = await tagged(["a", "b", "c"]);
    expect((await s.settled(Network)).id).toBe(id);
  });

  test.concurrent("by a filter with two matches, it fails until the filter is narrowed", async () => {
    const s = await world.scene();
    await makeNetwork({ name: s.name });
    const { id } = await makeNetwork({ name: s.name, description: "this one" });
    await s.imported(Network, { filter: { name: s.name } });
    const failed = { status: "False", reason: "InvalidConfiguration", message: `${AMBIGUOUS} import` };
    await s.progressing(Network, failed);
    await s.available(Network, failed);
    await s.edit(Network, { import: { filter: { description: "this one" } } });
    expect((await s.settled(Network)).id).toBe(id);
  });
});

describe("updating", () => {
  test.concurrent("description and tags change with one PUT each, and no 412", async () => {
    const s = await world.scene();
    await s.network();
    const { revisionNumber } = (await s.settled(Network)).resource;
    await s.edit(Network, { resource: { description: "new", tags: ["b", "a"] } });
    expect((await s.settled(Network)).resource).toMatchObject({ description: "new", tags: ["a", "b"] });
    expect(s.calls(/^PUT/).map(({ body, headers, reply }) => [body, headers["if-match"], reply.status])).toEqual([
      [{ network: { description: "new" } }, `revision_number=${revisionNumber}`, 200],
      [{ tags: ["a", "b"] }, undefined, 200],
    ]);
  });

  test.concurrent("a resync restores a changed name, and re-creates a deleted network", async () => {
    const s = await world.scene();
    await s.network({}, { resyncPeriod: "10s" });
    const { id } = await s.settled(Network);
    await world.neutron("PUT", `networks/${id}`, { network: { name: "drifted" } });
    await eventually(() => s.inNeutron("networks")).toMatchObject([{ id }]);
    await world.neutron("DELETE", `networks/${id}`);
    // The id is cleared first, in a write that leaves the conditions as they were.
    await eventually(async () => (await s.get(Network)).status.id ?? id).not.toBe(id);
    const again = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id: again.id }]);
    // A resync waits up to a fifth longer than its period. The timer is rounded up, so it can be exactly 12 s.
    expect(Math.max(...timers(s.runs("network")))).toSatisfy((ms) => ms >= 10_000 && ms <= 12_000);
  });

  test.concurrent("an imported network that is deleted is unrecoverable", async () => {
    const s = await world.scene();
    const { id } = await makeNetwork({ name: s.name });
    await s.imported(Network, { id }, { resyncPeriod: "2s" });
    await s.settled(Network);
    await world.neutron("DELETE", `networks/${id}`);
    const message = "resource has been deleted from OpenStack";
    await s.available(Network, { status: "False", reason: "UnrecoverableError", message });
    expect((await s.get(Network)).status.id).toBe(id);
    expect(s.calls(NEUTRON_WRITE)).toEqual([]);
  });

  test.concurrent("an outage makes availability unknown, and keeps the id", async () => {
    const s = await world.scene();
    await s.network({}, { resyncPeriod: "2s" });
    const { id } = await s.settled(Network);
    const clear = s.inject(/v2.0/, answer(503));
    await s.available(Network, { status: "Unknown", reason: "TransientError" });
    expect((await s.get(Network)).status).toEqual({ id, conditions: expect.anything() });
    clear();
    expect(await s.settled(Network)).toMatchObject({ id, resource: { name: s.name } });
    await s.edit(Network, { resyncPeriod: null });
  });

  test.concurrent.each([
    ["error", { outcome: "error", error: "second failed" }, { reason: "TransientError", message: "second failed" }],
    ["nothing", { requeueAfterMs: 1000 }, { reason: "Progressing", message: "first waits\nthird waits" }],
    ["terminal", { outcome: "terminal" }, { reason: "InvalidConfiguration", message: "second gave up" }],
  ])("every updater runs, and their outcomes merge (%s)", async (behaviour, run, progressing) => {
    const s = await world.scene();
    await world.env.client.create(Stub, { metadata: s.key(), spec: { behaviour } });
    await s.progressing(Stub, progressing);
    await s.available(Stub, { status: "True" });
    await eventually(() => s.runs("stub")[0]).toMatchObject(run);
    await eventually(() => JSON.stringify(world.env.logs)).toMatch(
      new RegExp([1, 2, 3].map((n) => `updater ${n} of ${s.name} ran`).join(".*")),
    );
    await s.delete(Stub);
  });
});

describe("deleting", () => {
  test.concurrent("a Network outlasts its Subnet, in Neutron too", async () => {
    const s = await world.scene();
    await Promise.all([s.network(), s.subnet()]);
    await s.settled(Subnet);
    await s.delete(Network);
    await s.waiting(Network, `Waiting for finalizer ${GROUP}/subnet to be removed`);
    await s.quiet();
    expect(timers(s.runs("network"))).toEqual([]);
    expect(await s.inNeutron("networks")).toHaveLength(1);
    await s.delete(Subnet);
    await s.gone(Network);
    expect(s.calls(/^DELETE/).map(({ line }) => line)).toEqual(["DELETE /v2.0/subnets/ID", "DELETE /v2.0/networks/ID"]);
  });

  test.concurrent("deleting Secret, Network and Subnet together leaves nothing", async () => {
    const s = await world.scene();
    const [net, sub] = await applySample(s);
    await s.settled(Subnet, sub);
    await Promise.all([s.delete(Secret, SECRET), s.delete(Network, net), s.delete(Subnet, sub)]);
    await s.gone(Secret, SECRET);
    expect([await s.get(Network, net), await s.get(Subnet, sub)]).toEqual([undefined, undefined]);
    expect([await s.inNeutron("networks", net), await s.inNeutron("subnets", sub)]).toEqual([[], []]);
  });

  test.concurrent.each(["detach", "unmanaged"])("%s leaves the network in Neutron", async (policy) => {
    const s = await world.scene();
    if (policy === "detach") await s.network({}, { managedOptions: { onDelete: "detach" } });
    else await s.imported(Network, { id: (await makeNetwork({ name: s.name })).id });
    await s.settled(Network);
    await s.delete(Network);
    await s.gone(Network);
    expect(s.calls(/^DELETE/)).toEqual([]);
    expect(await s.inNeutron("networks")).toHaveLength(1);
  });

  test.concurrent("a network in use keeps its finalizer until the port goes", async () => {
    const s = await world.scene();
    await s.network();
    const port = await world.neutron("POST", "ports", { port: { network_id: (await s.settled(Network)).id } });
    await s.delete(Network);
    await s.transient(Network, "409: NetworkInUse");
    expect(await s.finalizers(Network)).toEqual([`${GROUP}/network`]);
    await world.neutron("DELETE", `ports/${port.id}`);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });
});

describe("credentials", () => {
  test.concurrent("a wrong password is reported without being shown, until the Secret is corrected", async () => {
    const s = await world.scene({ secret: false });
    await s.secret({ auth: { password: "not-the-password" } });
    await s.network();
    await s.transient(Network, "auth/tokens answered 401");
    expect(JSON.stringify(await s.get(Network))).not.toContain("not-the-password");
    expect(await s.finalizers(Network)).toEqual([]);
    await s.secret();
    await s.settled(Network);
    expect((await s.get(Network)).metadata.generation).toBe(1);
  });

  test.concurrent("one login serves every pass, until its token is revoked", async () => {
    const s = await world.scene();
    await s.network({ tags: ["a"] });
    await s.settled(Network);
    await s.subnet();
    await s.settled(Subnet);
    expect(s.calls(LOGIN)).toHaveLength(1);

    const token = s.calls(LOGIN)[0].reply.headers["X-Subject-Token"];
    const headers = { "X-Auth-Token": token, "X-Subject-Token": token };
    await fetch(`${world.openstack.origins[0]}/v3/auth/tokens`, { method: "DELETE", headers });
    const before = s.calls().length;
    await s.edit(Network, { resyncPeriod: "0" });
    await s.settled(Network);
    expect(
      s
        .calls()
        .map(({ line, reply }) => `${line} ${reply.status}`)
        .slice(before),
    ).toEqual(["GET /v2.0/networks/ID 401", "POST /v3/auth/tokens 201", "GET /v2.0/networks/ID 200"]);
  });
});

test("a settled object costs no call and no write, on a label change or a restart", async () => {
  const s = await world.scene();
  await s.network();
  await s.settled(Network);
  await s.quiet();
  const [calls, runs] = [s.calls().length, s.runs("network").length];

  await world.env.client.patch(Network, s.key(), { metadata: { labels: { team: "a" } } });
  await eventually(() => s.runs("network").length).toBeGreaterThan(runs);
  const beforeRestart = s.runs("network").length;
  await world.env.evict("network", s.key());
  await world.env.restartRelay();
  await eventually(() => s.runs("network").length).toBeGreaterThan(beforeRestart);

  expect(s.calls()).toHaveLength(calls);
  for (const run of s.runs("network").slice(runs)) expect(run).toMatchObject({ outcome: "success", writes: [] });
});
