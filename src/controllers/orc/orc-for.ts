import * as z from "zod";
import type { Controller } from "../../index.ts";
import type { AnyLifecycleOptions } from "../../lifecycle/contract.ts";
import { defineLifecycles, withOwnGuards } from "../../lifecycle/define.ts";
import { settings } from "./openstack/connect.ts";

/**
 * These two share no guard with the rest, and pass over settings that they do not know. Settings, relays and roles
 * name their guards, and a shared guard would need to read kinds that such a role does not grant.
 */
const standsAlone = ({ name }: AnyLifecycleOptions): boolean => name === "network" || name === "subnet";

/**
 * The controllers for some of ORC's kinds, with their deletion guards. All are part of `orc`.
 *
 * @example
 * createOperator({ controllers: [orcFor([networks, subnets, routers, routerInterfaces])] });
 */
export function orcFor(lifecycles: readonly AnyLifecycleOptions[]): Controller[] {
  const lenient = z.object(settings.shape);
  return [
    ...lifecycles.filter(standsAlone).flatMap((options) => withOwnGuards({ ...options, settings: lenient }, "orc")),
    ...defineLifecycles(
      "orc",
      lifecycles.filter((options) => !standsAlone(options)),
    ),
  ];
}
