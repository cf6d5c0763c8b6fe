import type * as z from "zod";
import { TerminalError } from "../../../../index.ts";
import type { AnyLifecycleOptions } from "../../../../lifecycle/contract.ts";
import type { Updating } from "../../binding/bind.ts";
import { atMost } from "../../binding/fields.ts";
import { bindNeutron, projectOf, reportRevision } from "../../binding/neutron.ts";
import { flag, many, NeutronResource } from "../../openstack/answers.ts";
import { expectWritten } from "../../openstack/api.ts";
import { collectionOf } from "../../openstack/collection.ts";
import type { OpenStackResponse } from "../../openstack/http.ts";
import { SecurityGroup } from "./kind.ts";
import { fieldsOf, isSettled, NeutronRule, planRules } from "./rules.ts";

const NeutronGroup = NeutronResource.extend({ stateful: flag, security_group_rules: many(NeutronRule) });
type NeutronGroup = z.output<typeof NeutronGroup>;

export const securityGroups: AnyLifecycleOptions = bindNeutron({
  kind: SecurityGroup,
  singular: "security_group",
  schema: NeutronGroup,
  identity: (wanted) => ({ name: wanted.name, project_id: projectOf(wanted), stateful: wanted.spec.stateful }),
  ownFilters: ["stateful"],
  create: ({ spec }) => ({ stateful: spec.stateful }),
  updaters: [updateRules],

  // No Port may start to use a group that has other rules than those asked for.
  available(group, object) {
    const rules = object?.spec.resource?.rules;
    return !rules || isSettled(planRules(rules, group.security_group_rules));
  },
  status: (group) => ({
    ...reportRevision(group),
    stateful: group.stateful,
    rules: atMost(256, group.security_group_rules)?.map(({ port_range_min: min, port_range_max: max, ...rule }) => ({
      id: rule.id,
      description: rule.description ?? "",
      direction: rule.direction,
      ethertype: rule.ethertype,
      protocol: rule.protocol,
      portRange: min || max ? { min, max } : undefined,
      remoteGroupID: rule.remote_group_id,
      remoteIPPrefix: rule.remote_ip_prefix,
    })),
  }),
});

async function updateRules(
  group: NeutronGroup,
  { spec, api }: Updating<SecurityGroup, NeutronGroup>,
): Promise<boolean> {
  if (spec.rules?.some(({ direction }) => !direction)) throw new TerminalError("each rule needs a direction");
  const plan = planRules(spec.rules ?? [], group.security_group_rules);
  const rules = collectionOf(api, { singular: "security_group_rule", schema: NeutronRule });

  for (const rule of plan.inTheWay) await rules.delete(rule);
  const failures: unknown[] = [];
  if (plan.missing.length > 0) {
    const inGroup = { security_group_id: group.id, project_id: group.project_id };
    const body = { security_group_rules: plan.missing.map((rule) => ({ ...fieldsOf(rule), ...inGroup })) };
    await api
      .call("POST", "security-group-rules", { body })
      .then(expectCreated)
      .catch((error: unknown) => failures.push(error));
  }
  // Access that the spec has withdrawn ends even if a new rule was refused.
  for (const rule of plan.surplus) await rules.delete(rule);
  if (failures.length > 0) throw failures[0];
  return !isSettled(plan);
}

/** A rule that already exists was made by an earlier call whose answer was lost, and the next run will see it. */
function expectCreated(answer: OpenStackResponse): void {
  if (answer.explanation?.type === "SecurityGroupRuleExists") throw answer.error();
  expectWritten(answer, "creating");
}
