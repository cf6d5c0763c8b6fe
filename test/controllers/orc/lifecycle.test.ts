// What the controllers decide, one reconcile at a time. What needs watches, timers or the relay is in scenarios.test.ts.
import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { allOrc, defineLifecycles, Network, Subnet } from "../../../src/controllers/orc/index.ts";
import { defineKind } from "../../../src/index.ts";
import { Secret } from "../../../src/kinds.ts";
import { scenarioCluster, serverError } from "../../support/scenarios.ts";
import { Bucket, buckets } from "./bucket.ts";
import { startBucketApi } from "./bucket-api.ts";
import { startCloud } from "./cloud.ts";
import { answer, dropReply, dropRequest } from "./proxy.ts";
import { CREATE, createScene, GROUP, LOGIN, NEUTRON_WRITE, SECRET } from "./scene.ts";
import { Stub, stubs } from "./stub.ts";

const named = (name) => [...allOrc, ...buckets, ...stubs].find((controller) => controller.name === name);
let cloud;
let cluster;
let api;
beforeAll(async () => {
  api = await startBucketApi();
  cloud = await startCloud();
  cluster = await scenarioCluster("orc", {
    controller: named("network"),
    kinds: [Network, Subnet],
    crds: [Bucket, Stub],
  });
});
afterAll(() => Promise.all([cluster?.stop(), cloud?.stop(), api?.stop()]));

const LIST = /^GET \/v2.0\/networks$/;
const AMBIGUOUS = "found more than one matching OpenStack resource during";
const makeNetwork = (network) => cloud.neutron("POST", "networks", { network });

function run({ kind }, key, options = {}) {
  if (kind === "Network") return cluster.run(key, { settings: { createGracePeriod: "10m" }, ...options });
  const settings = kind === "Bucket" ? { url: api.origin, resyncPeriod: "1h" } : {};
  return cluster.reconcileOnce(named(kind.toLowerCase()), key, { settings });
}

/** Runs a controller, and again while it asks for the one-second timer that follows a change to the resource. */
async function until(check, kind, key) {
  for (let runs = 1; (await run(kind, key)).requeueAfterMs === 1000; runs++) expect(runs).toBeLessThan(5);
  return check();
}

/** A scene whose `settled`, `gone` and checks of conditions each run the controller first. */
async function scene(options?) {
  const s = await createScene(cloud, cluster, until, options);
  return {
    ...s,
    run: (kind, options?) => run(kind, s.key(), options),
    /** Makes a resync due. */
    age: (kind) =>
      cluster.client.patch(
        kind,
        s.key(),
        { status: { lastSyncTime: "2020-01-01T00:00:00Z" } },
        { subresource: "status" },
      ),
  };
}

/** Makes a run that gets its network, and cannot record the id. */
async function loseId(s) {
  const before = ({ path }) => path.includes("/status") && serverError();
  expect(await s.run(Network, { before })).toMatchObject({
    outcome: "error",
    error: expect.stringContaining("a staged 500"),
  });
}

async function expectGivesUp(s, kind) {
  expect(await s.run(kind)).toMatchObject({ outcome: "terminal", requeueAfterMs: undefined });
}

