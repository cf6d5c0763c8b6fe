import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bind } from "../../binding/bind.ts";
import { ifChanged, nonEmpty } from "../../binding/fields.ts";
import { filtersBy, type Referents, Service, uses } from "../../binding/references.ts";
import { flag, KeystoneResource, text } from "../../openstack/answers.ts";
import type { Fields } from "../../openstack/collection.ts";
import { Endpoint } from "./kind.ts";

export const endpoints: AnyLifecycleOptions = bind({
  kind: Endpoint,
  service: "identity",
  singular: "endpoint",
  schema: KeystoneResource.extend({ service_id: text, interface: text, url: text, enabled: flag }),
  ownFilters: ["url"],
  references: [uses(Service, "serviceRef")],
  filterReferences: [filtersBy(Service, "serviceRef")],
  identity: (wanted) => addressOf(wanted.spec, wanted),
  query: addressOf,
  create: (wanted) => ({
    ...addressOf(wanted.spec, wanted),
    description: wanted.spec.description,
    enabled: wanted.spec.enabled,
  }),

  changes: (endpoint, { spec }) => ({
    interface: ifChanged<string>(spec.interface, endpoint.interface),
    url: ifChanged(spec.url, endpoint.url),
    enabled: ifChanged(spec.enabled, endpoint.enabled),
  }),

  status: (endpoint) => ({
    description: nonEmpty(endpoint.description),
    serviceID: endpoint.service_id,
    interface: endpoint.interface,
    url: endpoint.url,
    enabled: endpoint.enabled,
  }),
});

function addressOf(given: { serviceRef?: string; interface?: string; url?: string }, { id }: Referents): Fields {
  return { service_id: id(Service, given.serviceRef), interface: given.interface, url: nonEmpty(given.url) };
}
