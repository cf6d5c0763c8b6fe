import * as z from "zod";
import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import { ifChanged, nonEmpty } from "../../binding/fields.ts";
import { bindNeutron, projectOf } from "../../binding/neutron.ts";
import { Network, uses } from "../../binding/references.ts";
import { flag, NeutronResource, text, texts } from "../../openstack/answers.ts";
import { Router } from "./kind.ts";

export const routers: AnyLifecycleOptions = bindNeutron({
  kind: Router,
  singular: "router",
  schema: NeutronResource.extend({
    status: text,
    admin_state_up: flag,
    availability_zone_hints: texts,
    external_gateway_info: z.object({ network_id: text }).nullish(),
  }),
  references: [uses(Network, "externalGateways[].networkRef")],
  identity: (wanted) => ({ name: wanted.name, project_id: projectOf(wanted), distributed: wanted.spec.distributed }),

  create({ spec, id }) {
    const gateway = id(Network, spec.externalGateways?.[0]?.networkRef);
    return {
      admin_state_up: spec.adminStateUp,
      distributed: spec.distributed,
      availability_zone_hints: nonEmpty(spec.availabilityZoneHints),
      external_gateway_info: gateway && { network_id: gateway },
    };
  },

  changes: (router, { spec }) => ({ admin_state_up: ifChanged(spec.adminStateUp ?? true, router.admin_state_up) }),

  available: (router) => router.status === "ACTIVE",
  status({ external_gateway_info: gateway, ...router }) {
    return {
      status: router.status,
      adminStateUp: router.admin_state_up,
      availabilityZoneHints: nonEmpty(router.availability_zone_hints),
      externalGateways: gateway?.network_id ? [{ networkID: gateway.network_id }] : undefined,
    };
  },
});
