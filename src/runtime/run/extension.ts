// How a host gives runs their `fleet`, through which an object can own things outside its cluster.
import type { KubeObject } from "../../kube/object.ts";
import type { Delivery } from "../../protocol/run.ts";
import type { SecretValues } from "../../protocol/secret-values.ts";
import type { Context } from "../declare/context.ts";
import type { Controller } from "../declare/controller.ts";
import type { MemoryShare } from "./memory-budget.ts";
import type { KeptAccess } from "./store.ts";
import type { Transport } from "./transport.ts";

/** Called as each run starts. `members` become part of its context. */
export type Extension = (run: RunParts) => { members: Pick<Context, "fleet">; dependents: Dependents };

/** What an extension may use of a run. */
export interface RunParts {
  controller: Controller;
  delivery: Delivery;
  object: KubeObject | undefined;
  context: Omit<Context, "fleet">;
  transport: Transport;
  memory: MemoryShare;
  secrets: SecretValues;
  kept: KeptAccess["kept"];
}

/** What a run's object owns outside its cluster, where no garbage collector follows it. */
export interface Dependents {
  /** For an owner that is being deleted. Deletes them unless it orphans them, and gives whether it may go. */
  followDeletion(): Promise<boolean>;
  /** For an owner that is absent or out of scope. They stay, as ownerless. */
  disownAll(): Promise<void>;
  /** The same, for those of an earlier object with this key. The run may then claim them again. */
  disownInherited(): Promise<void> | undefined;
}
