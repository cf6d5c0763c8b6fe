import type { Pause } from "../../../protocol/manifest.ts";
import type { MissingPermissions } from "../../../protocol/reports.ts";
import type { Session } from "../../admin/auth.ts";
import type { ClusterStatus, FleetStatus, Why } from "../../admin/views.ts";

/** What the address's fragment names: the fleet, a cluster, or a key in it. */
export interface Place extends Pause {
  cluster?: string | undefined;
}

export type View =
  { type: "fleet"; fleet: FleetStatus } | { type: "cluster"; cluster: ClusterStatus } | { type: "key"; why: Why };

export interface State {
  /** `null` when signed out, and `undefined` until that is known. */
  session?: Session | null | undefined;
  place: Place;
  view?: View | undefined;
  /** When `view` was loaded, by the browser's clock. */
  loadedAt?: number;
  /** Asked for once on each visit to a cluster, as it costs the API server a call for each permission. */
  permissions?: { missing?: MissingPermissions; error?: string } | undefined;
  /** Why the last load or sign-in failed. */
  error?: string | undefined;
  /** What came of the last button. */
  notice?: { text: string; failed: boolean } | undefined;
  live: boolean;
}

/** What a view is drawn from, and what its controls can do. */
export interface App {
  state: State;
  signIn(token: string): void;
  signOut(): void;
  toggleLive(): void;
  go(place: Place): void;
  steer(verb: "pause" | "resume" | "reconcile", cluster: string, scope: Pause): void;
}
