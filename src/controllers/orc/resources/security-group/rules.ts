import * as z from "zod";
import { canonical } from "../../openstack/addresses.ts";
import { count, text } from "../../openstack/answers.ts";
import type { Fields } from "../../openstack/collection.ts";
import type { SecurityGroup } from "./kind.ts";

export const NeutronRule = z.object({
  id: z.string().min(1),
  // Absent where the cloud does not report it, and `null` where the rule has none.
  description: z.string().nullish(),
  direction: text,
  ethertype: text,
  protocol: text,
  port_range_min: count,
  port_range_max: count,
  remote_ip_prefix: text,
  remote_group_id: text,
  remote_address_group_id: text,
});
export type NeutronRule = z.output<typeof NeutronRule>;

type Rule = NonNullable<NonNullable<SecurityGroup["spec"]["resource"]>["rules"]>[number];

/** Rules cannot be edited, only created and deleted. These are the steps, in the order in which to take them. */
export interface RulePlan {
  /** Rules that differ from a missing one only in description. Neutron refuses to hold both. */
  inTheWay: NeutronRule[];
  missing: Rule[];
  /** Deleted last, so that traffic which both the old and the new rules allow is not cut off in between. */
  surplus: NeutronRule[];
}

export function planRules(wanted: readonly Rule[], existing: readonly NeutronRule[]): RulePlan {
  // A rule that the spec repeats is one rule.
  const byTraffic = new Map(
    wanted.map((rule) => [trafficOf(NeutronRule.parse({ ...fieldsOf(rule), id: "new" })), rule]),
  );
  const plan: RulePlan = { inTheWay: [], missing: [], surplus: [] };
  const satisfied = new Set<Rule>();
  for (const held of existing) {
    const rule = byTraffic.get(trafficOf(held));
    if (!rule) plan.surplus.push(held);
    else if (!rule.description || held.description === undefined || rule.description === held.description)
      satisfied.add(rule);
    else plan.inTheWay.push(held);
  }
  plan.missing = [...byTraffic.values()].filter((rule) => !satisfied.has(rule));
  return plan;
}

export function isSettled({ inTheWay, missing, surplus }: RulePlan): boolean {
  return inTheWay.length + missing.length + surplus.length === 0;
}

export function fieldsOf({ description, direction, ethertype, protocol, portRange, remoteIPPrefix }: Rule): Fields {
  // 0 is a type and a code of ICMP. For other protocols it stands for no bound, and Neutron would refuse it.
  const bound = (value: number | undefined) => (protocol?.includes("icmp") ? value : value || undefined);
  return {
    description,
    direction,
    ethertype,
    protocol,
    port_range_min: bound(portRange?.min),
    port_range_max: bound(portRange?.max),
    remote_ip_prefix: remoteIPPrefix,
  };
}

/** What a rule allows, in one spelling for all those that Neutron rewrites or takes for duplicates. */
function trafficOf(rule: NeutronRule): string {
  const { direction, ethertype, port_range_min: min, port_range_max: max, remote_ip_prefix: prefix } = rule;
  return JSON.stringify([
    direction,
    ethertype,
    ethertype === "IPv6" && rule.protocol.includes("icmp") ? "ipv6-icmp" : rule.protocol,
    min === 1 && max === 65_535 ? [0, 0] : [min, max],
    prefix.endsWith("/0") ? "" : canonical(prefix),
    rule.remote_group_id,
    rule.remote_address_group_id,
  ]);
}
