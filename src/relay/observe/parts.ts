import type { ApiServer } from "../../apiserver/api-server.ts";
import type { Cache } from "../cache/cache.ts";
import type { Clock } from "../clock.ts";
import type { ControllerState } from "../controller/controller.ts";
import type { Controllers } from "../controller/controllers.ts";
import type { KnownKeys } from "../controller/keys.ts";
import type { Link } from "../link/link.ts";
import type { RelayOptions } from "../options.ts";
import type { WorkQueue } from "../queue/work-queue.ts";
import type { Fence } from "../run/run.ts";
import type { History } from "./history.ts";

/** What reports and metrics may look at. None of it lets them change anything. */
export interface RelayParts {
  readonly api: ApiServer;
  readonly clock: Clock;
  /** What the cluster's owner allows. */
  readonly limits: Pick<RelayOptions, "readOnly" | "namespaces" | "controllers" | "allowQueries">;
  readonly cache: Pick<Cache, "watches">;
  readonly controllers: Pick<Controllers, "isExcluded" | "manifest"> & {
    all(): ControllerView[];
    named(name: string): ControllerView | undefined;
  };
  readonly history: Pick<History, "latest" | "totals">;
  readonly fence: Pick<Fence, "runs">;
  readonly link: Pick<Link, "epoch" | "connected" | "problems" | "leased">;
}

export interface ControllerView
  extends Pick<
    ControllerState,
    "spec" | "sources" | "synced" | "ready" | "problems" | "objectCount" | "objectOf" | "isPaused"
  > {
  readonly queue: Pick<WorkQueue, "running" | "stateOf" | "states" | "slowedBy">;
  readonly keys: Pick<KnownKeys, "all" | "memoryOf">;
  readonly mappings: { readonly size: number };
  readonly resyncs: { readonly dueInMs: number | undefined };
}
