import type { ClusterRecord, RelayView } from "../../protocol/cluster.ts";
import type { FinalizerUse } from "../../protocol/finalizer-use.ts";
import type { ControllerSpec } from "../../protocol/manifest.ts";
import type { HeldFinalizers, KeyReport, MissingPermissions, RelayStatus } from "../../protocol/reports.ts";
import type { Key } from "../../protocol/run.ts";

// What the admin routes answer. Times are milliseconds since 1970. A failure is `{"error": "..."}`.

/** `GET /v1/clusters/{id}`, and the answer to `PATCH`, `rebind`, `pause` and `resume`. It holds no secret. */
export interface ClusterView extends ClusterRecord {
  /** `silent`: the active relay's socket is open, but its heartbeats have stopped. `new`: no relay has been bound. */
  connection: "connected" | "silent" | "away" | "new";
  relays: RelayView[];
  /** Finalizers that a controller once used here and none now releases. The `finalizers` route counts their holders. */
  retired: FinalizerUse[];
}

/** `GET /v1/clusters/{id}/status`. It has either `status` or `unavailable`, which says why not. */
export interface ClusterStatus extends ClusterView {
  status?: RelayStatus;
  unavailable?: string;
}

/** `GET /v1/clusters`, and with `ClusterStatus`, `GET /v1/status`. Both take `?after=` and `?limit=`. */
export interface ClusterPage<Cluster = ClusterView> {
  /** The Worker's clock. */
  now: number;
  clusters: Cluster[];
  /** Clusters whose hub failed or was too slow, so that not even their record is known. */
  unreadable: { id: string; error: string }[];
  /** Pass this as `after` to get the next page. */
  next?: string;
}
export type FleetStatus = ClusterPage<ClusterStatus>;

/** `GET /v1/controllers`: every definition, or with `?cluster=`, what runs there under its settings. */
export interface ControllerList {
  controllers: ControllerSpec[];
}

/** `POST /v1/clusters` and `POST /v1/clusters/{id}/rotate`. */
export interface IssuedCredential {
  id: string;
  credential: string;
  /** When the credential that it replaces stops working. */
  previousUntil?: number;
}

/** `POST /v1/clusters/{id}/triggers/{controller}`. */
export interface IssuedTrigger {
  path: string;
  secret: string;
  generation: number;
}

/** `GET /v1/clusters/{id}/why?kind=&namespace=&name=`: a report from each controller of that kind or name. */
export interface Why {
  now: number;
  keys: KeyReport[];
}

/** `POST /v1/clusters/{id}/reconcile`, whose body is `{controller, namespace, name}` as for `pause` and `resume`. */
export interface Queued {
  key: Key;
  /** It will not run until it is resumed. */
  paused: boolean;
}

/** `GET /v1/clusters/{id}/finalizers`. */
export interface FinalizerList {
  finalizers: HeldFinalizers;
}

/** `GET /v1/clusters/{id}/permissions`. */
export interface PermissionList {
  missing: MissingPermissions;
}
