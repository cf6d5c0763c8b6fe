import { randomUUID } from "node:crypto";
import type { JsonReply } from "./serve.ts";

export interface Item {
  [field: string]: unknown;
  id: string;
  project_id: string;
  revision_number: number;
  tags: string[];
  network_id?: string;
  cidr?: string;
  gateway_ip?: string | null;
  allocation_pools?: { start: string; end: string }[];
  host_routes?: { destination: string; nexthop: string }[];
  fixed_ips?: { subnet_id: string; ip_address?: string }[];
  allowed_address_pairs?: { ip_address: string; mac_address?: string }[];
  security_groups?: string[];
  external_gateway_info?: { network_id: string } | null;
}

const DEFAULTS: Record<string, object> = {
  network: {
    status: "ACTIVE",
    admin_state_up: true,
    shared: false,
    "router:external": false,
    port_security_enabled: true,
    mtu: 1450,
  },
  subnet: { revision_number: 0, enable_dhcp: true, dns_nameservers: [], host_routes: [] },
  port: { status: "DOWN", admin_state_up: true, port_security_enabled: true, device_id: "", device_owner: "" },
  router: { status: "ACTIVE", admin_state_up: true, distributed: false, external_gateway_info: null },
  security_group: { stateful: true },
  security_group_rule: { protocol: null, port_range_min: null, port_range_max: null, remote_ip_prefix: null },
  floatingip: { status: "DOWN" },
};

export const now = (): string => new Date().toISOString().replace(/\.\d+/, "");

export function failure(status: number, type: string, message: string): JsonReply {
  return { status, body: { NeutronError: { type, message, detail: "" } } };
}

/** The stand-in's resources, by their type in the singular. */
export class Tables {
  readonly #items = new Map(Object.keys(DEFAULTS).map((type) => [type, new Map<unknown, Item>()]));

  has(type: string): boolean {
    return this.#items.has(type);
  }

  get(type: string, id: unknown): Item | undefined {
    return this.#items.get(type)?.get(id);
  }

  where(type: string, test: (item: Item) => unknown): Item[] {
    return [...(this.#items.get(type)?.values() ?? [])].filter(test);
  }

  /** A new item, which is not stored yet. */
  draft(type: string, project_id: string, fields: Partial<Item> | undefined): Item {
    const base = { id: randomUUID(), project_id, name: "", description: "", tags: [], revision_number: 1 };
    return { ...base, created_at: now(), updated_at: now(), ...DEFAULTS[type], ...fields };
  }

  set(type: string, item: Item): void {
    this.#items.get(type)?.set(item.id, item);
  }

  delete(type: string, ...items: Item[]): void {
    for (const { id } of items) this.#items.get(type)?.delete(id);
  }
}
