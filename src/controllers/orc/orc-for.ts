import type { Controller } from "../../index.ts";
import type { AnyLifecycleOptions } from "../../lifecycle/contract.ts";
import { defineLifecycles } from "../../lifecycle/define.ts";

/**
 * The controllers for some of ORC's kinds, with their deletion guards. All are part of `orc`.
 *
 * @example
 * createOperator({ controllers: [orcFor([networks, subnets, routers, routerInterfaces])] });
 */
export function orcFor(lifecycles: readonly AnyLifecycleOptions[]): Controller[] {
  return defineLifecycles("orc", lifecycles);
}
