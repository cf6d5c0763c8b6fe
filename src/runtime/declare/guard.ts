import { type Kind, metadataOf } from "../../kube/kind.ts";
import type { KubeObject } from "../../kube/object.ts";
import type { Client } from "../client/types.ts";
import { type Controller, defineController } from "./controller.ts";
import { declaring, need } from "./declaration.ts";
import { watch } from "./source.ts";

export interface DeletionGuardOptions {
  /** The name of the guard's controller. */
  name: string;
  target: Kind;
  referrers: readonly GuardedUse[];
  /** Start even if the cluster does not serve the target's kind. */
  optional?: boolean;
  /** As in `defineController`. */
  partOf?: string;
}

/** How one kind of referrer names and holds its targets. */
interface GuardedUse {
  referrer: Kind;
  /** What its controller puts on a target with `client.addFinalizer`. One guard releases each. */
  finalizer: string;
  /** Dotted paths in the referrer that hold a target's name, such as `spec.secretName`. They may pass through lists. */
  fields: readonly string[];
  /** By default a kind that is not installed has no referrers. With `false` the guard waits for the kind. */
  optional?: boolean;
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
 *   target: Secret,
 *   referrers: [{ referrer: Database, finalizer: "example.com/database", fields: ["spec.secretName"] }],
 * });
 */
export function deletionGuard(options: DeletionGuardOptions): Controller {
  const { name, target, referrers, optional, partOf } = options;
  declaring(`deletion guard "${name}"`, () => {
    need(
      !("referrer" in options) && referrers?.length > 0,
      "list each kind of referrer, as in `referrers: [{ referrer, finalizer, fields, optional: false }]`",
    );
    const finalizers = new Set(referrers.map(({ finalizer }) => finalizer));
    need(finalizers.size === referrers.length, "each referrer needs its own finalizer");
    for (const use of referrers) check(target, use);
  });
  // Without its schema, so that an invalid referrer counts like any other.
  const uses = referrers.map((use) => ({ ...use, referrer: { ...use.referrer, fields: undefined } }));

  return defineController({
    name,
    partOf,
    for: watch(metadataOf(target), { terminating: true, optional }),
    reads: uses.map((use) => watch(use.referrer, { index: use.fields, optional: use.optional ?? true })),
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
