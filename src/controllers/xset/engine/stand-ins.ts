// A set only asks. In KusionStack other controllers grant operations and delete marked targets; here these two do.
import * as z from "zod";
import {
  type Client,
  type Controller,
  controllerOf,
  deepEqual,
  defineController,
  type KubeObject,
  watch,
} from "../../../index.ts";
import type { Adapter } from "./complete-adapter.ts";
import { applyGate } from "./gate.ts";
import { hasLabel, labelOf, nanoseconds, setLabels } from "./labels.ts";
import { operation } from "./lifecycle.ts";

const Settings = z.strictObject({ gate: z.boolean().default(true), remover: z.boolean().default(true) });
type Settings = z.output<typeof Settings>;

export function defineStandIns(adapter: Adapter): Controller {
  const { labels } = adapter;
  const deletion = (settings: Settings) =>
    operation(
      labels,
      {
        id: "pod-delete",
        type: "delete",
        shared: true,
        onBegin: (target) => setLabels(target, { [labels.preparingToDelete]: nanoseconds() }),
      },
      settings,
    );

  function isOurs(target: KubeObject): boolean {
    const owner = controllerOf(target);
    return !target.metadata.deletionTimestamp && owner?.group === adapter.set.group && owner.kind === adapter.set.kind;
  }

  function relabel(target: KubeObject, settings: Settings): void {
    if (!isOurs(target)) return;
    if (settings.remover && hasLabel(target, labels.toDelete)) deletion(settings).begin(target);
    if (settings.gate) applyGate(target, labels, adapter.readiness(target).ready);
  }

  function needsAttention(target: KubeObject): boolean {
    if (!isOurs(target)) return false;
    const relabelled = { ...target, metadata: { ...target.metadata, labels: { ...target.metadata.labels } } };
    applyGate(relabelled, labels, adapter.readiness(target).ready);
    return hasLabel(target, labels.toDelete) || !deepEqual(relabelled.metadata.labels, target.metadata.labels);
  }

  return defineController({
    name: `${adapter.name}-stand-ins`,
    // Most changes to a target leave nothing to do, and the filter spares each of them a Durable Object call.
    for: watch(adapter.target, {
      labels: { [labels.control]: "true" },
      filter: ({ type, object }) => type !== "delete" && needsAttention(object),
    }),
    settings: Settings,
    rbac: [
      { kind: adapter.target, verbs: ["update", "delete"] },
      ...adapter.subResources.map(({ kind }) => ({ kind, verbs: ["list", "delete"] })),
    ],
    async reconcile(found, { client, events, settings }) {
      const target = await client.edit(found, (copy) => relabel(copy, settings));
      if (!target || !isOurs(target) || !settings.remover || !hasLabel(target, labels.toDelete)) return;
      if (deletion(settings).wait(target, 0) > 0) return;
      // The ID of either half of a replacement is given up with it, so nothing would use its objects again.
      if (hasLabel(target, labels.toReplace) || hasLabel(target, labels.originName)) {
        await deleteSubResources(client, adapter, target);
      }
      if (await client.delete(adapter.target, target)) events.normal("PodDeletion", "Deleted, as it was marked to be");
    },
  });
}

async function deleteSubResources(client: Client, { labels, subResources }: Adapter, target: KubeObject) {
  const id = labelOf(target, labels.instanceId);
  if (id === undefined) return;
  for (const { kind } of subResources) {
    const objects = await client.list(kind, { labels: { [labels.instanceId]: id } });
    const own = objects.filter((object) => controllerOf(object)?.uid === controllerOf(target)?.uid);
    await Promise.all(own.map((object) => client.delete(kind, object)));
  }
}
