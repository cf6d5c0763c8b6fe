/** What of a cluster a revision depends on, so that a change to anything else orders nothing. */
import { stringifyJson } from "../../kube/json.ts";
import { type Content, patchesFor } from "./render.ts";
import { findRevision, type Revision } from "./revisions.ts";
import type { LabelledCluster } from "./spec.ts";
import type { ContentReader } from "./state.ts";
import { lookUp, VALUES, type ValuedCluster, variablesIn } from "./variables.ts";

function variablesFor(content: Content, cluster: LabelledCluster): string[] {
  if (!content.substitute) return [];
  const parts = [...content.objects, ...patchesFor(content, cluster).map(({ patch }) => patch)];
  return [...new Set(parts.flatMap((part) => [...variablesIn(part).names]))];
}

/** The keys of the values that this cluster needs. */
export function valueKeysFor(content: Content, cluster: LabelledCluster): string[] {
  return variablesFor(content, cluster).flatMap((name) => (name.startsWith(VALUES) ? name.slice(VALUES.length) : []));
}

/** Clusters for which this is equal get the same objects. */
export function inputsOf(content: Content, cluster: ValuedCluster): string {
  const chosen = new Set(patchesFor(content, cluster));
  return stringifyJson([
    content.patches.map((patch) => Number(chosen.has(patch))),
    // The failure of a cluster that lacks something names that cluster.
    variablesFor(content, cluster).map((name) => [lookUp(name, cluster) ?? { lacking: cluster.id }]),
  ]);
}

/** Whether a revision's objects may differ for a cluster that has been relabelled. */
export type RelabelTest = (revision: number, before: LabelledCluster, after: LabelledCluster) => boolean;

/** It goes by the content itself, which it reads only for a relabelled cluster, and once for each revision. */
export function relabelTest(revisions: readonly Revision[], read: ContentReader): RelabelTest {
  const contents = new Map<number, Content>();
  return (revision, before, after) => {
    const digest = findRevision(revisions, revision)?.digest;
    if (digest === undefined) return true;
    const content = contents.get(revision) ?? withOnlyVariables(read(digest));
    contents.set(revision, content);
    return inputsOf(content, before) !== inputsOf(content, after);
  };
}

/** Clusters can be on many revisions, which would not all fit in memory. */
function withOnlyVariables(content: Content): Content {
  const objects = content.substitute ? content.objects.filter((one) => variablesIn(one).names.size > 0) : [];
  return { ...content, objects };
}
