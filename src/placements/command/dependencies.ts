import { type AdminClient, Refusal, v1 } from "../../cli/admin/client.ts";
import { dependencyMistake } from "../model/dependencies.ts";
import type { LocatedPlacement, PlacementDocument } from "./read.ts";

export function dependenciesOf({ spec }: PlacementDocument): readonly string[] {
  return (spec as { dependsOn?: string[] }).dependsOn ?? [];
}

/** Puts each item after those that it depends on. */
export function inDependencyOrder<T>(items: readonly T[], describe: (item: T) => [string, readonly string[]]): T[] {
  const waiting = new Map(items.map((item) => [describe(item)[0], item]));
  function withDependencies(name: string): T[] {
    const item = waiting.get(name);
    waiting.delete(name);
    return item === undefined ? [] : [...describe(item)[1].flatMap(withDependencies), item];
  }
  return [...waiting.keys()].flatMap(withDependencies);
}

/**
 * Gives the order in which to apply these placements. Throws with the file and line of each dependency that is unknown
 * or closes a cycle. `leaving` are about to be deleted.
 */
export async function orderToApply<T extends LocatedPlacement>(
  client: AdminClient,
  placements: readonly T[],
  leaving: readonly string[] = [],
): Promise<T[]> {
  const graph = new Map<string, readonly string[] | undefined>(
    placements.map(({ document }) => [document.metadata.name, dependenciesOf(document)]),
  );
  // The loop goes on over the entries that it adds.
  for (const dependencies of graph.values()) {
    for (const name of dependencies ?? []) {
      if (!graph.has(name)) graph.set(name, await storedDependencies(client, name));
    }
  }
  const mistakes = placements.flatMap(({ document, locate }) =>
    dependenciesOf(document).flatMap((dependency, index) => {
      const mistake = leaving.includes(dependency)
        ? `${dependency} is missing from the folder, so --prune would delete it`
        : dependencyMistake(document.metadata.name, dependency, (name) => graph.get(name));
      return mistake ? `${locate(["spec", "dependsOn", index])}: ${mistake}` : [];
    }),
  );
  if (mistakes.length > 0) throw new Error(mistakes.join("\n"));
  return inDependencyOrder(placements, ({ document }) => [document.metadata.name, dependenciesOf(document)]);
}

async function storedDependencies(client: AdminClient, name: string): Promise<readonly string[] | undefined> {
  try {
    const { phase, dependsOn = [] } = await client.call(v1.placements[":name"].$get, { param: { name } });
    return phase === "deleting" ? undefined : dependsOn;
  } catch (error) {
    // A token that is limited to some clusters may depend on a placement that it cannot read.
    if (error instanceof Refusal && error.status === 403) return [];
    if (error instanceof Refusal && error.status === 404) return undefined;
    throw error;
  }
}
