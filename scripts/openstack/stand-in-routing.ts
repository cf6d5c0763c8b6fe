import { randomBytes } from "node:crypto";
import type { JsonReply } from "./serve.ts";
import { failure, type Item, type Tables } from "./stand-in-tables.ts";

/** What the stand-in knows of ports, routers, security groups and floating IPs. Addresses are IPv4, in a /24. */

const INTERFACE = "network:router_interface";

const isOn = (port: Item, subnetId: unknown): boolean =>
  !!port.fixed_ips?.some(({ subnet_id }) => subnet_id === subnetId);

function freeAddress(tables: Tables, subnet: Item | undefined): string | undefined {
  const taken = [
    ...tables
      .where("port", Boolean)
      .flatMap(({ fixed_ips = [] }) =>
        fixed_ips.filter(({ subnet_id }) => subnet_id === subnet?.id).map(({ ip_address }) => ip_address),
      ),
    ...tables
      .where("floatingip", (each) => each.floating_network_id === subnet?.network_id)
      .map((each) => each.floating_ip_address),
  ];
  const hosts = Array.from({ length: 253 }, (_, index) => subnet?.cidr?.replace(/\d+\/\d+$/, String(index + 2)));
  return hosts.find((address) => !taken.includes(address));
}

export function completePort(tables: Tables, port: Item): undefined {
  const mac = String(port.mac_address ?? `fa:16:3e${randomBytes(3).toString("hex").replace(/../g, ":$&")}`);
  port.mac_address = mac;
  for (const fixed of port.fixed_ips ?? [])
    fixed.ip_address ??= freeAddress(tables, tables.get("subnet", fixed.subnet_id));
  for (const pair of port.allowed_address_pairs ?? []) pair.mac_address ??= mac;
}

export function completeFloatingIp(tables: Tables, address: Item): JsonReply | undefined {
  const [subnet] = tables.where("subnet", ({ network_id }) => network_id === address.floating_network_id);
  address.floating_ip_address ??= freeAddress(tables, subnet);
  if (!address.port_id) return undefined;
  const [fixed] = tables.get("port", address.port_id)?.fixed_ips ?? [];
  const [link] = tables.where("port", (port) => port.device_owner === INTERFACE && isOn(port, fixed?.subnet_id));
  const router = tables.get("router", link?.device_id);
  if (router?.external_gateway_info?.network_id !== address.floating_network_id) {
    return failure(404, "ExternalGatewayForFloatingIPNotFound", "The external network is not reachable from the port.");
  }
  Object.assign(address, { router_id: router?.id, fixed_ip_address: fixed?.ip_address });
  return undefined;
}

export function rulesOf(tables: Tables, group: Item): Item[] {
  return tables.where("security_group_rule", ({ security_group_id }) => security_group_id === group.id);
}

export function addDefaultRules(tables: Tables, group: Item): void {
  const rules = ["IPv4", "IPv6"].map((ethertype) => ({ security_group_id: group.id, direction: "egress", ethertype }));
  addRules(tables, group.project_id, rules);
}

export function addRules(tables: Tables, project: string, given: Partial<Item>[]): JsonReply {
  const traffic = (rule: Item): string =>
    ["security_group_id", "direction", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_ip_prefix"]
      .map((field) => rule[field])
      .join();
  const rules = given.map((fields) => tables.draft("security_group_rule", project, fields));
  if (rules.some((rule) => tables.where("security_group_rule", (held) => traffic(held) === traffic(rule)).length > 0)) {
    return failure(409, "SecurityGroupRuleExists", "Security group rule already exists.");
  }
  for (const rule of rules) tables.set("security_group_rule", rule);
  return { status: 201, body: { security_group_rules: rules } };
}

export function changeInterface(tables: Tables, router: Item, action: string, subnetId: unknown): JsonReply {
  const subnet = tables.get("subnet", subnetId);
  const [existing] = tables.where("port", (port) => port.device_id === router.id && isOn(port, subnetId));
  if (!subnet) return failure(404, "SubnetNotFound", `Subnet ${subnetId} could not be found.`);
  if (action === "add_router_interface") {
    if (existing) return failure(400, "BadRequest", `Router already has a port on subnet ${subnetId}.`);
    const port = tables.draft("port", router.project_id, {
      status: "ACTIVE",
      network_id: subnet.network_id,
      device_id: router.id,
      device_owner: INTERFACE,
      fixed_ips: [{ subnet_id: subnet.id, ip_address: subnet.gateway_ip ?? undefined }],
    });
    tables.set("port", port);
    return { status: 200, body: { id: router.id, port_id: port.id } };
  }
  if (!existing) return failure(404, "RouterInterfaceNotFoundForSubnet", `No interface on subnet ${subnetId}.`);
  if (tables.where("floatingip", ({ router_id }) => router_id === router.id).length > 0) {
    return failure(409, "RouterInterfaceInUseByFloatingIP", "The interface is required by one or more floating IPs.");
  }
  tables.delete("port", existing);
  return { status: 200, body: { id: router.id, port_id: existing.id } };
}

/** Whether a port keeps this network, subnet, router or security group from being deleted. */
export function isInUse(tables: Tables, { id }: Item): boolean {
  const uses = (port: Item): unknown =>
    port.network_id === id || port.device_id === id || isOn(port, id) || port.security_groups?.includes(id);
  return tables.where("port", uses).length > 0;
}
