import * as z from "zod";
import { timestamp } from "../../index.ts";
import {
  commonQuery,
  commonStatus,
  filterProject,
  ifChanged,
  nonEmpty,
  project,
  resourceName,
  updateAttributes,
  updateTags,
} from "./common.ts";
import { Network, Project } from "./kinds.ts";
import type { Actuator } from "./lifecycle/contract.ts";
import { defineLifecycle } from "./lifecycle/controller.ts";
import { connectNeutron, credentials, type OpenStackPass, settings, store } from "./openstack/connect.ts";
import { NeutronResource } from "./openstack/neutron.ts";

const NeutronNetwork = NeutronResource.extend({
  status: z.string().nullish(),
  admin_state_up: z.boolean().nullish(),
  shared: z.boolean().nullish(),
  "router:external": z.boolean().nullish(),
  port_security_enabled: z.boolean().nullish(),
  mtu: z.number().nullish(),
  dns_domain: z.string().nullish(),
  subnets: z.array(z.string()).nullish(),
  availability_zone_hints: z.array(z.string()).nullish(),
  "provider:network_type": z.string().nullish(),
  "provider:physical_network": z.string().nullish(),
  "provider:segmentation_id": z.union([z.number(), z.string()]).nullish(),
  created_at: z.string().nullish(),
  updated_at: z.string().nullish(),
});
type NeutronNetwork = z.output<typeof NeutronNetwork>;

export const networks = defineLifecycle({
  name: "network",
  kind: Network,
  system: "OpenStack",
  dependencies: [credentials, project, filterProject],
  settings,
  store,
  connect,
  id: (network) => network.id,
  available: (network) => network.status === "ACTIVE",
  status: (network) => ({
    ...commonStatus(network),
    status: network.status ?? "",
    adminStateUp: network.admin_state_up ?? false,
    shared: network.shared ?? false,
    external: network["router:external"] ?? false,
    portSecurityEnabled: network.port_security_enabled ?? false,
    mtu: network.mtu ?? 0,
    dnsDomain: nonEmpty(network.dns_domain),
    // The CRD has room for 256, and a longer list would make every write of status fail.
    subnets: nonEmpty(network.subnets?.toSorted().slice(0, 256)),
    availabilityZoneHints: nonEmpty(network.availability_zone_hints),
    provider: providerOf(network),
    createdAt: timeOf(network.created_at),
    updatedAt: timeOf(network.updated_at),
  }),
});

async function connect(pass: OpenStackPass<Network>): Promise<Actuator<NeutronNetwork>> {
  const { object, context } = pass;
  const { resource: spec, import: imported } = object.spec;
  const neutron = await connectNeutron(pass, "network", NeutronNetwork);

  /** In deletion an id is enough: waiting for its Project to be ready would strand the object. */
  async function projectId(): Promise<string | undefined> {
    if (!spec?.projectRef) return neutron.projectId;
    if (object.metadata.deletionTimestamp) return (await context.client.get(Project, spec.projectRef))?.status?.id;
    return (await pass.require(project))[0]?.status?.id;
  }

  return {
    get: neutron.get,
    delete: neutron.delete,

    async *listForAdoption() {
      // Names are not unique, and other projects' shared networks are visible, so a match needs a project.
      const project_id = await projectId();
      if (spec && project_id) yield* neutron.listCreated({ name: resourceName(object), project_id });
    },

    async *listForImport() {
      const [owner] = await pass.require(filterProject);
      yield* neutron.list({
        ...commonQuery(object),
        project_id: owner?.status?.id,
        "router:external": imported?.filter?.external,
      });
    },

    create: async () =>
      neutron.create({
        name: resourceName(object),
        description: spec?.description,
        project_id: spec?.projectRef && (await projectId()),
        admin_state_up: spec?.adminStateUp,
        shared: spec?.shared,
        "router:external": spec?.external,
        port_security_enabled: spec?.portSecurityEnabled,
        mtu: spec?.mtu,
        dns_domain: spec?.dnsDomain,
        availability_zone_hints: spec?.availabilityZoneHints,
      }),

    updaters: [
      updateAttributes(neutron, object, (network) => ({
        admin_state_up: ifChanged(spec?.adminStateUp ?? true, network.admin_state_up ?? false),
        shared: ifChanged(spec?.shared ?? false, network.shared ?? false),
        "router:external": ifChanged(spec?.external, network["router:external"] ?? false),
        port_security_enabled: ifChanged(spec?.portSecurityEnabled, network.port_security_enabled ?? false),
        mtu: ifChanged(spec?.mtu, network.mtu),
      })),
      updateTags(neutron, object),
    ],
  };
}

function providerOf(network: NeutronNetwork) {
  const networkType = network["provider:network_type"];
  if (!networkType) return undefined;
  const segment = Number.parseInt(String(network["provider:segmentation_id"]), 10);
  return {
    networkType,
    physicalNetwork: network["provider:physical_network"] ?? "",
    segmentationID: Number.isNaN(segment) ? undefined : segment,
  };
}

/** Older releases of Neutron give UTC with no zone. */
function timeOf(text: string | null | undefined): string | undefined {
  const time = Date.parse(/(Z|[+-]\d\d:?\d\d)$/.test(text ?? "") ? `${text}` : `${text}Z`);
  return text && !Number.isNaN(time) ? timestamp(time) : undefined;
}
