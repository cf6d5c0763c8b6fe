import type { MutatingWebhook } from "../../kube/api-types.ts";
import type { AuditEntry, NamedToken } from "../access.ts";
import type { ClusterRecord, PauseRecord, Relays } from "../cluster.ts";
import type { Evidence, MappedStack } from "../evidence.ts";
import type { FinalizerUse } from "../finalizer-use.ts";
import type { ControllerSpec } from "../manifest.ts";
import type { HeldFinalizers, KeyReport, MissingPermissions, RelayStatus } from "../reports.ts";
import type { Key } from "../run.ts";
import type { Behind } from "./behind.ts";
import type { Activity, Work } from "./work.ts";

// What the admin routes answer. Times are milliseconds since 1970. A failure is `{"error": "..."}`.

/** `GET /v1/clusters/{id}`, and the answer to most changes of a cluster. It holds no secret. */
export interface ClusterView extends ClusterRecord, Relays {
  /** `silent`: the active relay's socket is open, but its heartbeats have stopped. `new`: no relay has been bound. */
  connection: "connected" | "silent" | "away" | "new";
  /** Finalizers that a controller once used here and none now releases. The `finalizers` route counts their holders. */
  retired: FinalizerUse[];
}

/** `GET /v1/clusters/{id}/status`. It has either `status` or `unavailable`, which says why not. */
export interface ClusterStatus extends ClusterView {
  status?: RelayStatus;
  unavailable?: string;
  /** Present if a relay is older than the Worker. */
  behind?: Behind | undefined;
  /** Beside `unavailable`: some of the keys that were failing. */
  stored?: StoredFailures | undefined;
  /** For each controller that is part of a larger whole, such as `orc`, the name of that whole. */
  partOf?: Record<string, string> | undefined;
  /** Beside `status`: the names in its settings and pauses that no controller has, as after a rename. */
  unknownNames?: string[] | undefined;
}

/** `GET /v1/clusters`, and with `ClusterStatus`, `GET /v1/status`. Both take `after`, `limit` and `clusters`. */
export interface ClusterPage<Cluster = ClusterView> {
  /** The Worker's clock. */
  now: number;
  clusters: Cluster[];
  /** Clusters whose hub failed or was too slow, so that not even their record is known. */
  unreadable: { id: string; error: string }[];
  /** Pass this as `after` to get the next page. */
  next?: string;
  /** On the first page of several: the `after` of each of the others. */
  starts?: string[] | undefined;
}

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

/** Each of the `items` of `POST /v1/clusters/{id}/webhooks`: a webhook configuration, or a CRD's conversion. */
export interface WebhookObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  webhooks?: MutatingWebhook[];
}

/** `GET /v1/clusters/{id}/why?kind=&namespace=&name=`: a report from each controller of that kind or name. */
export interface Why {
  now: number;
  keys: ExplainedKey[];
  /** The cluster's pauses that hold any of these keys. */
  paused?: PauseRecord[];
  /** Why the relay could not be asked. `keys` then has only those with a stored failure. */
  unavailable?: string | undefined;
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

/** `POST /v1/clusters/{id}/pause` and `/resume`. */
export interface Steered extends ClusterView {
  /** After a pause of one object: the relay knows of no such object, so the name may be mistyped. */
  unknownObject?: boolean | undefined;
  /** After a resume: a wider pause, or somebody else's, that still holds what was resumed. */
  stillHeldBy?: PauseRecord | undefined;
}

/** Whose token a request carries, and what that token allows. The built-in tokens have no generation. */
export type Caller = Pick<NamedToken, "name" | "actions" | "clusters" | "ids"> & { generation?: number };

/** What the dashboard's page may know of its session. The cookie itself is hidden from it. */
export interface Session {
  caller: Caller;
  expiresAt: number;
  /** Goes in the `outrigger-csrf` header of every request that could change something. */
  csrf: string;
}

/** `POST /v1/tokens`. The token's text is given this once. */
export interface IssuedToken extends NamedToken {
  token: string;
}

/** `GET /v1/tokens`. */
export interface TokenList {
  now: number;
  tokens: NamedToken[];
}

/** `GET /v1/audit`, newest first. */
export interface AuditPage {
  entries: AuditEntry[];
  /** Pass this as `before` to get older entries. */
  next?: number | undefined;
}

/** A key's last failure. If `mapped`, its stack names the source, and otherwise the bundle. */
export interface Failure extends Evidence, Pick<MappedStack, "source"> {
  mapped?: boolean;
}

export interface ExplainedKey extends KeyReport {
  failure?: Failure | undefined;
}

/** The failing keys that a cluster's hub has noted. */
export interface StoredFailures {
  controllers: { name: string; kind: string; failingCount: number }[];
  troubled: KeyReport[];
}

/** What the fleet's page shows of a cluster. */
export interface ClusterSummary
  extends Pick<ClusterStatus, "id" | "labels" | "connection" | "awaySince" | "paused" | "behind"> {
  /** Whether its relay answered. If not, `controllers` and `troubled` hold only its stored failures. */
  answered: boolean;
  /** The clock that the times in `troubled` are by. */
  now: number;
  /** One for each relay. */
  versions: string[];
  troubles: string[];
  /** One without a `kind` stands for all the controllers that are part of it. */
  controllers: (Work & { name: string; kind: string | undefined; state: string; paused: boolean })[];
  troubled: KeyReport[];
  activity: Activity;
}

/** `GET /v1/summary`, which takes what `/v1/status` does. */
export interface FleetSummary extends ClusterPage<ClusterSummary> {
  /** Each controller's activity over this page's clusters. */
  controllers: { name: string; activity: Activity }[];
}

/** `GET /v1/clusters/{id}/objects`, and each cluster of `GET /v1/objects`. */
export interface ClusterObjects {
  id: string;
  labels: Record<string, string>;
  now: number;
  total: number;
  objects: KeyReport[];
  /** Why the relay could not be asked. Only stored failures are then listed. */
  unavailable?: string | undefined;
}
