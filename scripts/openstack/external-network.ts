import * as z from "zod";
import { expectStatus, openApi } from "../../src/controllers/orc/openstack/api.ts";
import { readCloud } from "../../src/controllers/orc/openstack/clouds/cloud.ts";
import type { Link } from "../../src/controllers/orc/openstack/http.ts";
import type { OpenStack } from "./index.ts";

/** Adds the external network `public`, as a cloud's administrator would. The ORC sample imports it. */
export async function addExternalNetwork({ cloudsYaml }: OpenStack): Promise<void> {
  const cloud = readCloud(Buffer.from(cloudsYaml), "openstack-admin");
  const neutron = await openApi("local", { cloud, ca: undefined, fetch: fetch as Link["fetch"] }, "network");
  const post = async (path: string, body: object) => expectStatus(await neutron.call("POST", path, { body }), 201);
  const created = await post("networks", { network: { name: "public", "router:external": true } });
  const { network } = created.read(z.object({ network: z.object({ id: z.string() }) }));
  await post("subnets", {
    subnet: { network_id: network.id, ip_version: 4, cidr: "203.0.113.0/24", enable_dhcp: false },
  });
}
