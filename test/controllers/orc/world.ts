import { expect } from "vitest";
import { parse, stringify } from "yaml";
import { startOpenStack } from "../../../scripts/openstack/index.ts";
import { kinds, Network, Subnet } from "../../../src/controllers/orc/index.ts";
import { findCondition } from "../../../src/index.ts";
import { Secret } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { scenarioEnvironment } from "../../support/scenarios.ts";
import { startProxy } from "./proxy.ts";

export const GROUP = "openstack.k-orc.cloud";
export const SECRET = "openstack-clouds";
export const NEUTRON_WRITE = /^(POST|PUT|DELETE) \/v2.0/;
export const LOGIN = /^POST \/v3\/auth\/tokens/;

/** For waits behind the queue of a Neutron that answers one call at a time. */
const PATIENT = { timeout: 180_000 };

export type World = Awaited<ReturnType<typeof startWorld>>;
export type Scene = Awaited<ReturnType<World["scene"]>>;

/**
 * An OpenStack behind a fault proxy, and a cluster whose options `configure` gives. The real Neutron answers one
 * request at a time, so make tests concurrent but not their suites, which would multiply the queue.
 */
export async function startWorld(configure, cloud?) {
  const openstack = await startOpenStack(cloud);
  const proxy = await startProxy(openstack.origins);
  const options = { worker: "test/controllers/orc/worker.ts", kinds, ...(await configure(proxy)) };
  const env = await scenarioEnvironment("orc", options);
  const [keystone, neutronOrigin] = openstack.origins;
  const { clouds } = parse(openstack.cloudsYaml);

  /** Calls a service past the proxy, as somebody else would. */
  async function callAs({ auth }, root) {
    const domain = { name: "Default" };
    const user = { name: auth.username, domain, password: auth.password };
    const scope = { project: { name: auth.project_name, domain } };
    const json = { "Content-Type": "application/json" };
    const login = await fetch(`${keystone}/v3/auth/tokens`, {
      method: "POST",
      headers: json,
      body: JSON.stringify({ auth: { identity: { methods: ["password"], password: { user } }, scope } }),
    });
    const headers = { ...json, "X-Auth-Token": login.headers.get("X-Subject-Token") };
    return async (method, path, body?) => {
      const response = await fetch(`${root}/${path}`, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
      const reply = text ? JSON.parse(text) : {};
      return Object.entries(reply).find(([field]) => !field.endsWith("links"))?.[1];
    };
  }
  const neutron = await callAs(clouds.openstack, `${neutronOrigin}/v2.0`);
  const admin = await callAs(clouds["openstack-admin"], `${neutronOrigin}/v2.0`);
  const identity = await callAs(clouds["openstack-admin"], `${keystone}/v3`);

  /** A namespace and a lane of the proxy. Names in Neutron are shared, so objects are named after the namespace. */
  async function scene({ secret = true, cloudName = "openstack" } = {}) {
    const namespace = await env.namespace();
    const lane = proxy.lane(namespace);
    const key = (name = namespace) => ({ namespace, name });
    const get = (kind, name?) => env.client.get(kind, key(name), { live: true });
    const condition = async (kind, type, name?) => findCondition((await get(kind, name))?.status?.conditions, type);
    const cloudCredentialsRef = { secretName: SECRET, cloudName };
    const create = (kind, spec, name?) =>
      env.client.create(kind, { metadata: key(name), spec: { cloudCredentialsRef, ...spec } });
    const resource = (fields) => ({ networkRef: namespace, ipVersion: 4, cidr: "10.0.0.0/24", ...fields });

    const s = {
      ...lane,
      name: namespace,
      key,
      get,
      create,
      network: (fields = {}, spec = {}) => create(Network, { resource: fields, ...spec }),
      subnet: (fields = {}, spec = {}) => create(Subnet, { resource: resource(fields), ...spec }),
      imported: (kind, what, spec = {}) => create(kind, { managementPolicy: "unmanaged", import: what, ...spec }),
      edit: (kind, spec, name?) => env.client.patch(kind, key(name), { spec }),
      delete: (kind, name?) => env.client.delete(kind, key(name)),
      finalizers: async (kind, name?) => (await get(kind, name)).metadata.finalizers ?? [],
      runs: (controller) => env.runs({ controller, namespace }),
      quiet: () => env.settle({ namespace }),
      inNeutron: (plural, name = namespace) => neutron("GET", `${plural}?name=${name}`),

      secret({ auth = {}, data = {}, name = SECRET } = {}) {
        const through = Object.entries(clouds).map(([cloud, entry]) => [
          cloud,
          { ...entry, auth: { ...entry.auth, auth_url: `${lane.identityUrl}/v3`, ...auth } },
        ]);
        const files = { "clouds.yaml": stringify({ clouds: Object.fromEntries(through) }), ...data };
        const encoded = Object.entries(files).map(([file, text]) => [file, Buffer.from(text).toString("base64")]);
        return env.client.apply(Secret, { metadata: key(name), data: Object.fromEntries(encoded) });
      },

      progressing: (kind, wanted, name?) =>
        eventually(() => condition(kind, "Progressing", name)).toMatchObject(wanted),
      available: (kind, wanted, name?) => eventually(() => condition(kind, "Available", name)).toMatchObject(wanted),
      waiting: (kind, message, name?) => s.progressing(kind, { status: "True", reason: "Progressing", message }, name),
      transient: (kind, text) =>
        s.progressing(kind, { status: "True", reason: "TransientError", message: expect.stringContaining(text) }),
      gone: (kind, name?) => eventually(() => get(kind, name), PATIENT).toBeUndefined(),

      async settled(kind, name?, furtherConditions = []) {
        const success = { reason: "Success", observedGeneration: (await get(kind, name)).metadata.generation };
        const conditions = [
          ...furtherConditions.map((type) => ({ type })),
          { type: "Available", status: "True", ...success },
          { type: "Progressing", status: "False", ...success },
        ];
        const seen = { object: undefined };
        const look = async () => {
          seen.object = await get(kind, name);
          return seen.object?.status?.conditions?.toSorted((a, b) => a.type.localeCompare(b.type));
        };
        await eventually(look, PATIENT).toMatchObject(conditions);
        return seen.object.status;
      },
    };
    if (secret) await s.secret();
    return s;
  }

  return {
    env,
    openstack,
    proxy,
    neutron,
    admin,
    identity,
    scene,
    password: clouds.openstack.auth.password,
    async stop() {
      await env.stop();
      await Promise.all([proxy.stop(), openstack.stop()]);
    },
  };
}

/** Refuses every write of `status.id` for this object, until the function it gives is called. */
export function loseId({ env }: World, { name }: Scene, resource = "networks") {
  let active = true;
  const arm = () => env.faults.onWrite(matches, { status: 503 });
  function matches(write) {
    const hit = active && write.namespace === name && write.resource.startsWith(resource) && write.body?.status?.id;
    if (hit) queueMicrotask(arm);
    return !!hit;
  }
  arm();
  return () => {
    active = false;
  };
}
