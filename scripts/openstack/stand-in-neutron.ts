import { randomUUID } from "node:crypto";
import { BlockList, isIPv6, SocketAddress } from "node:net";
import type { JsonReply, JsonRequest } from "./serve.ts";

interface Pool {
  start: string;
  end: string;
}

interface Item {
  [field: string]: unknown;
  id: string;
  project_id: string;
  revision_number: number;
  tags: string[];
  network_id?: string;
  cidr?: string;
  gateway_ip?: string | null;
  allocation_pools?: Pool[];
  host_routes?: { destination: string; nexthop: string }[];
}

interface Caller {
  project: string;
  admin: boolean;
}

const DEFAULTS: Record<string, object> = {
  network: {
    revision_number: 1,
    status: "ACTIVE",
    admin_state_up: true,
    shared: false,
    "router:external": false,
    port_security_enabled: true,
    mtu: 1450,
  },
  subnet: { revision_number: 0, enable_dhcp: true, dns_nameservers: [], host_routes: [] },
  port: { revision_number: 1 },
};

const TAG_FILTERS: Record<string, (has: boolean[]) => boolean> = {
  tags: (has) => !has.includes(false),
  "tags-any": (has) => has.includes(true),
  "not-tags": (has) => has.includes(false),
  "not-tags-any": (has) => !has.includes(true),
};

function failure(status: number, type: string, message: string): JsonReply {
  return { status, body: { NeutronError: { type, message, detail: "" } } };
}

/** Networks, subnets and ports, in memory. */
export function createNeutron(): (request: JsonRequest, caller: Caller) => JsonReply {
  const tables = new Map(Object.keys(DEFAULTS).map((kind) => [kind, new Map<string, Item>()]));
  const on = (kind: string, network: string): Item[] =>
    [...(tables.get(kind)?.values() ?? [])].filter(({ network_id }) => network_id === network);

  return ({ method, url, headers, body }, caller) => {
    const [, kind = "", id, tags] = /^\/v2\.0\/(\w+)s(?:\/([^/]+)(\/tags)?)?$/.exec(url.pathname) ?? [];
    const table = tables.get(kind);
    if (!table) return failure(404, "HTTPNotFound", "The resource could not be found.");

    const now = new Date().toISOString().replace(/\.\d+/, "");
    const sent = body as Record<string, Partial<Item>> | undefined;
    const visible = (item: Item): boolean => caller.admin || item.project_id === caller.project || !!item.shared;
    const view = (item: Item): Item =>
      kind === "network" ? { ...item, subnets: on("subnet", item.id).map((subnet) => subnet.id) } : item;

    function save(item: Item, status: number): JsonReply {
      if (sent?.[kind]?.shared && !caller.admin) return failure(403, "PolicyNotAuthorized", "disallowed by policy");
      if (item.network_id && !tables.get("network")?.has(item.network_id)) {
        return failure(404, "NetworkNotFound", `Network ${item.network_id} could not be found.`);
      }
      const refusal = kind === "subnet" ? completeSubnet(item) : undefined;
      if (refusal) return refusal;
      table?.set(item.id, item);
      return { status, body: { [kind]: view(item) } };
    }

    if (!id && method === "POST") {
      const base = { id: randomUUID(), project_id: caller.project, name: "", description: "", tags: [] as string[] };
      return save({ ...base, created_at: now, updated_at: now, ...DEFAULTS[kind], ...sent?.[kind] } as Item, 201);
    }
    if (!id) return page(`${kind}s`, [...table.values()].filter(visible).map(view), url);

    const item = table.get(id);
    if (!item || !visible(item)) {
      const title = kind.replace(/./, (first) => first.toUpperCase());
      return failure(404, `${title}NotFound`, `${title} ${id} could not be found.`);
    }
    if (method === "PUT") {
      const expected = headers["if-match"];
      if (expected && expected !== `revision_number=${item.revision_number}`) {
        return failure(412, "RevisionNumberConstraintFailed", `Constrained to ${expected}`);
      }
      const changes = tags ? (body as Partial<Item>) : sent?.[kind];
      return save({ ...item, ...changes, revision_number: item.revision_number + 1, updated_at: now }, 200);
    }
    if (method === "DELETE") {
      if (on("port", id).length > 0) return failure(409, "NetworkInUse", `There are ports on network ${id}.`);
      for (const subnet of on("subnet", id)) tables.get("subnet")?.delete(subnet.id);
      table.delete(id);
      return { status: 204 };
    }
    return { status: 200, body: { [kind]: view(item) } };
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
