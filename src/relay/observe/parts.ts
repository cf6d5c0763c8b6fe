import type { ApiServer } from "../../apiserver/api-server.ts";
import type { Cache } from "../cache/cache.ts";
import type { Clock } from "../clock.ts";
import type { ControllerView } from "../controller/controller.ts";
import type { Controllers } from "../controller/controllers.ts";
import type { Link } from "../link/link.ts";
import type { RelayOptions } from "../options.ts";
import type { Fence } from "../run/run.ts";

/** What reports and metrics may look at. None of it lets them change anything. */
export interface RelayParts {
  readonly api: ApiServer;
  readonly clock: Clock;
  /** What the cluster's owner allows. */
  readonly limits: Pick<RelayOptions, "readOnly" | "namespaces" | "controllers" | "allowQueries">;
  readonly cache: Pick<Cache, "watches">;
  readonly controllers: Pick<Controllers, "isExcluded" | "manifest"> & { all(): ControllerView[] };
  readonly fence: Pick<Fence, "runs">;
  readonly link: Pick<Link, "epoch" | "connected" | "problems" | "leased">;
}
