// How a host gives runs their `fleet`, through which an object can own things outside its cluster.
import type { KubeObject } from "../../kube/object.ts";
import type { Delivery, Key, RunId } from "../../protocol/run.ts";
import type { SecretValues } from "../../protocol/secret-values.ts";
import type { Client } from "../client/types.ts";
import type { Context, Logger } from "../declare/context.ts";
import type { Controller } from "../declare/controller.ts";
import type { MemoryShare } from "./memory-budget.ts";
import type { KeptAccess } from "./store.ts";
import type { Transport } from "./transport.ts";

export interface Extension {
  /** `members` become part of the run's context. */
  join(run: RunParts): { members: Pick<Context, "fleet">; dependents: Dependents };
  /** What is left of an object's kept fields for another object that has taken its name. */
  forSuccessor(kept: object): object;
  /** The relay has said that it does not run this key, so no run will look after what the key owns. */
  abandon(owner: { cluster: string; key: Key; run: RunId | undefined }, kept: object): Promise<void>;
}

/** What an extension may use of a run. */
export interface RunParts {
  controller: Controller;
  cluster: string;
  delivery: Delivery;
  object: KubeObject | undefined;
  client: Client;
  transport: Transport;
  memory: MemoryShare;
  secrets: SecretValues;
  dryRun: boolean;
  log: Logger;
  kept: KeptAccess["kept"];
  ensureFinalizer(): Promise<void> | undefined;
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
