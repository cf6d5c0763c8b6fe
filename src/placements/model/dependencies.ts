/** What `dependsOn` asks of other placements. */

import type { Member } from "./members.ts";
import { hasFailed } from "./members.ts";
import { findRevision, type Revision } from "./revisions.ts";
import type { PlacementState } from "./state.ts";

/** Why a cluster cannot have a revision yet. */
export interface Unmet {
  message: string;
  /** `coming`: it is only a matter of time, or of an approval. `absent`: the dependency will not come by itself. */
  as: "coming" | "failed" | "absent";
}

/** What a member waits for before it may fetch its revision. Going back waits for nothing, since that can be urgent. */
export function awaitedBy({ revisions }: PlacementState, member: Member): Revision["dependsOn"] {
  const [due, held] = [findRevision(revisions, member.revision), findRevision(revisions, member.taken)];
  const isNew = due && (!held || (held.createdAt < due.createdAt && due.restores === undefined));
  return isNew ? due.dependsOn : undefined;
}

/**
 * Whether a dependency is healthy in a cluster with the revision that was made at `since`, or a later one. A chart and
 * the objects that need its new CRDs are often applied together, and its waves may be slower than theirs.
 */
export function unmetIn(
  name: string,
  state: PlacementState | undefined,
  cluster: string,
  since: number,
): Unmet | undefined {
  const unmet = (as: Unmet["as"], why: string): Unmet => ({ as, message: `it depends on ${name}, which ${why}` });
  if (!state || state.rollout.deleting) return unmet("absent", state ? "is being deleted" : "does not exist");
  const member = state.rollout.members.find(({ id }) => id === cluster);
  if (!member?.selected) return unmet("absent", `does not select ${cluster}`);
  const { current } = state.rollout;
  const isRecent =
    member.revision === current || (findRevision(state.revisions, member.revision)?.createdAt ?? -1) >= since;
  if (!isRecent) return unmet("coming", `has yet to bring revision ${current} here`);
  if (hasFailed(member)) return unmet("failed", "has failed here");
  return member.health === "healthy" ? undefined : unmet("coming", "is not healthy here yet");
}

export type DependsOn = (name: string) => readonly string[] | undefined;

/** The shortest chain of dependencies that leads from one placement to another, with both of them. */
export function chainBetween(from: string, to: string, dependsOn: DependsOn): string[] | undefined {
  const chains = new Map([[from, [from]]]);
  for (const [name, chain] of chains) {
    if (name === to) return chain;
    for (const next of dependsOn(name) ?? []) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return undefined;
}

/** What is wrong with one of a placement's dependencies. `dependsOn` gives `undefined` for a placement that there is not. */
export function dependencyMistake(name: string, dependency: string, dependsOn: DependsOn): string | undefined {
  const cycle = chainBetween(dependency, name, dependsOn);
  if (cycle) return `these would wait for each other: ${[name, ...cycle].join(" -> ")}`;
  return dependsOn(dependency) ? undefined : `there is no placement named ${dependency}; apply that first`;
}
