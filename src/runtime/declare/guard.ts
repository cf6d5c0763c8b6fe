import { type Kind, metadataOf } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import type { Client } from "../client/types.ts";
import { type Controller, defineController } from "./controller.ts";
import { declaring, need } from "./declaration.ts";
import { watch } from "./source.ts";

export interface DeletionGuardOptions {
  /** The name of the guard's controller. */
  name: string;
  /** The finalizer that referrers put on their target with `client.addFinalizer`. One guard releases each. */
  finalizer: string;
  target: Kind;
  referrer: Kind;
  /** Dotted paths in the referrer that hold a target's name, such as `spec.secretName`. They may pass through lists. */
  fields: readonly string[];
  /** Start even if the cluster does not serve the target's kind. */
  optional?: boolean;
  /** As in `defineController`. */
  partOf?: string;
}

type GuardedUse = Pick<DeletionGuardOptions, "finalizer" | "referrer" | "fields">;

/** One guard for several kinds of referrer, each with a finalizer of its own. The cluster need not serve them all. */
export interface SharedGuardOptions extends Omit<DeletionGuardOptions, keyof GuardedUse> {
  referrers: readonly GuardedUse[];
}

/**
 * A controller that keeps an object from being deleted while others refer to it. The referrer's controller adds the
 * finalizer before it relies on a target; the guard removes it once the target is being deleted and nothing names it.
 *
 * Referrers count even while they are being deleted, since they may need the target to clean up. Those that the target
 * owns do not, as they are collected only after it. The guard sees every referrer that existed when deletion began,
 * but may miss a later one: do not start to rely on a target that has a `deletionTimestamp`.
 *
 * @example
 * const guard = deletionGuard({
 *   name: "database-secret-guard",
 *   finalizer: "example.com/database",
 *   target: Secret,
 *   referrer: Database,
 *   fields: ["spec.secretName"],
 * });
 */
export function deletionGuard(options: DeletionGuardOptions | SharedGuardOptions): Controller {
  const { name, target, optional, partOf } = options;
  const shared = "referrers" in options;
  const uses = (shared ? options.referrers : [options]).map(({ finalizer, referrer, fields }) => ({
    finalizer,
    // Without its schema, so that an invalid referrer counts like any other.
    referrer: { ...referrer, fields: undefined },
    fields,
  }));
  declaring(`deletion guard "${name}"`, () => {
    need(new Set(uses.map(({ finalizer }) => finalizer)).size === uses.length, "each referrer needs its own finalizer");
    for (const use of uses) check(target, use);
  });

  return defineController({
    name,
    partOf,
    for: watch(metadataOf(target), { terminating: true, optional }),
    reads: uses.map(({ referrer, fields }) => watch(referrer, { index: fields, optional: shared })),
    releases: uses.map(({ finalizer }) => finalizer),
    async reconcile(object, { client }) {
      const { deletionTimestamp, finalizers } = object.metadata;
      if (!deletionTimestamp) return;
      for (const use of uses.filter(({ finalizer }) => finalizers?.includes(finalizer))) {
        // The cache is enough to hold on, but not to let go: its watch of the referrers may trail that of the target.
        if ((await inUse(client, use, object, false)) || (await inUse(client, use, object, true))) continue;
        await client.removeFinalizer(object, use.finalizer);
      }
    },
  });
}

async function inUse(client: Client, use: GuardedUse, { metadata }: KubeObject, live: boolean): Promise<boolean> {
  const lists = await Promise.all(
    use.fields.map((field) => client.list(use.referrer, { fields: { [field]: metadata.name }, live })),
  );
  return lists.flat().some((user) => !user.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid));
}

function check(target: Kind, { finalizer, referrer, fields }: GuardedUse): void {
  need(finalizer.includes("/"), "write the finalizer as domain/name");
  need(fields.length > 0, `\`fields\` must say where each ${referrer.kind} names its ${target.kind}`);
  need(
    referrer.namespaced || !target.namespaced,
    `${referrer.kind} has no namespace, so a name alone cannot say which ${target.kind} it means`,
  );
  need(
    !referrer.metadataOnly || fields.every((field) => field.startsWith("metadata.")),
    `pass the whole ${referrer.kind} kind: its metadata does not hold \`fields\``,
  );
}
