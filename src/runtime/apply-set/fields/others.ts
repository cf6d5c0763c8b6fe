// Finds the fields of an object that are for others to fill in. Helm gets along with those others because it never
// repairs drift. A set does, so it has to tell their work from a change made by hand.
import { isSecret } from "../../../kube/kind.ts";
import { deepEqual, type KubeObject, type ManagedFieldsEntry } from "../../../kube/object.ts";
import { recalls, shortDigest } from "../../client/server-side-apply.ts";
import { isDeployTool } from "../adoption.ts";
import type { LocatedManifest } from "../manifest.ts";
import { groupKindOf } from "../manifest.ts";
import { CLUSTER_ROLE } from "../order.ts";
import type { SetRun } from "../run.ts";
import { isAutoscaled } from "./autoscalers.ts";
import { below, covers, isEmpty, isOwnedBy, type Path, type Spot, spotsAt } from "./spots.ts";
import { failurePolicies, injectedBundles } from "./webhooks.ts";

/** A field that somebody else has changed. It is theirs if they pass the test. */
interface Question {
  spot: Spot;
  isEntitled(writer: ManagedFieldsEntry): boolean;
}

/** `ignored` are left whoever wrote them, so nothing is asked about those. */
export async function filledByOthers(
  run: SetRun,
  { manifest, kind, ref }: LocatedManifest,
  root: Spot,
  ignored: readonly Path[],
): Promise<Path[]> {
  const isOpen = ({ path }: Spot): boolean => !ignored.some((pattern) => covers(pattern, path));
  const paths = injectedBundles(root);
  const questions: Question[] = [];
  const isTaken = ({ wanted, live, owned }: Spot): boolean =>
    !owned && wanted !== undefined && !deepEqual(wanted, live);

  if (groupKindOf(ref) === CLUSTER_ROLE && below(root, "aggregationRule").wanted) {
    paths.push(["rules"]);
  }

  const replicas = ["spec", "replicas"].reduce(below, root);
  const isDropped = replicas.wanted === undefined && replicas.owned !== undefined;
  const isChanged = replicas.wanted !== undefined && (replicas.wanted !== replicas.live || !replicas.owned);
  if (typeof replicas.live === "number" && (isDropped || isChanged) && isOpen(replicas)) {
    run.settled.exclude(manifest);
    const autoscaled = await isAutoscaled(run, ref, replicas.live);
    if (autoscaled ?? isDropped) paths.push(replicas.path);
    else if (autoscaled === undefined && isTaken(replicas))
      questions.push({ spot: replicas, isEntitled: isAutoscaler });
  }

  for (const { policy, bundle } of failurePolicies(root)) {
    if (isTaken(policy)) questions.push({ spot: policy, isEntitled: ({ fieldsV1 }) => isOwnedBy(fieldsV1, bundle) });
  }
  if (isSecret(kind)) {
    // A value that a person has put there may be the only copy.
    const blanks = spotsAt(root, ["data", "*"]).filter(({ wanted, owned }) => wanted === "" && !owned);
    questions.push(...blanks.map((spot) => ({ spot, isEntitled: () => true })));
  }
  // In a NetworkPolicy, an empty list is no blank: it says to allow nothing.
  if (kind.kind !== "NetworkPolicy") {
    const blanks = filledBlanks(root).filter((spot) => !paths.some((path) => deepEqual(path, spot.path)));
    questions.push(
      ...blanks.map((spot) => ({ spot, isEntitled: ({ manager }: ManagedFieldsEntry) => !isDeployTool(manager) })),
    );
  }
  const open = questions.filter(({ spot }) => isOpen(spot));
  return [...paths, ...(await entitled(run, kind, root.live as KubeObject, open))];
}

function isAutoscaler({ manager = "", subresource }: ManagedFieldsEntry): boolean {
  return subresource === "scale" && /^(kube-controller-manager|keda)/.test(manager);
}

/** Where the manifest has an empty text or list, and the stored object has a value that is not the set's. */
function filledBlanks(root: Spot): Spot[] {
  const spots = blanksIn(root.wanted).map((path) => path.reduce(below, root));
  // An empty list stays the set's while others add items to it by key.
  const mayBeOthers = ({ wanted, owned }: Spot): boolean => !owned || (wanted !== "" && isEmpty(owned));
  return spots.filter((spot) => spot.live !== undefined && !isEmpty(spot.live) && mayBeOthers(spot));
}

function blanksIn(value: unknown): Path[] {
  if (value === "" || (Array.isArray(value) && value.length === 0)) return [[]];
  if (typeof value !== "object" || value === null) return [];
  // A CRD's schema is large, and nobody fills it in.
  return Object.entries(value).flatMap(([key, part]) =>
    key === "openAPIV3Schema" ? [] : blanksIn(part).map((path) => [key, ...path]),
  );
}

/** A cached object does not say who else has written to it. A yes is remembered until the object changes. */
async function entitled(
  { session }: SetRun,
  kind: LocatedManifest["kind"],
  { metadata }: KubeObject,
  questions: readonly Question[],
): Promise<Path[]> {
  if (questions.length === 0) return [];
  const paths = questions.map(({ spot }) => spot.path);
  const version = `${metadata.uid} ${metadata.generation ?? metadata.resourceVersion}`;
  const memo = await shortDigest(JSON.stringify([version, paths]));
  if (recalls(session, memo)) return paths;
  const entries = (await session.peek(kind, metadata))?.metadata.managedFields ?? [];
  const writers = entries.filter(({ manager }) => manager !== session.fieldManager.name);
  const theirs = questions.filter(({ spot, isEntitled }) =>
    writers.some((writer) => isOwnedBy(writer.fieldsV1, spot) && isEntitled(writer)),
  );
  if (theirs.length === questions.length) session.applied.add(memo);
  return theirs.map(({ spot }) => spot.path);
}
