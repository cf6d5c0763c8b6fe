import * as z from "zod";
import type { Cloud } from "./cloud.ts";

/** Keystone's and Neutron's types in the catalog. */
export type ServiceType = "identity" | "network";

const VERSIONS = { identity: "/v3", network: "/v2.0" };

const Endpoint = z.object({
  interface: z.string(),
  url: z.string(),
  region: z.string().nullish(),
  region_id: z.string().nullish(),
});
type Endpoint = z.output<typeof Endpoint>;

export const Catalog = z.array(
  z.object({ type: z.string(), name: z.string().nullish(), endpoints: z.array(Endpoint).default([]) }),
);
export type Catalog = z.output<typeof Catalog>;

/** The root of a service's API, with its version and no slash at the end. */
export function endpointOf(service: ServiceType, cloud: Cloud, catalog: Catalog): string {
  const key = `${service}_endpoint_override` as const;
  const url = cloud[key]
    ? configuredUrl(cloud, cloud[key], key)
    : baseUrl(inCatalog(service, cloud, catalog).url, `the catalog's ${service} endpoint`);
  return `${url.replace(/\/v(2\.0|3)$/, "")}${VERSIONS[service]}`;
}

function inCatalog(service: ServiceType, cloud: Cloud, catalog: Catalog): Endpoint {
  const face = (cloud[`${service}_interface`] ?? cloud.interface ?? "public").replace(/URL$/, "");
  const type = cloud[`${service}_service_type`] ?? service;
  const name = cloud[`${service}_service_name`];
  const ownRegion = cloud[`${service}_region_name`];
  const region = ownRegion ?? cloud.region_name;
  const isIn = (endpoint: Endpoint, wanted: string): boolean => [endpoint.region, endpoint.region_id].includes(wanted);

  const offered = catalog
    .flatMap((entry) => (entry.type === type && (!name || entry.name === name) ? entry.endpoints : []))
    .filter((endpoint) => endpoint.interface === face);
  const found = offered.find((endpoint) => !region || isIn(endpoint, region));
  const [first] = offered;
  if (!found || !first) {
    const wanted = `${face} ${type} endpoint${name ? ` named ${name}` : ""}${region ? ` in region ${region}` : ""}`;
    const hint = catalog.length === 0 ? "; it is empty, so check that auth in clouds.yaml names a project" : "";
    throw new Error(`the catalog has no ${wanted}${hint}`);
  }

  // Of several regions openstacksdk takes the list's first, and gophercloud the catalog's. Resources may be in either.
  const rival = ownRegion ? undefined : cloud.otherRegions?.find((other) => isIn(first, other));
  if (rival && first.url !== found.url) {
    throw new Error(`regions in clouds.yaml begins with ${region}, and the catalog with ${rival}; set region_name`);
  }
  return found;
}

/** The URL under `key`, with the region in place of `{region_name}`, as openstacksdk has it. */
export function configuredUrl(cloud: Cloud, text: string | undefined, key: string): string {
  const filled = cloud.region_name ? text?.replaceAll("{region_name}", cloud.region_name) : text;
  if (/[{}]/.test(filled ?? "")) {
    throw new Error(`${key} in clouds.yaml has a placeholder; only {region_name} is filled in, and it needs a region`);
  }
  return baseUrl(filled, `${key} in clouds.yaml`);
}

/** An HTTP URL with no slash at the end. The error leaves out the text, which may hold a password. */
export function baseUrl(text: string | undefined, what: string): string {
  const url = URL.parse(text ?? "");
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error(`${what} must be a URL like https://openstack.example.com:5000/v3`);
  }
  return `${url.origin}${url.pathname}`.replace(/\/+$/, "");
}
