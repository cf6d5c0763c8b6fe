import type { ClientSession } from "../client/session.ts";
import type { ObjectManifest } from "./manifest.ts";
import type { SetIdentity } from "./membership.ts";
import type { SetView } from "./set-view.ts";
import type { SettledMembers } from "./settled.ts";
import type { ApplySetOptions } from "./types.ts";

/** One call of `applySet`. */
export interface SetRun {
  session: ClientSession;
  view: SetView;
  settled: SettledMembers;
  set: SetIdentity;
  options: ApplySetOptions;
  /** The objects that the set is to have. */
  manifests: readonly ObjectManifest[];
}
