// In kuperator a PodDecoration adds sidecars and other fields to the Pods of a CollaSet. Nothing here does, so a Pod
// that was recreated would lose them. Such a set is left alone instead.
import * as z from "zod";
import { defineKind, matchesSelector, schemas, watch } from "../../../index.ts";
import { Pod } from "../../../kinds.ts";
import { DEFAULT_LABELS } from "../engine/labels.ts";
import { ownedBy } from "../engine/ownership.ts";
import type { Pass } from "../engine/pass.ts";
import type { Veto } from "../engine/reconcile.ts";
import { selectorOf } from "../rules/evaluate.ts";
import type { CollaSet } from "./kind.ts";

export const PodDecoration = defineKind({
  group: "apps.kusionstack.io",
  version: "v1alpha1",
  kind: "PodDecoration",
  spec: z.object({ selector: schemas.labelSelector().optional() }).optional(),
});

/** kuperator lists here the decorations that it applied to a Pod. */
const APPLIED = "poddecoration.kusionstack.io/revisions";
const NONE_APPLIED = ["", "[]", "{}", "null"];

const CONSEQUENCE = "PodDecoration is not supported, and a recreated Pod would lose what it adds";

export const vetoDecorated: Veto = {
  reads: [watch(PodDecoration, { optional: true, changes: ["generation"] })],
  check: whyDecorated,
};

async function whyDecorated(pass: Pass): ReturnType<Veto["check"]> {
  const reason = "PodDecorationUnsupported";
  const pods = (await pass.client.list(Pod, ownedBy(pass.set))).filter((pod) => !pass.adapter.isInactive(pod));
  const decoration = await findDecoration(pass, pods);
  if (decoration) {
    const remedy = "Move that into the set's template, and delete the PodDecoration";
    return { reason, message: `PodDecoration ${decoration} selects this set's Pods. ${CONSEQUENCE}. ${remedy}.` };
  }
  // The annotation still tells when the PodDecorations have been uninstalled.
  const decorated = pods.find(({ metadata }) => !NONE_APPLIED.includes(metadata.annotations?.[APPLIED] ?? ""));
  if (!decorated) return undefined;
  const remedy = `Move that into the set's template, and remove the annotation ${APPLIED} from the Pods`;
  return { reason, message: `Pod ${decorated.metadata.name} is decorated. ${CONSEQUENCE}. ${remedy}.` };
}

async function findDecoration({ client, set }: Pass, pods: Pod[]): Promise<string | undefined> {
  const nextPod = { ...(set as CollaSet).spec?.template?.metadata?.labels, [DEFAULT_LABELS.control]: "true" };
  const labelSets = [nextPod, ...pods.map(({ metadata }) => metadata.labels)];
  const decorations = await client.list(PodDecoration);
  return decorations.find((decoration) => {
    const selector = selectorOf(decoration);
    return !decoration.metadata.deletionTimestamp && labelSets.some((labels) => matchesSelector(selector, labels));
  })?.metadata.name;
}
