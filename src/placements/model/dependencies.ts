/** What `dependsOn` asks of other placements. */

import { hasFailed, type Member } from "./members.ts";
import { dependenciesIn, findRevision } from "./revisions.ts";
import type { PlacementState } from "./state.ts";

/** A revision's need of another placement. */
export interface Need {
  name: string;
  /** When the revision of that placement was made that was current when this one was applied. */
  since: number;
  /** This revision has completed, so it is no longer tied to the fate of that one. */
  proven: boolean;
}

/** Why a cluster cannot have a revision yet, or cannot be emptied. */
export interface Unmet {
  message: string;
  /** `coming`: it is only a matter of time, or of an approval. `absent`: what it waits for will not come by itself. */
  as: "coming" | "failed" | "absent";
  /** What the dependency itself waits for in this cluster. */
  needs?: Need[] | undefined;
}

/** The placement that is waited for. */
export interface Awaited {
  name: string;
  state: PlacementState | undefined;
  halted: boolean;
}

/** What a member waits for before it may fetch its revision. Going back waits for nothing, since that can be urgent. */
export function awaitedBy({ revisions }: PlacementState, member: Member): Need[] | undefined {
  const [due, held] = [findRevision(revisions, member.revision), findRevision(revisions, member.taken)];
  const isNew = due && (!held || (held.createdAt < due.createdAt && due.restores === undefined));
  if (!isNew || !due.dependsOn) return undefined;
  const proven = due.completed || due.restores !== undefined;
  return Object.entries(due.dependsOn).map(([name, since]) => ({ name, since, proven }));
}

/**
 * Whether a dependency is healthy in a cluster with the revision that was made at `since`, or a later one. A chart and
 * the objects that need its new CRDs are often applied together, and its waves may be slower than theirs.
 */
export function unmetIn(
  { name, state, halted }: Awaited,
  cluster: string,
  { since, proven }: Omit<Need, "name">,
): Unmet | undefined {
  const unmet = (as: Unmet["as"], why: string): Unmet => ({ as, message: `it depends on ${name}, which ${why}` });
  if (!state || state.rollout.deleting) return unmet("absent", state ? "is being deleted" : "does not exist");
  const member = state.rollout.members.get(cluster);
  if (!member?.selected) return unmet("absent", `does not select ${cluster}`);
  const { revisions, rollout } = state;
  const { current } = rollout;
  const undone = rollout.undone.find(({ createdAt }) => createdAt === since);
  const inForce = findRevision(revisions, current);
  const isSucceeded = inForce && inForce.createdAt > since && inForce.restores === undefined;
  if (undone && !proven && !isSucceeded)
    return unmet("absent", `has undone revision ${undone.revision}; mend that, or go on without it with \`retry\``);
  const isRecent = member.revision === current || (findRevision(revisions, member.revision)?.createdAt ?? -1) >= since;
  if (!isRecent && halted) return unmet("failed", `has halted before bringing revision ${current} here`);
  if (!isRecent) return unmet("coming", `has yet to bring revision ${current} here`);
  if (member.health === "healthy") return undefined;
  const why = hasFailed(member) ? unmet("failed", "has failed here") : unmet("coming", "is not healthy here yet");
  return { ...why, needs: awaitedBy(state, member) };
}

/** Why `dependency` must stay in a cluster, whose hub says that this placement still needs it there. */
export function holdIn({ name, state, halted }: Awaited, cluster: string, dependency: string): Unmet {
  const hold = (as: Unmet["as"], more = ""): Unmet => ({
    as,
    message: `it is removed after ${name}, which depends on it${more}`,
  });
  const member = state?.rollout.members.get(cluster);
  if (!state || !member) return hold("coming");
  if (member.removeAt !== undefined)
    return hasFailed(member) ? hold("absent", " and cannot be removed") : hold("coming");
  if (!member.selected) return hold("absent", " and whose own removal awaits confirmation");
  if (dependenciesIn(findRevision(state.revisions, state.rollout.current))?.includes(dependency))
    return hold("absent", ` and still selects ${cluster}`);
  return halted ? hold("absent", " until its halted rollout gets here") : hold("coming");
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
