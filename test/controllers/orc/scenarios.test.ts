// What needs watches, timers, the relay or workerd. OpenStack is reached through the relay, as a private cloud is.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdir, readFile, rm } from "node:fs/promises";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createServer, type Server } from "node:tls";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import * as z from "zod";
import { Network, Subnet } from "../../../src/controllers/orc/index.ts";
import { defineKind, schemas, timestamp } from "../../../src/index.ts";
import { Namespace, Secret } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { Bucket } from "./bucket.ts";
import { startBucketApi } from "./bucket-api.ts";
import { answer } from "./proxy.ts";
import { CREATE, GROUP, LOGIN, NEUTRON_WRITE, SECRET } from "./scene.ts";
import { startWorld, type World } from "./world.ts";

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
      crds: [Bucket],
      settings: {
        network: patient,
        subnet: { ...patient, caBundle: tls.certificate },
        bucket: { url: api.origin },
        stub: { enabled: false },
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

/** Refuses every write of `status.id` in a scene, until the function it gives is called. */
function loseIds({ name }) {
  return world.env.faults.intercept(
    ({ namespace, body }) => namespace === name && body?.status?.id,
    (_, send) => send({ status: 503 }),
  );
}

describe("side by side", () => {
  test.concurrent("deleting the namespace leaves nothing behind", async () => {
    const s = await world.scene();
    await Promise.all([s.network(), s.subnet()]);
    await s.settled(Subnet);
    await world.env.client.delete(Namespace, s.name);
    await s.gone(Secret, SECRET);
    expect([await s.inNeutron("networks"), await s.inNeutron("subnets")]).toEqual([[], []]);
  });

  test.concurrent("the sample settles, with one POST each and upstream's finalizers and managers, and leaves nothing", async () => {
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

    await Promise.all([s.delete(Secret, SECRET), s.delete(Network, net), s.delete(Subnet, sub)]);
    await s.gone(Secret, SECRET);
    expect([await s.get(Network, net), await s.get(Subnet, sub)]).toEqual([undefined, undefined]);
    expect([await s.inNeutron("networks", net), await s.inNeutron("subnets", sub)]).toEqual([[], []]);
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
    await s.retry(Network);
    await s.settled(Subnet);
    expect(await s.finalizers(Network)).toContain(`${GROUP}/subnet`);
    expect(timers(s.runs("subnet"))).toEqual([]);
  });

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

  test.concurrent("an adopted network is updated and deleted while an annotation says so", async () => {
    const s = await world.scene();
    const adopted = () => s.progressing(Network, { status: "False", reason: "Adopted" });
    const annotate = (value) =>
      world.env.client.patch(Network, s.key(), {
        metadata: { annotations: { "outrigger.dev/manage-adopted": value } },
      });
    await world.neutron("POST", "networks", { network: { name: s.name, description: "by hand" } });
    await s.network({ description: "ours" });
    await adopted();
    await annotate("true");
    expect((await s.settled(Network, undefined, ["Adopted"])).resource.description).toBe("ours");
    await annotate("false");
    await adopted();
    await annotate("true");
    await s.delete(Network);
    await s.gone(Network);
    expect(await s.inNeutron("networks")).toEqual([]);
  });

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

  test.concurrent("a create that Neutron finishes after Cloudflare has answered 520 is not sent again", async () => {
    const s = await world.scene();
    const held = s.holdBack(CREATE, { status: 520 });
    await s.network();
    await s.transient(Network, "may still take effect");
    await (await held)();
    await s.retry(Network);
    const { id } = await s.settled(Network);
    expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
    expect(s.calls(CREATE)).toHaveLength(1);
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

  test.concurrent("a broken clouds.yaml is named in a condition, and the object deletes at once", async () => {
    const s = await world.scene({ secret: false });
    await s.secret({ data: { "clouds.yaml": `clouds:\n  openstack:\n    auth:\n\tpassword: ${world.password}\n` } });
    await s.network();
    await s.transient(Network, `Secret/${SECRET}: clouds.yaml is not valid YAML at line 4: indent with spaces`);
    await Promise.all([s.delete(Network), s.delete(Secret, SECRET)]);
    await s.gone(Secret, SECRET);
    expect(await s.get(Network)).toBeUndefined();
  });

  test.concurrent("a UTF-16 clouds.yaml with CRLF and an unversioned URL works in the Worker, which calls that cloud itself", async () => {
    const s = await world.scene({ secret: false });
    const text = world.openstack.cloudsYaml.replaceAll("/v3", "/");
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

  test.concurrent("one bucket is made however often its create is repeated, across an eviction", async () => {
    const s = await world.scene();
    api.lost.add(10);
    api.unlisted.add(10);
    await world.env.client.create(Bucket, { metadata: s.key(), spec: { resource: { quota: 10 } } });
    await s.transient(Bucket, "no answer");
    await s.retry(Bucket);
    expect(api.creates.filter((quota) => quota === 10).length).toBeGreaterThan(1);
    await world.env.evict("bucket", s.key());
    api.lost.delete(10);
    await s.retry(Bucket);
    const { id } = await s.settled(Bucket);
    expect(api.withQuota(10)).toEqual([{ id, quota: 10 }]);
    await s.delete(Bucket);
  });
});

test("a create that is refused is retried only at its backoff", async () => {
  const s = await world.scene();
  const clear = s.inject(CREATE, answer(400));
  await s.network();
  await s.transient(Network, "answered 400");
  await s.quiet();
  const earlier = s.runs("network").length;
  // Each attempt notes its create on the object and then drops the note, and neither write may start the next.
  expect((await s.retry(Network)).writeCount).toBeGreaterThanOrEqual(2);
  await s.quiet();
  const later = s.runs("network").slice(earlier);
  expect(later.filter(({ causes }) => !causes.some(({ type }) => type === "timer"))).toEqual([]);
  clear();
  await s.settled(Network);
});

test("a create that Neutron finishes after the relay has stopped is not sent again", async () => {
  const s = await world.scene();
  const held = s.holdBack(CREATE, new Promise(() => {}));
  await s.network();
  const land = await held;
  await world.env.restartRelay();
  await s.transient(Network, "may still take effect");
  await land();
  await s.retry(Network);
  const { id } = await s.settled(Network);
  expect(await s.inNeutron("networks")).toMatchObject([{ id }]);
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

test("resources whose ids were never recorded are found and deleted after the Reconcilers' storage is lost", async () => {
  const { env } = world;
  const kinds = [Network, Bucket];
  const scenes = [await world.scene(), await world.scene()];
  const restores = scenes.map(loseIds);
  for (const [i, s] of scenes.entries()) {
    await s.network();
    await env.client.create(Bucket, { metadata: s.key(), spec: { resource: { quota: 30 + i } } });
    for (const kind of kinds) await s.transient(kind, "a staged 503");
  }
  const [kept, deleted] = scenes;
  const [, key] = /"create":"([^"]+)"/.exec(await env.storage("bucket", kept.key()));

  const state = join(env.controlPlane.directory, "worker");
  const folders = (await readdir(state, { recursive: true })).filter((path) => path.endsWith("Reconciler"));
  for (const folder of folders) await rm(join(state, folder), { recursive: true });
  await env.worker.deploy();
  expect((await env.storage("bucket", kept.key())) ?? "").not.toContain(key);

  await Promise.all(kinds.map((kind) => deleted.delete(kind).then(() => deleted.gone(kind))));
  for (const restore of restores) restore();
  for (const kind of kinds) {
    await kept.retry(kind);
    await kept.settled(kind);
    await kept.delete(kind);
  }
  for (const kind of kinds) await kept.gone(kind);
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
  await s.retry(Network);
  await s.retry(Network);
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
