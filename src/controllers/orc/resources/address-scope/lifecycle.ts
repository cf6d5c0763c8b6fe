import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { bind } from "../../binding/bind.ts";
import { ifChanged } from "../../binding/fields.ts";
import { filterProject, neutronFields, neutronQuery, project, projectOf } from "../../binding/neutron.ts";
import { count, flag, NeutronResource } from "../../openstack/answers.ts";
import { AddressScope } from "./kind.ts";

export const addressScopes: AnyLifecycleOptions = bind({
  kind: AddressScope,
  service: "network",
  singular: "address_scope",
  schema: NeutronResource.extend({ ip_version: count, shared: flag }),
  references: [project],
  filterReferences: [filterProject],
  identity: (wanted) => ({ name: wanted.name, project_id: projectOf(wanted), ip_version: wanted.spec.ipVersion }),
  query: (filter, referents) => ({
    ...neutronQuery(filter, referents),
    ip_version: filter.ipVersion,
    shared: filter.shared,
  }),
  create: (wanted) => ({ ...neutronFields(wanted), ip_version: wanted.spec.ipVersion, shared: wanted.spec.shared }),
  changes: (scope, { name, spec }) => ({
    name: ifChanged(name, scope.name),
    shared: ifChanged(spec.shared ?? false, scope.shared),
  }),
  status: (scope) => ({
    name: scope.name,
    projectID: scope.project_id,
    ipVersion: scope.ip_version,
    shared: scope.shared,
  }),
});
