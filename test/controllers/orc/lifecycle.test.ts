import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile, rm } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer, type Server } from "node:tls";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { defineLifecycle, Network, Subnet } from "../../../src/controllers/orc/index.ts";
import { defineKind, schemas, timestamp } from "../../../src/index.ts";
import { Namespace, Secret } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { Bucket } from "./bucket.ts";
import { startBucketApi } from "./bucket-api.ts";
import { answer, dropReply } from "./proxy.ts";
import { Stub } from "./stub.ts";
import { GROUP, LOGIN, loseId, NEUTRON_WRITE, SECRET, startWorld, type World } from "./world.ts";

// Here OpenStack is reached through the relay, as a private cloud is. In scenarios.test.ts it is called directly.
let world: World;
let api: Awaited<ReturnType<typeof startBucketApi>>;
let tls: { server: Server; origin: string; certificate: string };

async function terminateTls(origin) {
  const request = "req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=cloud -addext subjectAltName=IP:127.0.0.1";
  const pem = execFileSync("openssl", request.split(" "), { encoding: "utf8", stdio: "pipe" });
  const server = createServer({ key: pem, cert: pem }, (socket) =>
    pipeline(socket, connect(Number(new URL(origin).port), "127.0.0.1"), socket, () => {}),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const certificate = pem.slice(pem.indexOf("-----BEGIN CERTIFICATE"));
  return { server, origin: `https://127.0.0.1:${server.address().port}`, certificate };
}

beforeAll(async () => {
  api = await startBucketApi();
  world = await startWorld(async (proxy) => {
    tls = await terminateTls(proxy.origin);
    const patient = { createGracePeriod: "10m" };
    return {
      crds: [Bucket, Stub],
      settings: {
        network: patient,
        subnet: { ...patient, caBundle: tls.certificate },
        bucket: { url: api.origin, resyncPeriod: "2s" },
      },
      relay: { origins: [{ origin: proxy.origin }, { origin: tls.origin }] },
    };
  });
});
afterAll(async () => {
  await world?.stop();
  await api?.stop();
  tls?.server.close();
});

const CREATE = /^POST \/v2.0\/networks$/;

describe("a crash at any point leaves exactly one of each, and deletion leaves none", () => {
  async function wholeLife(s) {
    await Promise.all([s.network({ tags: ["a"] }), s.subnet({ tags: ["a"] })]);
    const [network, subnet] = [await s.settled(Network), await s.settled(Subnet)];
    expect(await s.inNeutron("networks")).toMatchObject([{ id: network.id, tags: ["a"], subnets: [subnet.id] }]);
    expect(await s.inNeutron("subnets")).toMatchObject([{ id: subnet.id, tags: ["a"] }]);
    await Promise.all([s.delete(Secret, SECRET), s.delete(Network), s.delete(Subnet)]);
    for (const kind of [Subnet, Network]) await s.gone(kind);
    await s.gone(Secret, SECRET);
    expect([await s.inNeutron("networks"), await s.inNeutron("subnets")]).toEqual([[], []]);
  }

  test.concurrent.each([
    ["is refused", { status: 503 }],
    ["loses its reply", "lose-reply"],
    ["is the last act of its run", "cut-off"],
  ])(
    "when each write to the cluster, the first time, %s",
    async (_, fault) => {
      const s = await world.scene();
      const struck = new Set<string>();
      const arm = () => world.env.faults.onWrite(isNew, fault);
      function isNew({ namespace, resource, body }) {
        const step = JSON.stringify([resource, body], (key, value) =>
          /Time$|^resourceVersion$/.test(key) ? "" : value,
        );
        // A report of the injected fault is no step of the lifecycle.
        if (namespace !== s.name || struck.has(step) || step.includes("TransientError")) return false;
        queueMicrotask(arm);
        return !!struck.add(step);
      }
      arm();
      await wholeLife(s);
      expect(struck.size).toBeGreaterThanOrEqual(15);
    },
    240_000,
  );

  test.concurrent("when each call to OpenStack, the first time, loses its reply", async () => {
    const s = await world.scene();
    const struck = new Set<string>();
    s.inject(/./, (forward, call) =>
      struck.has(call.line) ? forward() : struck.add(call.line) && dropReply(forward, call),
    );
    await wholeLife(s);
    expect(struck.size).toBe(11);
  }, 240_000);

  /** Lets a create reach Neutron only when told to, long after its caller has had `reply`. */
  function holdCreate(s, reply) {
    const held = Promise.withResolvers();
    const hold = (forward) => {
      held.resolve(forward);
      return reply;
    };
    s.inject(CREATE, hold, 1);
    return held.promise;
  }

  test.concurrent("when Cloudflare answers 520 to a create that Neutron finishes late", async () => {
    const s = await world.scene();
    const held = holdCreate(s, Promise.resolve({ status: 520 }));
    await s.network();
    await s.transient(Network, "may still take effect");
    await world.env.reconcile("network", s.key());
    await (await held)();
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
    expect(s.calls(CREATE)).toHaveLength(1);
  });

  test.concurrent("when a gateway gives up on a create that Neutron finishes after the object is deleted", async () => {
    const s = await world.scene();
    const held = holdCreate(s, Promise.resolve({ status: 504 }));
    await s.network();
    await s.transient(Network, "may still take effect");
    await s.delete(Network);
    await s.quiet();
    await world.env.reconcile("network", s.key());
    await (await held)();
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test("when the relay stops during a create that Neutron finishes late", async () => {
    const s = await world.scene();
    const held = holdCreate(s, new Promise(() => {}));
    await s.network();
    const land = await held;
    await world.env.restartRelay();
    await s.transient(Network, "may still take effect");
    await land();
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
  });
});

describe("the lifecycle", () => {
  test.concurrent("an unparsable resyncPeriod is terminal, and no obstacle to deletion", async () => {
    const s = await world.scene();
    await s.network();
    await s.settled(Network);
    await s.edit(Network, { resyncPeriod: "daily" });
    const message = expect.stringContaining('spec.resyncPeriod: invalid duration "daily"');
    await s.progressing(Network, { status: "False", reason: "InvalidConfiguration", message });
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("a terminal error whose status write fails is still shown", async () => {
    const s = await world.scene();
    world.env.faults.onWrite(({ namespace, subresource }) => namespace === s.name && !!subresource, { status: 503 });
    await s.network({}, { resyncPeriod: "daily" });
    await s.progressing(Network, { reason: "InvalidConfiguration" });
    expect(s.runs("network")[0].outcome).toBe("error");
  });

  test.concurrent("an edit made while the id is being written is not reported as done", async () => {
    const s = await world.scene();
    world.env.faults.onWrite(
      ({ namespace, body }) => namespace === s.name && !!body?.status?.id,
      () => s.edit(Network, { resource: { description: "late" } }),
    );
    await s.network();
    await eventually(() => s.inNeutron("networks")).toMatchObject([{ description: "late" }]);
  });

  test.concurrent.each(["id", "conditions"])(
    "an object that replaces another in mid-run is not left with its %s",
    async (field) => {
      const s = await world.scene();
      async function replace() {
        await s.delete(Network);
        await world.env.client.patch(Network, s.key(), { metadata: { finalizers: null } });
        await s.network({ name: `${s.name}-2` });
      }
      world.env.faults.onWrite(({ namespace, body }) => namespace === s.name && !!body?.status?.[field], replace);
      await s.network();
      await eventually(async () => (await s.get(Network))?.spec.resource.name).toBe(`${s.name}-2`);
      const { id } = await s.settled(Network);
      expect(await s.inNeutron("networks", `${s.name}-2`)).toMatchObject([{ id }]);
      // The first network may be left or cleaned up, but never taken over and renamed.
      expect(s.calls(CREATE).at(-1).reply.body.network).toMatchObject({ id, name: `${s.name}-2` });
    },
  );

  test.concurrent("nothing starts to use a Secret that is being deleted, and changing secretName releases it", async () => {
    const s = await world.scene();
    await s.network();
    await s.settled(Network);
    await s.delete(Secret, SECRET);
    await s.subnet();
    await s.transient(Subnet, `Secret/${SECRET} is being deleted`);
    await s.secret({ name: "next" });
    for (const kind of [Network, Subnet]) await s.edit(kind, { cloudCredentialsRef: { secretName: "next" } });
    await s.gone(Secret, SECRET);
    await s.settled(Subnet);
  });

  test.concurrent("deleting the namespace leaves nothing behind", async () => {
    const s = await world.scene();
    await Promise.all([s.network(), s.subnet()]);
    await s.settled(Subnet);
    await world.env.client.delete(Namespace, s.name);
    await s.gone(Secret, SECRET);
    expect([await s.inNeutron("networks"), await s.inNeutron("subnets")]).toEqual([[], []]);
  });

  test.concurrent("deletion does not wait for what only creation needs", async () => {
    const s = await world.scene();
    await world.env.client.create(Stub, { metadata: s.key(), spec: { behaviour: "terminal" } });
    await s.available(Stub, { status: "True" });
    await s.edit(Stub, { behaviour: "unready" });
    await s.waiting(Stub, "cannot connect yet");
    await s.delete(Stub);
    await s.gone(Stub);
  });

  test.concurrent("an actuator that creates nothing is a transient error", async () => {
    const s = await world.scene();
    await world.env.client.create(Stub, { metadata: s.key(), spec: { behaviour: "no-resource" } });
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
    expect(() => defineLifecycle({ name: "bad", kind })).toThrow("must declare id, conditions, lastSyncTime");
  });
});

describe("Neutron", () => {
  test.concurrent("a network that is not ACTIVE is polled until it is", async () => {
    const s = await world.scene();
    const clear = s.inject(/^POST \/v2.0|networks\/ID$/, async (forward) => {
      const { status, body } = await forward();
      return { status, body: { network: { ...body.network, status: "BUILD", created_at: "2024-05-06T07:08:09" } } };
    });
    await s.network();
    await s.available(Network, { status: "False", message: "Waiting for OpenStack resource to be ready" });
    expect((await s.get(Network)).status.resource.createdAt).toBe("2024-05-06T07:08:09Z");
    expect(await world.env.reconcile("network", s.key())).toMatchObject({ requeueAfterMs: 15_000 });
    clear();
    await world.env.reconcile("network", s.key());
    await s.settled(Network);
  });

  test.concurrent("a proxy's 404 does not make it forget a network", async () => {
    const s = await world.scene();
    await s.network();
    await s.settled(Network);
    const clear = s.inject(/v2.0/, answer(404));
    await s.delete(Network);
    await s.transient(Network, "answered 404");
    clear();
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

  test.concurrent("another project's shared namesake is not adopted, but can be imported", async () => {
    const s = await world.scene();
    const theirs = { name: s.name, shared: true };
    await world.admin("POST", "networks", { network: theirs });
    const external = await world.admin("POST", "networks", { network: { ...theirs, "router:external": true } });
    await s.network();
    expect((await s.settled(Network)).resource.projectID).not.toBe(external.project_id);
    await s.create(
      Network,
      { managementPolicy: "unmanaged", import: { filter: { name: s.name, external: true } } },
      "public",
    );
    expect((await s.settled(Network, "public")).id).toBe(external.id);
  });

  test.concurrent("an unset Network field is reset or left alone, as documented", async () => {
    const s = await world.scene();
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
    await world.env.client.patch(Network, s.key(), [{ op: "replace", path: "/spec/resource", value: { mtu: 1300 } }]);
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
    const s = await world.scene();
    await s.network();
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
    await s.gone(Network);
  });

  test.concurrent("a Subnet's orphan is deleted even though its Network is not available", async () => {
    const s = await world.scene();
    loseId(world, s, "subnets");
    await Promise.all([s.network(), s.subnet()]);
    await s.transient(Subnet, "");
    expect(await s.inNeutron("subnets")).toHaveLength(1);
    await s.edit(Network, { resyncPeriod: "daily" });
    await s.available(Network, { status: "False" });
    await s.delete(Subnet);
    await s.gone(Subnet);
    expect(await s.inNeutron("subnets")).toEqual([]);
  });
});

describe("credentials", () => {
  test.concurrent("a broken clouds.yaml is named in a condition, and the object deletes at once", async () => {
    const s = await world.scene({ secret: false });
    await s.secret({ data: { "clouds.yaml": `clouds:\n  openstack:\n    auth:\n\tpassword: ${world.password}\n` } });
    await s.network();
    await s.transient(Network, `Secret/${SECRET}: clouds.yaml is not valid YAML at line 4: indent with spaces`);
    await Promise.all([s.delete(Network), s.delete(Secret, SECRET)]);
    await s.gone(Secret, SECRET);
    expect(await s.get(Network)).toBeUndefined();
  });

  test.concurrent("a UTF-16 clouds.yaml with CRLF and an unversioned URL works in the Worker", async () => {
    const s = await world.scene({ secret: false });
    const text = world.openstack.cloudsYaml.replaceAll(`${world.openstack.origins[0]}/v3`, `${s.identityUrl}/`);
    await s.secret({ data: { "clouds.yaml": Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le") } });
    await s.network();
    await s.settled(Network);
  });

  test.concurrent("a private CA is trusted only once it is in the Secret's key cacert, or in the setting caBundle", async () => {
    const s = await world.scene({ secret: false });
    const auth = { auth_url: `${s.identityUrl.replace(world.proxy.origin, tls.origin)}/v3` };
    await s.secret({ auth, data: { cacert: "not PEM" } });
    await s.network();
    await s.transient(Network, "self-signed certificate");
    expect(s.calls()).toEqual([]);
    await s.secret({ auth, data: { cacert: "" } });
    await s.subnet();
    await s.waiting(Subnet, `Waiting for Network/${s.name} to be ready`);
    await s.secret({ auth, data: { cacert: tls.certificate } });
    await s.settled(Network);
  });
});

describe("a second actuator", () => {
  const create = (s, quota) => world.env.client.create(Bucket, { metadata: s.key(), spec: { resource: { quota } } });

  test.concurrent("is the one that the docs show", async () => {
    const source = (await readFile("test/controllers/orc/bucket.ts", "utf8")).replace(/^(import .*\n)+\n/, "");
    expect(await readFile("docs/guides/outside-resources.md", "utf8")).toContain(source);
  });

  test.concurrent("creates, updates, re-creates and deletes", async () => {
    const s = await world.scene();
    await create(s, 1);
    const { id } = await s.settled(Bucket);
    await s.edit(Bucket, { resource: { quota: 2 } });
    await s.settled(Bucket);
    expect(api.withQuota(2)).toEqual([{ id, quota: 2 }]);
    api.buckets.delete(id);
    await eventually(() => api.withQuota(2)).toHaveLength(1);
    await s.delete(Bucket);
    await s.gone(Bucket);
    expect(api.withQuota(2)).toEqual([]);
  });

  test.concurrent("makes one bucket however often the create is repeated, across an eviction", async () => {
    const s = await world.scene();
    api.lost.add(10);
    api.unlisted.add(10);
    await create(s, 10);
    await eventually(() => api.creates.filter((quota) => quota === 10).length).toBeGreaterThan(1);
    await world.env.evict("bucket", s.key());
    api.lost.delete(10);
    const { id } = await s.settled(Bucket);
    expect(api.withQuota(10)).toEqual([{ id, quota: 10 }]);
    await s.delete(Bucket);
  });

  test.concurrent("deletes a bucket whose id it never recorded", async () => {
    const s = await world.scene();
    loseId(world, s, "buckets");
    await create(s, 20);
    await eventually(() => api.withQuota(20)).toHaveLength(1);
    await s.delete(Bucket);
    await s.gone(Bucket);
    expect(api.withQuota(20)).toEqual([]);
  });
});

test("resources whose ids were never recorded are found and deleted after the Reconcilers' storage is lost", async () => {
  const { env } = world;
  const scenes = [await world.scene(), await world.scene()];
  const restores = scenes.flatMap((s) => [loseId(world, s), loseId(world, s, "buckets")]);
  for (const [i, s] of scenes.entries()) {
    await s.network();
    await env.client.create(Bucket, { metadata: s.key(), spec: { resource: { quota: 30 + i } } });
    for (const kind of [Network, Bucket]) await s.transient(kind, "a staged 503");
  }
  const [kept, deleted] = scenes;
  const [, key] = /"create":"([^"]+)"/.exec(await env.storage("bucket", kept.key()));

  const state = join(env.controlPlane.directory, "worker");
  const folders = (await readdir(state, { recursive: true })).filter((path) => path.endsWith("Reconciler"));
  for (const folder of folders) await rm(join(state, folder), { recursive: true });
  await env.worker.deploy();
  expect((await env.storage("bucket", kept.key())) ?? "").not.toContain(key);

  for (const kind of [Network, Bucket]) await deleted.delete(kind);
  for (const kind of [Network, Bucket]) await deleted.gone(kind);
  for (const restore of restores) restore();
  for (const kind of [Network, Bucket]) {
    await kept.settled(kind);
    await kept.delete(kind);
    await kept.gone(kind);
  }
  const left = [
    await kept.inNeutron("networks"),
    await deleted.inNeutron("networks"),
    api.withQuota(30),
    api.withQuota(31),
  ];
  expect(left.flat()).toEqual([]);
});

test("Projects and Routers are awaited, guarded and used once their CRDs appear", async () => {
  // Another controller serves these, and this test plays its part.
  const status = z.object({ id: z.string(), conditions: schemas.conditions() }).partial();
  const spec = z.object({ type: z.string(), routerRef: z.string(), subnetRef: z.string() }).optional();
  const [Project, Router, RouterInterface] = ["Project", "Router", "RouterInterface"].map((kind) =>
    defineKind({ group: GROUP, version: "v1alpha1", kind, spec, status }),
  );
  const { client } = world.env;
  const s = await world.scene();
  const { project_id } = await world.neutron("POST", "networks", { network: {} });
  const asAdmin = { cloudCredentialsRef: { secretName: SECRET, cloudName: "openstack-admin" } };
  await s.subnet({ routerRef: "r", projectRef: "p" }, asAdmin);
  const waits = [`Network/${s.name}`, "Router/r", "Project/p"].map((what) => `Waiting for ${what} to be created`);
  await s.waiting(Subnet, waits.join("\n"));

  await world.env.installCrds([Project, Router, RouterInterface]);
  const conditions = [
    { type: "Available", status: "True", reason: "Success", message: "", lastTransitionTime: timestamp() },
  ];
  await client.applyStatus(await client.create(Project, { metadata: s.key("p") }), { id: project_id, conditions });
  await client.applyStatus(await client.create(Router, { metadata: s.key("r") }), { id: "r", conditions });
  await s.network({ projectRef: "p" }, asAdmin);
  expect((await s.settled(Subnet)).resource.projectID).toBe(project_id);
  expect((await s.settled(Network)).resource.projectID).toBe(project_id);
  expect((await s.finalizers(Project, "p")).sort()).toEqual([`${GROUP}/network`, `${GROUP}/subnet`]);

  const link = `${s.name}-subnet`;
  expect(await s.get(RouterInterface, link)).toMatchObject({
    metadata: { ownerReferences: [{ kind: "Subnet", name: s.name, blockOwnerDeletion: true }] },
    spec: { type: "Subnet", routerRef: "r", subnetRef: s.name },
  });
  const hold = "example.com/hold";
  await client.patch(RouterInterface, s.key(link), { metadata: { finalizers: [hold] }, spec: { routerRef: "other" } });
  // Watches of two kinds keep no order, and a Subnet that is up to date does not look again.
  await s.quiet();
  await s.edit(Subnet, { resyncPeriod: "0" });
  await s.waiting(Subnet, `Waiting for routerinterface/${link} to be deleted`);

  const writes = s.calls(NEUTRON_WRITE).length;
  await Promise.all([s.delete(Project, "p"), s.delete(Router, "r"), s.delete(Network), s.delete(Subnet)]);
  await s.waiting(Subnet, `Waiting for RouterInterface/${link} to be deleted`);
  expect(s.calls(NEUTRON_WRITE)).toHaveLength(writes);
  await client.removeFinalizer(await s.get(RouterInterface, link), hold);
  await s.gone(Router, "r");
  await s.gone(Project, "p");
  expect(await s.inNeutron("networks")).toEqual([]);

  // A Subnet deletes no RouterInterface that only has the name which its own would have.
  const other = await world.scene();
  const metadata = other.key(`${other.name}-subnet`);
  await client.create(RouterInterface, { metadata, spec: { type: "Subnet", routerRef: "r", subnetRef: "elsewhere" } });
  await Promise.all([other.network(), other.subnet()]);
  await other.settled(Subnet);
  await other.delete(Subnet);
  await other.gone(Subnet);
  expect(await other.get(RouterInterface, metadata.name)).toBeDefined();
}, 240_000);

test("no password or token reaches a log, status, history, metric or storage", async () => {
  const { env, password, proxy } = world;
  const s = await world.scene();
  const echo =
    (status) =>
    async (_, { body, headers }) => ({
      status,
      body: { error: { message: `cannot use ${JSON.stringify(body)} ${headers["x-auth-token"]}` } },
    });
  const clear = s.inject(LOGIN, echo(400));
  s.inject(CREATE, echo(504));
  await s.network();
  await s.transient(Network, '"password":"***"');
  clear();
  await s.transient(Network, "may still take effect");

  const storage = await env.storage("network", s.key());
  expect(storage).toContain("unansweredCreateAt");
  const objects = await env.kubectl("get", "networks,subnets,events", "-A", "-o", "yaml");
  const everything = [storage, objects, JSON.stringify([env.logs, env.runs({})]), await env.metrics()].join();
  expect(everything).toContain("answered 504: cannot use");
  const tokens = proxy.allCalls().flatMap(({ headers }) => headers["x-auth-token"] ?? []);
  expect(tokens).not.toEqual([]);
  const encoded = (await s.get(Secret, SECRET)).data["clouds.yaml"];
  expect([password, encoded, ...new Set(tokens)].filter((secret) => everything.includes(secret))).toEqual([]);
});
