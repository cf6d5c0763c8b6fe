import type { Controller, Kind } from "../../index.ts";
import { Network, Subnet } from "./kinds.ts";
import { networks } from "./network.ts";
import { subnets } from "./subnet.ts";

export type { Actuator, Dependency, LifecycleObject, LifecycleOptions, Pass } from "./lifecycle/contract.ts";
export { defineLifecycle } from "./lifecycle/controller.ts";
export { Network, Subnet };

/** The Network and Subnet controllers, with their deletion guards. */
export const orc: readonly Controller[] = [...networks, ...subnets];

/** The kinds whose CRDs `orc` needs. */
export const kinds: readonly Kind[] = [Network, Subnet];
