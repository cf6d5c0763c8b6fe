import * as z from "zod";
import { deepEqual } from "../../../../index.ts";
import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import type { Updating } from "../../binding/bind.ts";
import { atMost, ifChanged, nonEmpty } from "../../binding/fields.ts";
import { bindNeutron, project, reportRevision } from "../../binding/neutron.ts";
import { filtersBy, Port, Project, type Referents, resolve, uses } from "../../binding/references.ts";
import { count, flag, many, NeutronResource, text } from "../../openstack/answers.ts";
import { expectWritten } from "../../openstack/api.ts";
import { Trunk } from "./kind.ts";

const Subport = z.object({ port_id: text, segmentation_id: count, segmentation_type: text });
type Subport = z.output<typeof Subport>;

const NeutronTrunk = NeutronResource.extend({
  status: text,
  admin_state_up: flag,
  port_id: text,
  tenant_id: text,
  sub_ports: many(Subport),
});
type NeutronTrunk = z.output<typeof NeutronTrunk>;

// ORC guards a subport with this finalizer, so a Port that it left behind is released only under this name.
const subports = { ...uses(Port, "subports[].portRef"), finalizer: `${Trunk.group}/trunk-subport` };

export const trunks: AnyLifecycleOptions = bindNeutron({
  kind: Trunk,
  singular: "trunk",
  schema: NeutronTrunk,
  references: [uses(Port, "portRef"), project, subports],
  filterReferences: [filtersBy(Port, "portRef")],
  identity: ({ name, spec, id }) => ({
    name,
    port_id: id(Port, spec.portRef),
    project_id: id(Project, spec.projectRef),
  }),

  query: (filter, { id }) => ({ port_id: id(Port, filter.portRef), admin_state_up: filter.adminStateUp }),

  create: (wanted) => ({
    port_id: wanted.id(Port, wanted.spec.portRef),
    admin_state_up: wanted.spec.adminStateUp,
    sub_ports: subportsOf(wanted.spec, wanted),
  }),

  async changes(trunk, updating) {
    const up = updating.spec.adminStateUp ?? true;
    // Neutron changes no subport of a disabled trunk, so it is disabled only once they are right.
    const tooEarly = !up && trunk.admin_state_up && (await planSubports(trunk, updating)).pending;
    return { admin_state_up: tooEarly ? undefined : ifChanged(up, trunk.admin_state_up) };
  },
  updaters: [updateSubports],

  status: (trunk) => ({
    ...reportRevision(trunk),
    status: nonEmpty(trunk.status),
    adminStateUp: trunk.admin_state_up,
    portID: trunk.port_id,
    tenantID: nonEmpty(trunk.tenant_id),
    subports: atMost(1024, trunk.sub_ports)?.map((subport) => ({
      portID: subport.port_id,
      segmentationID: subport.segmentation_id,
      segmentationType: subport.segmentation_type,
    })),
  }),
});

function subportsOf(spec: NonNullable<Trunk["spec"]["resource"]>, { id }: Referents): Subport[] {
  return (spec.subports ?? []).map(({ portRef, segmentationID, segmentationType }) => ({
    port_id: id(Port, portRef) ?? "",
    segmentation_id: segmentationID,
    segmentation_type: segmentationType,
  }));
}

async function planSubports(trunk: NeutronTrunk, { spec, pass }: Updating<Trunk, NeutronTrunk>) {
  const wanted = subportsOf(spec, await resolve(pass, [subports]));
  // For `inherit`, Neutron stores the type and id of the port's network instead.
  const fits = (asked: Subport, held: Subport): boolean =>
    asked.segmentation_type === "inherit" ? asked.port_id === held.port_id : deepEqual(asked, held);
  const remove = trunk.sub_ports.filter((held) => !wanted.some((asked) => fits(asked, held)));
  const add = wanted.filter((asked) => !trunk.sub_ports.some((held) => fits(asked, held)));
  return { remove, add, pending: remove.length + add.length > 0 };
}

/** A subport whose segmentation changes is removed and added again. */
async function updateSubports(trunk: NeutronTrunk, updating: Updating<Trunk, NeutronTrunk>): Promise<boolean> {
  const { remove, add, pending } = await planSubports(trunk, updating);
  // If enabling the trunk has just failed, Neutron's refusal here would be terminal and end the retries.
  if (pending && !trunk.admin_state_up && updating.spec.adminStateUp !== false) return true;
  const act = async (action: string, sub_ports: object[]): Promise<void> => {
    if (sub_ports.length > 0) expectWritten(await updating.collection.act(trunk, action, { sub_ports }), "updating");
  };
  await act(
    "remove_subports",
    remove.map(({ port_id }) => ({ port_id })),
  );
  await act("add_subports", add);
  return pending;
}
