/**
 * An object moves between placements by an apply and a delete. The new placement may not have reached a cluster when the
 * old one drops the object there, since its rollout halts on the conflict in its first wave. So Fleet lists what the
 * placements with `adopt` want, and a placement that drops such an object lets go of it in their clusters.
 */
import * as z from "zod";
import { identityOf, type ObjectRef, refTo } from "../../runtime/apply-set/manifest.ts";
import type { Content } from "./render.ts";
import { ClusterMatch } from "./spec.ts";

/** What a placement with `adopt` wants, and where. */
export const Wants = z.object({ objects: z.array(z.string()), clusters: ClusterMatch });
export type Wants = z.infer<typeof Wants>;

/** An object that another placement wants in these clusters. */
export interface Heir {
  object: string;
  clusters: ClusterMatch;
}

/** What a change has to tell Fleet, and to ask of it. */
export interface HeirInquiry {
  wants: Wants | undefined;
  dropped: string[];
}

/** Only a cluster knows a kind's scope. These must be recognised in placements whose default namespaces differ. */
const CLUSTER_SCOPED =
  /^(ClusterRole(Binding)?|(Storage|Priority|Ingress|Runtime)Class|.*WebhookConfiguration|Namespace|PersistentVolume|APIService|CustomResourceDefinition)$/;

/** An object's identity, in a form that is the same in every placement that has the object. */
export function sharedIdentityOf(ref: ObjectRef): string {
  return identityOf(CLUSTER_SCOPED.test(ref.kind) ? { ...ref, namespace: undefined } : ref);
}

export function sharedIdentitiesIn(content: Content | undefined): string[] {
  return content?.objects.map((one) => sharedIdentityOf(refTo(one, content.namespace))) ?? [];
}

/** Gives `undefined` if there is nothing to tell or ask. Without `after`, the placement is being deleted. */
export function inquiryFor(
  before: Content | undefined,
  after?: { content: Content; clusters: ClusterMatch },
): HeirInquiry | undefined {
  const objects = sharedIdentitiesIn(after?.content);
  const dropped = sharedIdentitiesIn(before).filter((name) => !objects.includes(name));
  const wants = after?.content.adopt ? { objects, clusters: after.clusters } : undefined;
  return wants || before?.adopt || dropped.length > 0 ? { wants, dropped } : undefined;
}

export function heirsAmong(others: readonly Wants[], dropped: readonly string[]): Heir[] {
  const names = new Set(dropped);
  return others.flatMap(({ objects, clusters }) =>
    objects.flatMap((object) => (names.has(object) ? { object, clusters } : [])),
  );
}
