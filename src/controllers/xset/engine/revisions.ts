import { controllerOf, isApiError, ownerReference, verbatim } from "../../../index.ts";
import { ControllerRevision } from "../../../kinds.ts";
import { canonicalJson, hashOf, revisionName } from "./hash.ts";
import { labelOf } from "./labels.ts";
import { isControlledBy, ownedBy } from "./ownership.ts";
import type { Pass } from "./pass.ts";
import { inWaves } from "./waves.ts";

export type Revision = ControllerRevision;

export interface Revisions {
  /** The version that the set asks for. */
  updated: Revision;
  /** The last version that was rolled out in full. */
  current: Revision;
  collisionCount: number;
  /** Oldest first, and so ending with the updated one. */
  history: Revision[];
  named(name: string | undefined): Revision | undefined;
}

const numberOf = (revision: Revision | undefined) => Number(revision?.revision ?? 0);

export async function syncRevisions(pass: Pass): Promise<Revisions> {
  const history = await prune(pass, await listAndAdopt(pass));
  const data = pass.adapter.revisionData(pass.set);
  const next = numberOf(history.at(-1)) + 1;

  let collisionCount = pass.storedStatus.collisionCount ?? 0;
  let updated = findEquivalent(pass, history, data);
  if (updated && updated !== history.at(-1)) updated = await renumber(pass, updated, next);
  while (!updated) {
    updated = await create(pass, data, next, collisionCount);
    if (!updated) collisionCount++;
  }

  const all = [...history.filter(({ metadata }) => metadata.name !== updated.metadata.name), updated];
  const byName = new Map(all.map((revision) => [revision.metadata.name, revision]));
  const named = (name = "") => byName.get(name);
  return { updated, current: named(pass.storedStatus.currentRevision) ?? updated, collisionCount, history: all, named };
}

/** Several revisions can spell one meaning. Those that the status names come first, since the targets are at them. */
function findEquivalent({ adapter, storedStatus }: Pass, history: Revision[], data: unknown): Revision | undefined {
  const inUse = [storedStatus.updatedRevision, storedStatus.currentRevision].flatMap((name) =>
    history.filter(({ metadata }) => metadata.name === name),
  );
  return [...inUse, ...history.toReversed()].find((revision) => adapter.sameRevision(revision.data, data));
}

/** The set's revisions, oldest first. */
async function listAndAdopt(pass: Pass): Promise<Revision[]> {
  const { client, set, spec } = pass;
  const { matchLabels = {} } = spec.selector;
  const found = await client.list(ControllerRevision, { labels: { matchLabels } });
  // With no labels to go by, every ownerless revision in the namespace would match.
  const ownerless = Object.keys(matchLabels).length > 0 ? found.filter((revision) => !controllerOf(revision)) : [];
  await inWaves(pass, ownerless, ({ metadata: { name, resourceVersion, ownerReferences = [] } }) => {
    const others = ownerReferences.filter(({ uid }) => uid !== set.metadata.uid);
    const metadata = { resourceVersion, ownerReferences: [...others, ownerReference(set)] };
    return client.patch(ControllerRevision, name, { metadata });
  });
  const own = found.filter((revision) => isControlledBy(revision, set));
  return [...own, ...ownerless].sort((a, b) => numberOf(a) - numberOf(b));
}

async function prune(pass: Pass, history: Revision[]): Promise<Revision[]> {
  const { adapter, client, labels, set, spec, storedStatus } = pass;
  // The limit leaves out the current and the updated revision.
  const surplus = history.length - (spec.historyLimit + 2);
  if (surplus <= 0) return history;
  const active = (await client.list(adapter.target, ownedBy(set))).filter((target) => !adapter.isInactive(target));
  const inUse = new Set(active.map((target) => labelOf(target, labels.revision)));
  inUse.add(storedStatus.currentRevision).add(storedStatus.updatedRevision);
  const expired = history.filter(({ metadata }) => !inUse.has(metadata.name)).slice(0, surplus);
  await inWaves(pass, expired, (revision) => client.delete(ControllerRevision, revision));
  return history.filter((revision) => !expired.includes(revision));
}

/** Makes an old revision the newest. This must be a patch: an update would send `data` back in other bytes. */
function renumber({ client, spec }: Pass, old: Revision, revision: number): Promise<Revision> {
  return client.patch(ControllerRevision, old, { metadata: { labels: spec.selector.matchLabels }, revision });
}

/** Gives `undefined` if something else has the name. */
async function create(pass: Pass, data: unknown, revision: number, collisions: number): Promise<Revision | undefined> {
  const { client, set, spec } = pass;
  const bytes = canonicalJson(data);
  const hash = hashOf(bytes + collisions);
  const name = revisionName(set.metadata.name, hash);
  const labels = {
    ...spec.selector.matchLabels,
    "controller.kubernetes.io/hash": hash,
    "controller.kubernetes.io/collision": String(collisions),
  };
  try {
    const wanted = { metadata: { name, labels }, revision, data: verbatim(bytes) };
    return await client.create(ControllerRevision, wanted, { owner: set });
  } catch (error) {
    if (!isApiError(error, "AlreadyExists")) throw error;
    const holder = await client.get(ControllerRevision, name, { live: true });
    if (!holder) throw error;
    // One of our own was missed by the list only if its labels no longer match, which renumbering repairs.
    const isOurs = isControlledBy(holder, set) && pass.adapter.sameRevision(holder.data, data);
    return isOurs ? renumber(pass, holder, revision) : undefined;
  }
}
