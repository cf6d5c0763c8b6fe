import { Event, Namespace, Secret, Service } from "outrigger/kinds";
import { startEnvironment, waitFor } from "outrigger/testing";
import { afterAll, describe, expect, test } from "vitest";
import { FINALIZER, HOSTNAME } from "./dns-records/controller.ts";
import { startDnsApi } from "./dns-records/stand-in.ts";
import { GROUP } from "./secret-mirror/controller.ts";

const dns = await startDnsApi("a-token");
const env = await startEnvironment({
  worker: `${import.meta.dirname}/worker.ts`,
  settings: { "dns-records": { apiUrl: dns.url } },
  vars: { DNS_TOKEN: "a-token" },
  controlPlane: { controllerManager: false },
});
const { client } = env;
afterAll(env.stop);
afterAll(dns.stop);

await client.create(Namespace, { metadata: { name: "platform" } });

describe("secret mirror", () => {
  const label = (namespace: string, group: string | null) =>
    client.patch(Namespace, namespace, { metadata: { labels: { [GROUP]: group } } });
  const copyIn = async (namespace: string, name: string) => {
    await env.settle();
    return (await client.get(Secret, { namespace, name }))?.data;
  };
  async function mirrored(name: string) {
    const namespace = await env.namespace();
    await label(namespace, name);
    const metadata = { namespace: "platform", name, labels: { [GROUP]: name } };
    const source = await client.create(Secret, { metadata, data: { token: btoa("one") } });
    expect(await copyIn(namespace, name)).toEqual({ token: btoa("one") });
    return { namespace, source };
  }

  test("copies follow the source's data, and are repaired", async () => {
    const { namespace, source } = await mirrored("data");
    await client.patch(Secret, source, { data: { token: null, key: btoa("two") } });
    expect(await copyIn(namespace, "data")).toEqual({ key: btoa("two") });
    await client.patch(Secret, { namespace, name: "data" }, { data: { key: btoa("edited") } });
    expect(await copyIn(namespace, "data")).toEqual({ key: btoa("two") });
    await client.delete(Secret, { namespace, name: "data" });
    expect(await copyIn(namespace, "data")).toEqual({ key: btoa("two") });
  });

  test("copies follow the namespaces' labels", async () => {
    const { namespace } = await mirrored("labels");
    const later = await env.namespace();
    expect(await copyIn(later, "labels")).toBeUndefined();
    await label(later, "labels");
    expect(await copyIn(later, "labels")).toBeDefined();
    await label(namespace, null);
    expect(await copyIn(namespace, "labels")).toBeUndefined();
  });

  test("copies go when the source is deleted, or loses its label", async () => {
    const deleted = await mirrored("deleted");
    const unlabelled = await mirrored("unlabelled");
    await client.delete(Secret, deleted.source);
    await client.patch(Secret, unlabelled.source, { metadata: { labels: { [GROUP]: null } } });
    expect(await copyIn(deleted.namespace, "deleted")).toBeUndefined();
    expect(await copyIn(unlabelled.namespace, "unlabelled")).toBeUndefined();
    expect(await client.get(Secret, deleted.source)).toBeUndefined();
  });

  test("somebody else's Secret is left alone, and replaced once it goes", async () => {
    const { source } = await mirrored("taken");
    const key = { namespace: await env.namespace(), name: "taken" };
    await client.create(Secret, { metadata: key, data: { token: btoa("theirs") } });
    await label(key.namespace, "taken");
    expect(await copyIn(key.namespace, "taken")).toEqual({ token: btoa("theirs") });
    const events = await client.list(Event, { namespace: "platform" });
    expect(events.map(({ message }) => message)).toContain(`Another Secret has this name in: ${key.namespace}`);

    await client.delete(Secret, key);
    await env.reconcile("secret-mirror", source.metadata);
    expect(await copyIn(key.namespace, "taken")).toEqual({ token: btoa("one") });
  });

  test("a labelled Secret outside the source namespace is not copied", async () => {
    const [from, to] = [await env.namespace(), await env.namespace()];
    await label(to, "stray");
    await client.create(Secret, { metadata: { namespace: from, name: "stray", labels: { [GROUP]: "stray" } } });
    await env.settle();
    expect(await client.list(Secret, { namespace: to })).toEqual([]);
  });
});

describe("DNS records", () => {
  async function balancer(hostname?: string) {
    const annotations = hostname ? { [HOSTNAME]: hostname } : {};
    const metadata = { namespace: await env.namespace(), name: "web", annotations };
    const service = await client.create(Service, { metadata, spec: { type: "LoadBalancer", ports: [{ port: 80 }] } });
    const status = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };
    await client.patch(Service, service, { status }, { subresource: "status" });
    await env.settle();
    return service;
  }
  const annotate = async (service: Service, hostname: string | null) => {
    await client.patch(Service, service, { metadata: { annotations: { [HOSTNAME]: hostname } } });
    await env.settle();
  };
  const recordOf = ({ metadata }: Service) => dns.records.get(metadata.uid);
  const finalizersOf = async (service: Service) => (await client.get(Service, service))?.metadata.finalizers;

  test("a record follows the annotation, and goes with it", async () => {
    const service = await balancer("a.example.com");
    expect(recordOf(service)).toEqual({ hostname: "a.example.com", address: "192.0.2.1" });
    expect(await finalizersOf(service)).toEqual([FINALIZER]);
    await annotate(service, "b.example.com");
    expect(recordOf(service)?.hostname).toBe("b.example.com");
    await annotate(service, null);
    expect(recordOf(service)).toBeUndefined();
    expect(await finalizersOf(service)).toBeUndefined();
  });

  test("a record goes before its Service does", async () => {
    const service = await balancer("a.example.com");
    expect(recordOf(service)).toBeDefined();
    await client.delete(Service, service);
    await waitFor("the Service to go", async () => !(await client.get(Service, service)));
    expect(recordOf(service)).toBeUndefined();
  });

  test("a record that was deleted outside comes back", async () => {
    const service = await balancer("a.example.com");
    dns.records.delete(service.metadata.uid);

    const run = await env.reconcile("dns-records", service.metadata);
    expect(run).toMatchObject({ outcome: "success", writes: [] });
    expect(recordOf(service)?.hostname).toBe("a.example.com");
  });

  test("a Service without the annotation costs no run", async () => {
    const service = await balancer();
    expect(env.runs({ namespace: service.metadata.namespace })).toEqual([]);
  });

  test("a refusal is terminal, and a rate limit is waited out", async () => {
    const lastRun = ({ metadata }: Service) => env.runs({ namespace: metadata.namespace }).at(-1);
    expect(lastRun(await balancer("not a name"))?.outcome).toBe("terminal");
    const busy = lastRun(await balancer("busy.example.com"));
    expect(busy?.outcome).toBe("error");
    expect(busy?.requeueAfterMs).toBeGreaterThan(20_000);
  });

  test("no record is made until the finalizer is in place", async () => {
    const service = await balancer();
    let recordAtTheTime: unknown = "unseen";
    const struck = env.faults.onWrite(
      (write) => write.resource === "services",
      () => {
        recordAtTheTime = recordOf(service);
      },
    );
    await annotate(service, "a.example.com");
    await struck;
    expect(recordAtTheTime).toBeUndefined();
    expect(recordOf(service)).toBeDefined();
  });
});