describe("creating", () => {
  test.concurrent("adopts the network whose id was lost", async () => {
    const s = await scene();
    await s.network();
    await loseId(s);
    const [{ id }] = await s.inNeutron("networks");
    expect((await s.settled(Network)).id).toBe(id);
    expect(s.calls(CREATE)).toHaveLength(1);
  });

  test.concurrent("deletes the orphan of an object that never recorded its id", async () => {
    const s = await scene();
    await s.network();
    await loseId(s);
    expect(await s.inNeutron("networks")).toHaveLength(1);
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("a failed list is an error, never a reason to create", async () => {
    const s = await scene();
    await s.network();
    await loseId(s);
    const clear = s.inject(LIST, answer(503));
    await s.transient(Network, "networks answered 503");
    await s.available(Network, { status: "False" });
    clear();
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
    expect(s.calls(CREATE)).toHaveLength(1);
  });

  test.concurrent("refuses to adopt one of two namesakes, a page apart", async () => {
    const s = await scene();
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
    const s = await scene();
    await s.network();
    await s.settled(Network);
    await s.subnet({
      gateway: { type: "IP", ip: "10.0.0.5" },
      allocationPools: [{ start: "10.0.0.2", end: "10.0.0.9" }],
    });
    await expectGivesUp(s, Subnet);
    const message = expect.stringMatching(/^invalid configuration creating resource: .*409.*Gateway ip 10.0.0.5/);
    await s.progressing(Subnet, { status: "False", reason: "InvalidConfiguration", message });
    expect(s.calls(/^POST \/v2.0\/subnets/)).toHaveLength(1);
    await s.edit(Subnet, { resource: { gateway: { ip: "10.0.0.1" } } });
    await s.settled(Subnet);
  });

  test.concurrent.each([
    ["400", answer(400), "answered 400"],
    ["500", answer(500), "answered 500"],
    ["over quota", answer(409, { NeutronError: { type: "OverQuota", message: "Quota exceeded" } }), "Quota exceeded"],
    ["a dropped connection", dropRequest, "got no answer"],
  ])("a create that meets %s is an error, and is sent again", async (_, fault, text) => {
    const s = await scene();
    const clear = s.inject(CREATE, fault);
    await s.network();
    await s.transient(Network, text);
    const again = await s.run(Network, { settings: { createGracePeriod: "0" } });
    expect(again).toMatchObject({ outcome: "error", requeueAfterMs: undefined });
    expect(s.calls(CREATE)).toHaveLength(2);
    clear();
    await s.run(Network, { settings: { createGracePeriod: "0" } });
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
  });

  test.concurrent("a create whose reply is lost is adopted, not sent again", async () => {
    const s = await scene();
    s.inject(CREATE, dropReply);
    await s.network();
    await s.transient(Network, "got no answer");
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
    expect(s.calls(CREATE)).toHaveLength(1);
  });

  test.concurrent("a create that Neutron finishes after a gateway gave up and the object was deleted is undone", async () => {
    const s = await scene();
    const held = s.holdBack(CREATE, { status: 504 });
    await s.network();
    await s.transient(Network, "answered 504");
    await s.delete(Network);
    await s.transient(Network, "may still take effect");
    await (await held)();
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("losing the first reply to each call leaves one of each resource, and deletion none", async () => {
    const s = await scene();
    const struck = new Set();
    s.inject(/./, (forward, call) =>
      struck.has(call.line) ? forward() : struck.add(call.line) && dropReply(forward, call),
    );
    async function runPastLosses(kind) {
      for (let losses = -1; struck.size > losses; await s.run(kind)) losses = struck.size;
    }
    await Promise.all([s.network({ tags: ["a"] }), s.subnet({ tags: ["a"] })]);
    const ids = [];
    for (const kind of [Network, Subnet]) {
      await runPastLosses(kind);
      ids.push((await s.settled(kind)).id);
    }
    expect(await s.inNeutron("networks")).toMatchObject([{ id: ids[0], tags: ["a"], subnets: [ids[1]] }]);
    expect(await s.inNeutron("subnets")).toMatchObject([{ id: ids[1], tags: ["a"] }]);

    for (const kind of [Subnet, Network]) {
      await s.delete(kind);
      await cluster.reconcileOnce(named("orc-network-guard"), s.key());
      await runPastLosses(kind);
      await s.gone(kind);
    }
    expect([await s.inNeutron("networks"), await s.inNeutron("subnets")]).toEqual([[], []]);
    expect(struck.size).toBe(11);
  });
});

describe("a resource that somebody else made", () => {
  const byHand = (s, name = s.name) => makeNetwork({ name, description: "by hand" });
  const adopted = (s, name?) => s.progressing(Network, { status: "False", reason: "Adopted" }, name);
  async function expectKept(s, { id, name }) {
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks", name)).toMatchObject([{ id, description: "by hand" }]);
  }

  test.concurrent("is adopted, and neither updated nor deleted", async () => {
    const s = await scene();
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

  test.concurrent("is not deleted by its name when no id was recorded", async () => {
    const s = await scene();
    const theirs = await byHand(s);
    await s.network();
    await loseId(s);
    await expectKept(s, theirs);
  });

  test.concurrent("does not pass for the result of a create that was refused", async () => {
    const s = await scene();
    s.inject(CREATE, answer(409, { NeutronError: { type: "OverQuota", message: "no quota" } }));
    await s.network();
    await s.transient(Network, "no quota");
    const theirs = await byHand(s);
    await adopted(s);
    await expectKept(s, theirs);
  });

  test.concurrent("does not pass for the object's own when it replaces that", async () => {
    const s = await scene();
    await s.network();
    await cloud.neutron("DELETE", `networks/${(await s.settled(Network)).id}`);
    const theirs = await byHand(s);
    await s.edit(Network, { resyncPeriod: "0" });
    await adopted(s);
    await expectKept(s, theirs);
  });

  test.concurrent("is replaced by one of the object's own when it vanishes", async () => {
    const s = await scene();
    const { id } = await byHand(s);
    await s.network();
    await adopted(s);
    await cloud.neutron("DELETE", `networks/${id}`);
    await s.edit(Network, { resyncPeriod: "0" });
    await s.settled(Network);
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent.each(["kept", "deleted"])(
    "is not taken for one whose id was lost, when the object is renamed to it and then %s",
    async (fate) => {
      const s = await scene();
      const theirs = await byHand(s, `${s.name}-2`);
      await s.network();
      await loseId(s);
      const [{ id }] = await s.inNeutron("networks");
      await s.edit(Network, { resource: { name: theirs.name } });
      if (fate === "kept") {
        expect(await s.settled(Network)).toMatchObject({ id, resource: { name: theirs.name } });
      }
      await expectKept(s, theirs);
      expect(await s.inNeutron("networks")).toEqual([]);
    },
  );

  test.concurrent("is not claimed by the copy of an object that was creating it", async () => {
    const s = await scene();
    await s.network({ name: s.name });
    await loseId(s);
    const { metadata, spec } = await s.get(Network);
    expect(metadata.annotations).toHaveProperty(["outrigger.dev/creating"]);
    await cluster.client.create(Network, { metadata: { ...s.key("copy"), annotations: metadata.annotations }, spec });
    await adopted(s, "copy");
    await s.delete(Network, "copy");
    await s.gone(Network, "copy");
    expect(await s.inNeutron("networks")).toMatchObject([{ id: (await s.settled(Network)).id }]);
  });

  test.concurrent("is the object's own if its id is in a status that an earlier controller wrote", async () => {
    const s = await scene();
    const { id } = await byHand(s);
    await s.network({ description: "ours" });
    await cluster.client.patch(Network, s.key(), { status: { id } }, { subresource: "status" });
    expect(await s.settled(Network)).toMatchObject({ id, resource: { description: "ours" } });
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });
});

describe("importing", () => {
  test.concurrent("by id, it settles and never writes to Neutron", async () => {
    const s = await scene();
    const { id } = await makeNetwork({ name: "theirs", description: "by hand" });
    await s.imported(Network, { id });
    expect(await s.settled(Network)).toMatchObject({ id, resource: { name: "theirs", description: "by hand" } });
    expect(s.calls(NEUTRON_WRITE)).toEqual([]);
  });

  test.concurrent("by an id that does not exist, it gives up", async () => {
    const s = await scene();
    await s.imported(Network, { id: crypto.randomUUID() });
    await expectGivesUp(s, Network);
    const message = "referenced resource does not exist in OpenStack";
    await s.progressing(Network, { status: "False", reason: "UnrecoverableError", message });
    expect(s.calls(/networks/)).toHaveLength(1);
  });

  test.concurrent("by filter, it polls every 15 s and takes only the match", async () => {
    const s = await scene();
    await s.imported(Network, { filter: { name: s.name, tags: ["a", "b"], notTagsAny: ["old"] } });
    await s.waiting(Network, "Waiting for OpenStack resource to be created externally");
    const tagged = async (tags) => {
      const { id } = await makeNetwork({ name: s.name });
      await cloud.neutron("PUT", `networks/${id}/tags`, { tags });
      return id;
    };
    await tagged(["a"]);
    await cloud.neutron("PUT", `networks/${await tagged(["old"])}/tags`, { tags: ["a", "b", "old"] });
    expect(await s.run(Network)).toMatchObject({ requeueAfterMs: 15_000 });
    expect((await s.get(Network)).status.id).toBeUndefined();
    const id = await tagged(["a", "b", "c"]);
    expect((await s.settled(Network)).id).toBe(id);
  });

  test.concurrent("by a filter with two matches, it fails until the filter is narrowed", async () => {
    const s = await scene();
    await makeNetwork({ name: s.name });
    const { id } = await makeNetwork({ name: s.name, description: "this one" });
    await s.imported(Network, { filter: { name: s.name } });
    const failed = { status: "False", reason: "InvalidConfiguration", message: `${AMBIGUOUS} import` };
    await s.progressing(Network, failed);
    await s.available(Network, failed);
    await s.edit(Network, { import: { filter: { description: "this one" } } });
    expect((await s.settled(Network)).id).toBe(id);
  });

  test.concurrent("another project's shared namesake is not adopted, but can be imported", async () => {
    const s = await scene();
    const theirs = { name: s.name, shared: true };
    await cloud.admin("POST", "networks", { network: theirs });
    const external = await cloud.admin("POST", "networks", { network: { ...theirs, "router:external": true } });
    await s.network();
    expect((await s.settled(Network)).resource.projectID).not.toBe(external.project_id);
    await s.create(
      Network,
      { managementPolicy: "unmanaged", import: { filter: { name: s.name, external: true } } },
      "public",
    );
    expect((await s.settled(Network, "public")).id).toBe(external.id);
  });
});

describe("updating", () => {
  test.concurrent("description and tags change with one PUT each, and no 412", async () => {
    const s = await scene();
    await s.network();
    const { revisionNumber } = (await s.settled(Network)).resource;
    await s.edit(Network, { resource: { description: "new", tags: ["b", "a"] } });
    expect((await s.settled(Network)).resource).toMatchObject({ description: "new", tags: ["a", "b"] });
    expect(s.calls(/^PUT/).map(({ body, headers, reply }) => [body, headers["if-match"], reply.status])).toEqual([
      [{ network: { description: "new" } }, `revision_number=${revisionNumber}`, 200],
      [{ tags: ["a", "b"] }, undefined, 200],
    ]);
  });

  test.concurrent("a resync, once it is due, restores a changed name and re-creates a deleted network", async () => {
    const s = await scene();
    await s.network({}, { resyncPeriod: "1h" });
    // A resync waits up to a fifth longer than its period.
    expect((await s.run(Network)).requeueAfterMs).toSatisfy((ms) => ms >= 3_600_000 && ms <= 4_320_000);
    const { id } = await s.settled(Network);
    await cloud.neutron("PUT", `networks/${id}`, { network: { name: "drifted" } });
    expect((await s.run(Network)).requeueAfterMs).toSatisfy((ms) => ms > 3_000_000 && ms <= 3_600_000);
    expect(await s.inNeutron("networks")).toEqual([]);
    await s.age(Network);
    await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);

    await cloud.neutron("DELETE", `networks/${id}`);
    await s.age(Network);
    const again = await s.settled(Network);
    expect(again.id).not.toBe(id);
    expect(await s.inNeutron("networks")).toMatchObject([{ id: again.id }]);
  });

  test.concurrent("an imported network that is deleted is unrecoverable", async () => {
    const s = await scene();
    const { id } = await makeNetwork({ name: s.name });
    await s.imported(Network, { id }, { resyncPeriod: "1h" });
    await s.settled(Network);
    await cloud.neutron("DELETE", `networks/${id}`);
    await s.age(Network);
    const message = "resource has been deleted from OpenStack";
    await s.available(Network, { status: "False", reason: "UnrecoverableError", message });
    expect((await s.get(Network)).status.id).toBe(id);
    expect(s.calls(NEUTRON_WRITE)).toEqual([]);
  });

  test.concurrent("an outage makes availability unknown, and keeps the id", async () => {
    const s = await scene();
    await s.network({}, { resyncPeriod: "1h" });
    const { id } = await s.settled(Network);
    await s.edit(Network, { resyncPeriod: "2h" });
    const clear = s.inject(/v2.0/, answer(503));
    await s.available(Network, { status: "Unknown", reason: "TransientError" });
    expect((await s.get(Network)).status).toEqual({ id, conditions: expect.anything() });
    clear();
    expect(await s.settled(Network)).toMatchObject({ id, resource: { name: s.name } });
  });

  test.concurrent("an unparsable resyncPeriod is terminal, and no obstacle to deletion", async () => {
    const s = await scene();
    await s.network();
    await s.settled(Network);
    await s.edit(Network, { resyncPeriod: "daily" });
    const message = expect.stringContaining('spec.resyncPeriod: invalid duration "daily"');
    await s.progressing(Network, { status: "False", reason: "InvalidConfiguration", message });
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("a network that is not ACTIVE is polled until it is", async () => {
    const s = await scene();
    const clear = s.inject(/^POST \/v2.0|networks\/ID$/, async (forward) => {
      const { status, body } = await forward();
      return { status, body: { network: { ...body.network, status: "BUILD", created_at: "2024-05-06T07:08:09" } } };
    });
    await s.network();
    await s.available(Network, { status: "False", message: "Waiting for OpenStack resource to be ready" });
    expect((await s.get(Network)).status.resource.createdAt).toBe("2024-05-06T07:08:09Z");
    expect(await s.run(Network)).toMatchObject({ requeueAfterMs: 15_000 });
    clear();
    await s.settled(Network);
  });

  test.concurrent("an unset Network field is reset or left alone, as documented", async () => {
    const s = await scene();
    const set = {
      description: "x",
      adminStateUp: false,
      shared: true,
      external: true,
      mtu: 1400,
      portSecurityEnabled: false,
    };
    await s.network(
      { ...set, tags: ["a"] },
      { cloudCredentialsRef: { secretName: SECRET, cloudName: "openstack-admin" } },
    );
    expect((await s.settled(Network)).resource).toMatchObject(set);
    await cluster.client.patch(Network, s.key(), [{ op: "replace", path: "/spec/resource", value: { mtu: 1300 } }]);
    await s.settled(Network);
    expect(s.calls(/^PUT/).slice(1)).toMatchObject([
      { headers: { "if-match": expect.any(String) } },
      { body: { tags: [] } },
    ]);
    expect(s.calls(/^PUT/)[1].body).toEqual({
      network: { description: "", admin_state_up: true, shared: false, mtu: 1300 },
    });
  });

  test.concurrent("addresses that Neutron respells settle, and Subnet fields update", async () => {
    const s = await scene();
    await s.network();
    await s.settled(Network);
    await s.subnet({
      ipVersion: 6,
      cidr: "2001:DB8:0::/64",
      gateway: { type: "IP", ip: "2001:DB8:0:0::1" },
      allocationPools: [{ start: "2001:db8::0010", end: "2001:DB8::FF" }],
      hostRoutes: [{ destination: "2001:db8:1::/64", nextHop: "2001:DB8::0002" }],
      dnsNameservers: ["2001:DB8::53", "2001:db8::54"],
    });
    const { id, resource } = await s.settled(Subnet);
    expect(resource).toMatchObject({ gatewayIP: "2001:db8::1", hostRoutes: [{ nextHop: "2001:db8::2" }] });
    expect(s.calls(/^PUT/)).toEqual([]);

    const dns = ["2001:db8::54", "2001:db8::53"];
    await s.edit(Subnet, {
      resource: { gateway: { type: "None" }, hostRoutes: null, dnsNameservers: dns, enableDHCP: false },
    });
    await s.settled(Subnet);
    const subnet = { gateway_ip: null, host_routes: [], dns_nameservers: dns, enable_dhcp: false };
    expect(s.calls(/^PUT/).map(({ body, headers }) => [body, headers["if-match"]])).toEqual([
      [{ subnet }, "revision_number=0"],
    ]);

    const filter = { networkRef: s.name, cidr: "2001:DB8:0::/64", ipVersion: 6 };
    await s.create(Subnet, { managementPolicy: "unmanaged", import: { filter } }, "copy");
    expect((await s.settled(Subnet, "copy")).id).toBe(id);
    // An import does not guard its Network.
    await Promise.all([s.delete(Network), s.delete(Subnet)]);
    await s.gone(Subnet);
    await cluster.reconcileOnce(named("orc-network-guard"), s.key());
    await s.gone(Network);
  });
});

describe("deleting", () => {
  test.concurrent("the shared guard takes each kind's finalizer off a Secret once that kind is done with it", async () => {
    const s = await scene();
    const [ofNetworks, ofSubnets] = [`${GROUP}/network`, `${GROUP}/subnet`];
    await cluster.client.patch(Secret, s.key(SECRET), { metadata: { finalizers: [ofNetworks, ofSubnets] } });
    await Promise.all([s.network(), s.subnet()]);
    async function finalizersWithout(kind, name?) {
      await s.delete(kind, name);
      await cluster.reconcileOnce(named("orc-secret-guard"), s.key(SECRET));
      return (await s.get(Secret, SECRET))?.metadata.finalizers;
    }
    expect(await finalizersWithout(Secret, SECRET)).toEqual([ofNetworks, ofSubnets]);
    expect(await finalizersWithout(Subnet)).toEqual([ofNetworks]);
    expect(await finalizersWithout(Network)).toBeUndefined();
  });

  test.concurrent.each(["detach", "unmanaged"])("%s leaves the network in Neutron", async (policy) => {
    const s = await scene();
    if (policy === "detach") await s.network({}, { managedOptions: { onDelete: "detach" } });
    else await s.imported(Network, { id: (await makeNetwork({ name: s.name })).id });
    await s.settled(Network);
    await s.delete(Network);
    await s.gone(Network);
    expect(s.calls(/^DELETE/)).toEqual([]);
    expect(await s.inNeutron("networks")).toHaveLength(1);
  });

  test.concurrent("a network in use keeps its finalizer until the port goes", async () => {
    const s = await scene();
    await s.network();
    const port = await cloud.neutron("POST", "ports", { port: { network_id: (await s.settled(Network)).id } });
    await s.delete(Network);
    await s.transient(Network, "409: NetworkInUse");
    expect(await s.finalizers(Network)).toEqual([`${GROUP}/network`]);
    await cloud.neutron("DELETE", `ports/${port.id}`);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("a proxy's 404 does not make it forget a network", async () => {
    const s = await scene();
    await s.network();
    await s.settled(Network);
    const clear = s.inject(/v2.0/, answer(404));
    await s.delete(Network);
    await s.transient(Network, "answered 404");
    clear();
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("a Subnet's orphan is deleted even though its Network is not available", async () => {
    const s = await scene();
    await Promise.all([s.network(), s.subnet()]);
    await s.settled(Network);
    s.inject(/^POST \/v2.0\/subnets/, dropReply);
    await s.transient(Subnet, "got no answer");
    expect(await s.inNeutron("subnets")).toHaveLength(1);
    await s.edit(Network, { resyncPeriod: "daily" });
    await s.available(Network, { status: "False" });
    await s.delete(Subnet);
    await s.gone(Subnet);
    expect(await s.inNeutron("subnets")).toEqual([]);
  });
});

describe("credentials", () => {
  test.concurrent("a wrong password is reported without being shown, until the Secret is corrected", async () => {
    const s = await scene({ secret: false });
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
    const s = await scene();
    await s.network({ tags: ["a"] });
    await s.settled(Network);
    await s.subnet();
    await s.settled(Subnet);
    expect(s.calls(LOGIN)).toHaveLength(1);

    const token = s.calls(LOGIN)[0].reply.headers["X-Subject-Token"];
    const headers = { "X-Auth-Token": token, "X-Subject-Token": token };
    await fetch(`${cloud.openstack.origins[0]}/v3/auth/tokens`, { method: "DELETE", headers });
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

describe("any actuator", () => {
  test.concurrent.each([
    ["error", { outcome: "error", error: "second failed" }, { reason: "TransientError", message: "second failed" }],
    ["nothing", { requeueAfterMs: 1000 }, { reason: "Progressing", message: "first waits\nthird waits" }],
    ["terminal", { outcome: "terminal" }, { reason: "InvalidConfiguration", message: "second gave up" }],
  ])("every updater runs, and their outcomes merge (%s)", async (behaviour, ending, progressing) => {
    const s = await scene();
    await cluster.client.create(Stub, { metadata: s.key(), spec: { behaviour } });
    const { logs, ...result } = await s.run(Stub);
    expect(result).toMatchObject(ending);
    expect(logs.map(({ message }) => message)).toEqual([1, 2, 3].map((n) => `updater ${n} of ${s.name} ran`));
    expect((await s.get(Stub)).status.conditions).toMatchObject([{ type: "Available", status: "True" }, progressing]);
  });

  test.concurrent("deletion does not wait for what only creation needs", async () => {
    const s = await scene();
    await cluster.client.create(Stub, { metadata: s.key(), spec: { behaviour: "terminal" } });
    await s.available(Stub, { status: "True" });
    await s.edit(Stub, { behaviour: "unready" });
    await s.waiting(Stub, "cannot connect yet");
    await s.delete(Stub);
    await s.gone(Stub);
  });

  test.concurrent("an actuator that creates nothing is a transient error", async () => {
    const s = await scene();
    await cluster.client.create(Stub, { metadata: s.key(), spec: { behaviour: "no-resource" } });
    await s.transient(Stub, "gave no resource");
    await s.delete(Stub);
    await s.gone(Stub);
  });

  test.concurrent("a kind whose status would drop the id is refused", () => {
    const kind = defineKind({
      group: "example.com",
      version: "v1",
      kind: "Bad",
      status: z.object({ resource: z.int() }),
    });
    expect(() => defineLifecycles("all", [{ name: "bad", kind }])).toThrow("must declare id, conditions, lastSyncTime");
  });
});

describe("a second actuator", () => {
  const create = (s, quota) => cluster.client.create(Bucket, { metadata: s.key(), spec: { resource: { quota } } });

  test.concurrent("is the one that the docs show", async () => {
    const source = (await readFile("test/controllers/orc/bucket.ts", "utf8")).replace(/^(import .*\n)+\n/, "");
    expect(await readFile("docs/controllers.md", "utf8")).toContain(source);
  });

  test.concurrent("creates, updates, re-creates and deletes", async () => {
    const s = await scene();
    await create(s, 1);
    const { id } = await s.settled(Bucket);
    await s.edit(Bucket, { resource: { quota: 2 } });
    await s.settled(Bucket);
    expect(api.withQuota(2)).toEqual([{ id, quota: 2 }]);
    api.buckets.delete(id);
    await s.age(Bucket);
    await s.settled(Bucket);
    expect(api.withQuota(2)).toHaveLength(1);
    await s.delete(Bucket);
    await s.gone(Bucket);
    expect(api.withQuota(2)).toEqual([]);
  });

  test.concurrent("deletes a bucket whose id it never recorded", async () => {
    const s = await scene();
    await create(s, 20);
    api.lost.add(20);
    await s.transient(Bucket, "no answer");
    expect(api.withQuota(20)).toHaveLength(1);
    await s.delete(Bucket);
    await s.gone(Bucket);
    expect(api.withQuota(20)).toEqual([]);
  });
});
