import { BlockList, isIPv6, SocketAddress } from "node:net";
import type { JsonReply, JsonRequest } from "./serve.ts";
import {
  addDefaultRules,
  addRules,
  changeInterface,
  completeFloatingIp,
  completePort,
  isInUse,
  rulesOf,
} from "./stand-in-routing.ts";
import { failure, type Item, now, Tables } from "./stand-in-tables.ts";

interface Caller {
  project: string;
  admin: boolean;
}

const TAG_FILTERS: Record<string, (has: boolean[]) => boolean> = {
  tags: (has) => !has.includes(false),
  "tags-any": (has) => has.includes(true),
  "not-tags": (has) => has.includes(false),
  "not-tags-any": (has) => !has.includes(true),
};

/** Fills in what Neutron would choose for an item that is about to be stored, or refuses it. */
const COMPLETE: Record<string, (tables: Tables, item: Item) => JsonReply | undefined> = {
  subnet: (_, subnet) => completeSubnet(subnet),
  port: completePort,
  floatingip: completeFloatingIp,
};

/** Networks, subnets, ports, routers, security groups and floating IPs, in memory. */
export function createNeutron(): (request: JsonRequest, caller: Caller) => JsonReply {
  const tables = new Tables();
  const subnetsOf = (network: Item): Item[] => tables.where("subnet", ({ network_id }) => network_id === network.id);

  return ({ method, url, headers, body }, caller) => {
    const [, path = "", id, action] = /^\/v2\.0\/([\w-]+)s(?:\/([^/]+)(?:\/(\w+))?)?$/.exec(url.pathname) ?? [];
    const type = path.replaceAll("-", "_");
    if (!tables.has(type)) return failure(404, "HTTPNotFound", "The resource could not be found.");

    const title = type.replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());
    const sent = (body ?? {}) as Record<string, unknown>;
    const fields = sent[type] as Partial<Item> | undefined;
    const visible = (item: Item): boolean =>
      caller.admin || item.project_id === caller.project || !!item.shared || !!item["router:external"];

    function view(item: Item): Item {
      if (type === "network") return { ...item, subnets: subnetsOf(item).map((subnet) => subnet.id) };
      return type === "security_group" ? { ...item, security_group_rules: rulesOf(tables, item) } : item;
    }

    function save(item: Item, status: number): JsonReply {
      if (fields?.shared && !caller.admin) return failure(403, "PolicyNotAuthorized", "disallowed by policy");
      if (item.network_id && !tables.get("network", item.network_id)) {
        return failure(404, "NetworkNotFound", `Network ${item.network_id} could not be found.`);
      }
      const refusal = COMPLETE[type]?.(tables, item);
      if (refusal) return refusal;
      if (type === "security_group" && status === 201) addDefaultRules(tables, item);
      tables.set(type, item);
      return { status, body: { [type]: view(item) } };
    }

    if (sent.security_group_rules) return addRules(tables, caller.project, sent.security_group_rules as Item[]);
    if (!id && method === "POST") return save(tables.draft(type, caller.project, fields), 201);
    if (!id) return page(`${type}s`, tables.where(type, visible).map(view), url);

    const item = tables.get(type, id);
    if (!item || !visible(item)) return failure(404, `${title}NotFound`, `${title} ${id} could not be found.`);
    if (action?.endsWith("_router_interface")) return changeInterface(tables, item, action, sent.subnet_id);
    if (method === "PUT") {
      const expected = headers["if-match"];
      if (expected && expected !== `revision_number=${item.revision_number}`) {
        return failure(412, "RevisionNumberConstraintFailed", `Constrained to ${expected}`);
      }
      const changes = action === "tags" ? sent : fields;
      return save({ ...item, ...changes, revision_number: item.revision_number + 1, updated_at: now() }, 200);
    }
    if (method === "DELETE") {
      if (isInUse(tables, item)) return failure(409, `${title}InUse`, `There are ports on ${type} ${id}.`);
      tables.delete("subnet", ...subnetsOf(item));
      tables.delete("security_group_rule", ...rulesOf(tables, item));
      tables.delete(type, item);
      return { status: 204 };
    }
    return { status: 200, body: { [type]: view(item) } };
  };
}

function page(plural: string, items: Item[], url: URL): JsonReply {
  const { limit, marker = "", ...filters } = Object.fromEntries(url.searchParams);
  const matches = (item: Item): boolean =>
    Object.entries(filters).every(
      ([name, value]) =>
        TAG_FILTERS[name]?.(value.split(",").map((tag) => item.tags.includes(tag))) ??
        String(item[name]) === (name === "cidr" ? rewrite(value) : value),
    );
  const found = items
    .filter((item) => item.id > marker && matches(item))
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .slice(0, limit ? Number(limit) : undefined);
  const next = new URL(url);
  next.searchParams.set("marker", found.at(-1)?.id ?? "");
  const links = found.length === Number(limit) ? [{ rel: "next", href: next.href }] : undefined;
  return { status: 200, body: { [plural]: found, [`${plural}_links`]: links } };
}

/** Neutron's spelling of an address or prefix. */
function rewrite(text: string): string {
  return text.replace(/^[^/]+/, (address) =>
    isIPv6(address) ? new SocketAddress({ address, family: "ipv6" }).address : address,
  );
}

/** Rewrites a subnet's addresses and picks its gateway, or refuses it. */
function completeSubnet(subnet: Item): JsonReply | undefined {
  subnet.cidr = rewrite(subnet.cidr ?? "");
  const first = subnet.cidr.replace(/\/.*/, "").replace(/\.(\d+)$/, (_, last) => `.${Number(last) + 1}`);
  const gateway = subnet.gateway_ip === null ? null : rewrite(subnet.gateway_ip ?? first);
  subnet.gateway_ip = gateway;
  subnet.allocation_pools = subnet.allocation_pools?.map(({ start, end }) => ({
    start: rewrite(start),
    end: rewrite(end),
  }));
  subnet.host_routes = subnet.host_routes?.map((route) => ({ ...route, nexthop: rewrite(route.nexthop) }));

  const family = isIPv6(first) ? "ipv6" : "ipv4";
  const pools = new BlockList();
  for (const { start, end } of subnet.allocation_pools ?? []) pools.addRange(start, end, family);
  if (!gateway || !pools.check(gateway, family)) return undefined;
  return failure(409, "GatewayConflictWithAllocationPools", `Gateway ip ${gateway} conflicts with an allocation pool.`);
}
