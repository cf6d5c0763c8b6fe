// A set only marks a target for deletion. The remover asks for leave to delete it, and deletes it once that is granted.
import * as z from "zod";
import { type Client, type Context, controllerOf, type KubeObject, type Permission } from "../../../index.ts";
import type { Lifecycle } from "./adapter.ts";
import type { Adapter } from "./complete-adapter.ts";
import { hasLabel, labelOf, nanoseconds, setLabels } from "./labels.ts";
import { operation } from "./lifecycle.ts";
import { setAside } from "./ownership.ts";

export const StandInSettings = z.strictObject({ gate: z.boolean().default(true), remover: z.boolean().default(true) });
export type StandInSettings = z.output<typeof StandInSettings>;

export interface Remover {
  rbac: Permission[];
  /** Edits a marked target's labels to ask for leave. */
  begin(target: KubeObject, settings: StandInSettings): void;
  /** Withdraws that request, for a target that has left its set and so will not be deleted. */
  cancel(target: KubeObject): void;
  /** Deletes a marked target that has leave. */
  finish(target: KubeObject, context: Context<StandInSettings>): Promise<void>;
}

/** Whether a target is controlled by a set of the adapter's kind, and is not being deleted. */
export function belongsToASet({ set }: Adapter, target: KubeObject): boolean {
  const owner = controllerOf(target);
  return !target.metadata.deletionTimestamp && owner?.group === set.group && owner.kind === set.kind;
}

export function defineRemover(adapter: Adapter): Remover {
  const { labels } = adapter;
  const deletion: Lifecycle = {
    id: "pod-delete",
    type: "delete",
    shared: true,
    onBegin: (target) => setLabels(target, { [labels.preparingToDelete]: nanoseconds() }),
  };
  const isDue = (target: KubeObject, settings: StandInSettings) =>
    settings.remover && belongsToASet(adapter, target) && hasLabel(target, labels.toDelete);

  return {
    rbac: [
      { kind: adapter.target, verbs: ["update", "patch", "delete"] },
      ...adapter.subResources.map(({ kind }) => ({ kind, verbs: ["get", "list", "update"] })),
    ],
    begin(target, settings) {
      if (isDue(target, settings)) operation(labels, deletion, settings).begin(target);
    },
    cancel: operation(labels, deletion, { gate: true }).cancel,
    async finish(target, { client, events, settings }) {
      if (!isDue(target, settings) || operation(labels, deletion, settings).wait(target, 0) > 0) return;
      // The ID of either half of a replacement is given up with it. Its objects may hold data that the other half
      // lacks, so they are kept, but not for the ID's next target.
      if (hasLabel(target, labels.toReplace) || hasLabel(target, labels.originName)) {
        await setSubResourcesAside(client, adapter, target);
      }
      if (await client.delete(adapter.target, target)) events.normal("PodDeletion", "Deleted, as it was marked to be");
    },
  };
}

async function setSubResourcesAside(client: Client, { labels, subResources }: Adapter, target: KubeObject) {
  const id = labelOf(target, labels.instanceId);
  if (id === undefined) return;
  for (const { kind } of subResources) {
    const objects = await client.list(kind, { labels: { [labels.instanceId]: id } });
    const own = objects.filter((object) => controllerOf(object)?.uid === controllerOf(target)?.uid);
    await Promise.all(own.map((object) => client.edit(object, (copy) => setAside(copy, labels))));
  }
}
