// In kuperator a PodDecoration adds sidecars and other fields to the Pods of a CollaSet. Nothing here does, so a Pod
// that was recreated would lose them. Such a set is left alone instead.
import * as z from "zod";
import { defineKind, isApiError, matchesSelector, schemas } from "../../../index.ts";
import { Pod } from "../../../kinds.ts";
import { DEFAULT_LABELS, hasLabel } from "../engine/labels.ts";
import { ownedBy } from "../engine/ownership.ts";
import type { Pass } from "../engine/pass.ts";
import { isRefused, type Refusal } from "../engine/reconcile.ts";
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

export const refuseDecorated: Refusal = async (pass) => {
  const reason = "PodDecorationUnsupported";
  const pods = (await pass.client.list(Pod, ownedBy(pass.set))).filter((pod) => !pass.adapter.isInactive(pod));
  const decoration = isAtRest(pass, pods) ? undefined : await findDecoration(pass, pods);
  if (decoration) {
    const remedy = "Move that into the set's template, and delete the PodDecoration";
    return { reason, message: `PodDecoration ${decoration} selects this set's Pods. ${CONSEQUENCE}. ${remedy}.` };
  }
  // The annotation still tells when the PodDecorations have been uninstalled, or may not be read.
  const decorated = pods.find(({ metadata }) => !NONE_APPLIED.includes(metadata.annotations?.[APPLIED] ?? ""));
  if (!decorated) return undefined;
  const remedy = `Move that into the set's template, and remove the annotation ${APPLIED} from the Pods`;
  return { reason, message: `Pod ${decorated.metadata.name} is decorated. ${CONSEQUENCE}. ${remedy}.` };
};

/** A set at rest creates and disrupts no Pod, so its pass can do without a call to the API server. */
function isAtRest(pass: Pass, pods: Pod[]): boolean {
  const { serviceAvailable, toReplace, updateIncluded } = DEFAULT_LABELS;
  const isSettled = (pod: Pod) =>
    !pod.metadata.deletionTimestamp &&
    hasLabel(pod, serviceAvailable) &&
    !hasLabel(pod, toReplace) &&
    !hasLabel(pod, updateIncluded);
  return (
    pass.storedStatus.observedGeneration === pass.set.metadata.generation &&
    !isRefused(pass) &&
    pods.length === pass.spec.replicas &&
    pods.every(isSettled)
  );
}

/** PodDecorations are not watched, as a watch that is forbidden would keep the controller from starting. */
async function findDecoration({ client, set }: Pass, pods: Pod[]): Promise<string | undefined> {
  const nextPod = { ...(set as CollaSet).spec?.template?.metadata?.labels, [DEFAULT_LABELS.control]: "true" };
  const labelSets = [nextPod, ...pods.map(({ metadata }) => metadata.labels)];
  try {
    const decorations = await client.list(PodDecoration, { live: true });
    return decorations.find((decoration) => {
      const selector = selectorOf(decoration);
      return !decoration.metadata.deletionTimestamp && labelSets.some((labels) => matchesSelector(selector, labels));
    })?.metadata.name;
  } catch (error) {
    if (isApiError(error, "Forbidden", "NotServed")) return undefined;
    throw error;
  }
}
