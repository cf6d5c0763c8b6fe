import { type Kind, metadataOf } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import type { Client } from "./client-types.ts";
import { type Controller, defineController } from "./controller.ts";
import { watch } from "./source.ts";

export interface DeletionGuardOptions {
  /** The name of the guard's controller. */
  name: string;
  /** The finalizer that referrers put on their target with `client.addFinalizer`. One guard releases each. */
  finalizer: string;
  target: Kind;
  referrer: Kind;
  /** Dotted paths in the referrer that hold a target's name, such as `spec.secretName`. */
  fields: readonly string[];
  /** Start even if the cluster does not serve the target's kind. */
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
 *   finalizer: "example.com/database",
 *   target: Secret,
 *   referrer: Database,
 *   fields: ["spec.secretName"],
 * });
 */
export function deletionGuard(options: DeletionGuardOptions): Controller {
  const { name, finalizer, target, fields, optional } = options;
  check(options);
  // Without its schema, so that an invalid referrer counts like any other.
  const referrer: Kind = { ...options.referrer, fields: undefined };

  async function inUse(client: Client, { metadata }: KubeObject, live: boolean): Promise<boolean> {
    const lists = await Promise.all(
      fields.map((field) => client.list(referrer, { fields: { [field]: metadata.name }, live })),
    );
    return lists.flat().some((user) => !user.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid));
  }

  return defineController({
    name,
    for: watch(metadataOf(target), { terminating: true, optional }),
    reads: [watch(referrer, { index: fields })],
    releases: [finalizer],
    async reconcile(object, { client }) {
      const { deletionTimestamp, finalizers } = object.metadata;
      if (!deletionTimestamp || !finalizers?.includes(finalizer)) return;
      // The cache is enough to hold on, but not to let go: its watch of the referrers may trail that of the target.
      if ((await inUse(client, object, false)) || (await inUse(client, object, true))) return;
      await client.removeFinalizer(object, finalizer);
    },
  });
}

function check({ name, finalizer, target, referrer, fields }: DeletionGuardOptions): void {
  const need = (holds: unknown, problem: string): void => {
    if (!holds) throw new TypeError(`deletion guard "${name}": ${problem}`);
  };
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
