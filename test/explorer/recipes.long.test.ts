import { once } from "node:events";
import { afterAll, beforeAll, test } from "vitest";
import { HOSTNAME } from "../../examples/dns-records/controller.ts";
import { startDnsApi } from "../../examples/dns-records/stand-in.ts";
import { App } from "../../examples/fleet-app/controller.ts";
import { GROUP } from "../../examples/secret-mirror/controller.ts";
import { ConfigMap, Deployment, Namespace, Secret, Service } from "../../src/kinds.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { Widget } from "../fixtures/kinds.ts";
import { serverForWorker } from "../support/server-for-worker.ts";
import { exploreAndCount, LONG } from "./exploring.ts";

let env;
let dns;
const documents = new Map();
const source = serverForWorker((request, response) => response.end(JSON.stringify(documents.get(request.url))));

beforeAll(async () => {
  dns = await startDnsApi("a-token");
  await once(source.listen(0, "127.0.0.1"), "listening");
  env = await startEnvironment({
    worker: "test/explorer/recipes-worker.ts",
    crds: [App, Widget],
    settings: {
      "dns-records": { apiUrl: dns.url },
      "cluster-sync": { url: `http://127.0.0.1:${source.address().port}` },
    },
    vars: { DNS_TOKEN: "a-token" },
    labels: { role: "hub", env: "prod" },
    relay: { acceptPlacementsFrom: ["test"] },
    controlPlane: { controllerManager: false },
  });
});
afterAll(async () => {
  await env?.stop();
  dns?.stop();
  source.close();
});

const STATUS = { subresource: "status" };
const key = (namespace) => ({ namespace, name: "web" });

test("a Secret is mirrored, edited, withdrawn from one namespace and deleted", LONG, () => {
  const label = (client, name, group) => client.patch(Namespace, name, { metadata: { labels: { [GROUP]: group } } });
  return exploreAndCount("secret-mirror", env, {
    steps: [
      async ({ client, namespace, addNamespace }) => {
        for (const suffix of ["a", "b"]) await label(client, await addNamespace(suffix), namespace);
        const metadata = { ...key(namespace), labels: { [GROUP]: namespace } };
        await client.create(Secret, { metadata, data: { token: btoa("one") } });
      },
      ({ client, namespace }) => client.patch(Secret, key(namespace), { data: { token: btoa("two") } }),
      ({ client, namespace }) => label(client, `${namespace}-b`, null),
      ({ client, namespace }) => client.delete(Secret, key(namespace)),
    ],
  });
});

test("a DNS record is made, changed, withdrawn, made again and deleted", LONG, () => {
  const annotate =
    (host) =>
    ({ client, namespace }) =>
      client.patch(Service, key(namespace), {
        metadata: { annotations: { [HOSTNAME]: host && `${host}.${namespace}` } },
      });
  return exploreAndCount("dns-records", env, {
    steps: [
      async (trial) => {
        const { client, namespace } = trial;
        const spec = { type: "LoadBalancer", allocateLoadBalancerNodePorts: false, ports: [{ port: 80 }] };
        const service = await client.create(Service, { metadata: key(namespace), spec });
        await client.patch(Service, service, { status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } } }, STATUS);
        await annotate("a")(trial);
      },
      annotate("b"),
      annotate(null),
      annotate("c"),
      ({ client, namespace }) => client.delete(Service, key(namespace)),
    ],
    observe: ({ namespace }) => [...dns.records.values()].filter(({ hostname }) => hostname.endsWith(namespace)),
  });
});

test("a cluster is synced from a source that adds, drops and empties", LONG, () => {
  const serving = (...names) => ({
    act({ client, namespace }) {
      const data = { names: names.join() };
      const objects = names.map((name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data }));
      documents.set(`/${namespace}.json`, objects);
      return client.apply(Widget, { metadata: { ...key(namespace), annotations: data }, spec: {} });
    },
    async until({ client, namespace }) {
      const synced = (await client.list(ConfigMap, { namespace })).filter(({ data }) => data?.names !== undefined);
      return synced.length === names.length;
    },
  });
  return exploreAndCount("cluster-sync", env, { steps: [serving("kept", "dropped"), serving("kept"), serving()] });
});

test("an App is placed, reports its Deployment's health and is deleted", LONG, () => {
  const reports = (wanted) => async (trial) =>
    (await trial.client.get(App, key(trial.namespace))).status?.[wanted] === 1;
  const conditions = [
    { type: "Progressing", status: "True", reason: "NewReplicaSetAvailable" },
    { type: "Available", status: "True" },
  ];
  const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  return exploreAndCount("fleet-app", env, {
    steps: [
      {
        act: ({ client, namespace }) =>
          client.create(App, { metadata: key(namespace), spec: { image: "web:1", clusters: {} } }),
        until: async (trial) => (await reports("total")(trial)) && trial.client.get(Deployment, key(trial.namespace)),
        mustBeSeen: true,
      },
      {
        act: ({ client, namespace }) =>
          client.patch(
            Deployment,
            key(namespace),
            { status: { observedGeneration: 1, ...counts, conditions } },
            STATUS,
          ),
        until: reports("healthy"),
      },
      {
        act: ({ client, namespace }) => client.delete(App, key(namespace)),
        until: async ({ client, namespace }) => !(await client.get(App, key(namespace))),
      },
    ],
  });
});
