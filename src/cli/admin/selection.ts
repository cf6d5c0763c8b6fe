import { InvalidArgumentError, Option } from "commander";
import pMap from "p-map";
import { messageOf } from "../../kube/errors.ts";
import type { ClusterPage } from "../../protocol/admin/views.ts";
import { count, show, TROUBLE } from "../output.ts";
import { type AdminClient, type CommonFlags, v1 } from "./client.ts";

export interface Selecting {
  clusters?: string;
}

/** Selects every cluster. It cannot be mistaken for a label, and an empty selector is refused. */
const EVERY_CLUSTER = "*";
const AT_ONCE = 32;

export function clustersOption(): Option {
  const help = `the clusters with these labels, such as env=prod; '*' for all`;
  // Otherwise the last would win, and one that was added to narrow a selection would widen it.
  return new Option("--clusters <selector>", help).argParser((selector: string, earlier: string | undefined) => {
    if (earlier !== undefined) throw new InvalidArgumentError("Give it once, with commas between its terms.");
    return selector;
  });
}

/** The selector as the Worker takes it. */
export function selectorOf({ clusters }: Selecting): string | undefined {
  return clusters === EVERY_CLUSTER ? undefined : clusters;
}

/**
 * Every page of the clusters that `--clusters` selects, or of all, as one. A selector that matches none is an error: it
 * is likely mistyped.
 */
export async function selectFrom<T>(
  read: (query: { after?: string; clusters?: string }) => Promise<ClusterPage<T>>,
  flags: Selecting,
): Promise<ClusterPage<T>> {
  const all: ClusterPage<T> = { now: 0, clusters: [], unreadable: [] };
  let after: string | undefined;
  do {
    const page = await read({ after, clusters: selectorOf(flags) });
    all.now = page.now;
    all.clusters.push(...page.clusters);
    all.unreadable.push(...page.unreadable);
    after = page.next;
  } while (after !== undefined);
  if (flags.clusters !== undefined && all.clusters.length + all.unreadable.length === 0)
    throw new Error(`no cluster matches ${flags.clusters}; \`outrigger cluster list\` shows their labels`);
  return all;
}

export function selectClusters(client: AdminClient, flags: Selecting = {}): Promise<ClusterPage> {
  return selectFrom((query) => client.call(v1.clusters.$get, { query }), flags);
}

/** Changes each selected cluster. One that fails is named, and stops no other. */
export async function changeClusters<T>(
  client: AdminClient,
  flags: CommonFlags & Selecting,
  change: (id: string) => Promise<T>,
  describe: (changed: T) => string[],
): Promise<void> {
  const { clusters, unreadable: failed } = await selectClusters(client, flags);
  const results = await pMap(
    clusters,
    ({ id }) => change(id).catch((error: unknown) => void failed.push({ id, error: messageOf(error) })),
    { concurrency: AT_ONCE },
  );
  const changed = results.filter((result) => result !== undefined);
  show(flags, { clusters: changed, failed }, () => [
    ...changed.flatMap(describe),
    ...failed.map(({ id, error }) => `Not changed in ${id}: ${error}`),
    `Done in ${changed.length} of ${count(changed.length + failed.length, "cluster")}.`,
  ]);
  if (failed.length > 0) process.exitCode = TROUBLE;
}
