// A set with `adopt` that finds an object in another set writes its wish on that object. When the holder drops the object,
// it gives it the other's label instead of deleting it. The wisher's record lists the object from before the wish until
// the wish is withdrawn, so the object is at all times in a record.

import { type Kind, metadataOf } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import { APPLIED } from "../../protocol/apply-set.ts";
import { amend } from "../client/session.ts";
import { identityOf, type ObjectRef } from "./manifest.ts";
import { identify, JOINED, listIn, PART_OF, POLICY, type SetIdentity, WANTED } from "./membership.ts";
import { recordedIn } from "./record.ts";
import { ifReadable } from "./results.ts";
import type { SetRun } from "./run.ts";
import { CONFIG_MAP } from "./stored-record.ts";

/** A set's full name, and the revision that wants the object. */
const WISH = /^([a-z0-9-]+)\/([a-z0-9.-]+)(?:@(\d+))?$/;

export interface Wisher {
  set: SetIdentity;
  revision: string | undefined;
}

export async function wishFor(run: SetRun, kind: Kind, live: KubeObject): Promise<void> {
  const wish = [run.set.fullName, run.options.order?.revision].filter((part) => part !== undefined).join("@");
  if (listIn(live, WANTED).includes(wish)) return;
  const annotations = { [WANTED]: [...wishesBeside(live, run.set), wish].join() };
  await amend(run.session, metadataOf(kind), live, { annotations });
}

export async function withdrawWish(run: SetRun, kind: Kind, live: KubeObject): Promise<void> {
  const others = wishesBeside(live, run.set);
  if (others.length === listIn(live, WANTED).length) return;
  await amend(run.session, metadataOf(kind), live, { annotations: { [WANTED]: others.join() || null } });
}

export function wishesBeside(live: KubeObject, { fullName }: SetIdentity): string[] {
  return listIn(live, WANTED).filter((wish) => wish.split("@")[0] !== fullName);
}

/** The first set that wished for the object and still lists it. */
export async function wisherOf(run: SetRun, ref: ObjectRef, live: KubeObject): Promise<Wisher | undefined> {
  for (const wish of wishesBeside(live, run.set)) {
    const [, namespace, name, revision] = WISH.exec(wish) ?? [];
    if (!namespace || !name) continue;
    const set = await identify(name, namespace);
    const listed = await ifReadable(
      run.view.glance(CONFIG_MAP, { namespace, name: set.record.name }, ([record]) => recordedIn(set, record)),
    );
    // A set withdraws its wishes, so one whose record this relay may not read is taken at its word.
    if (listed?.some((one) => identityOf(one) === identityOf(ref)) ?? true) return { set, revision };
  }
  return undefined;
}

/** Takes a member out of the set, and leaves it in the cluster. `isKept`: a wisher that never applies it must keep it too. */
export async function letGo(
  run: SetRun,
  kind: Kind,
  member: KubeObject,
  wisher: Wisher | undefined,
  isKept: boolean,
): Promise<void> {
  const labels = wisher ? { [PART_OF]: wisher.set.id } : { [PART_OF]: null, [APPLIED]: null };
  const annotations = {
    [JOINED]: wisher?.revision ?? null,
    [WANTED]: (wisher && wishesBeside(member, wisher.set).join()) || null,
    ...(wisher && isKept && { [POLICY]: "none" }),
  };
  await amend(run.session, metadataOf(kind), member, { labels, annotations });
}
