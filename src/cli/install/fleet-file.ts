import * as z from "zod";
import { parseInput } from "../../files/manifest-files.ts";
import { deepEqual, own } from "../../kube/object.ts";
import { ClusterId, type ClusterRecord, LocationHint, SettingsByController } from "../../protocol/cluster.ts";
import type { SettingChanges } from "../fleet/arguments.ts";

const MAX_BYTES = 4 * 1024 * 1024;

const WantedCluster = z.strictObject({
  id: ClusterId,
  location: LocationHint.optional(),
  labels: z.record(z.string(), z.string("expected text; put a number, or a word such as yes, in quotes")).nullish(),
  settings: SettingsByController.nullish(),
});
export type WantedCluster = z.infer<typeof WantedCluster>;

const FleetFile = z.strictObject(
  { clusters: z.array(WantedCluster) },
  "expected a list under `clusters`, and no other field",
);

/** The clusters of a fleet file. Each of its documents has a list of them. */
export function parseFleet(origin: string, bytes: Uint8Array): WantedCluster[] {
  if (bytes.length > MAX_BYTES) throw new Error(`${origin} is over 4 MiB, which is the most that a fleet file may be`);
  const documents = parseInput(origin, bytes).documents.filter((document) => document !== null);
  // With --prune, a file that was cut off before its first line would remove every cluster.
  if (documents.length === 0) throw new Error(`${origin} is empty: a fleet with no clusters is \`clusters: []\``);
  const clusters = documents.flatMap((document) => {
    const { data, error } = FleetFile.safeParse(document);
    if (data) return data.clusters;
    const problems = error.issues
      .slice(0, 5)
      .map(({ path, message }) => [z.core.toDotPath(path), message].filter(Boolean).join(": "));
    throw new Error(`${origin}: ${problems.join("; ")}`);
  });
  for (const [id, entries] of Map.groupBy(clusters, (cluster) => cluster.id)) {
    if (entries.length > 1) throw new Error(`${origin} lists ${id} twice`);
  }
  return clusters;
}

export interface ClusterPatch {
  labels: Record<string, string | null>;
  settings: SettingChanges;
}

/** The patch that makes a cluster as the file wants it, or `undefined` if it is so already. */
export function patchFor(
  current: Pick<ClusterRecord, "labels" | "settings">,
  wanted: WantedCluster,
): ClusterPatch | undefined {
  const labels = differences(current.labels, wanted.labels ?? {});
  const settings = Object.keys({ ...current.settings, ...wanted.settings })
    .map(
      (name) => [name, differences(own(current.settings, name) ?? {}, own(wanted.settings ?? {}, name) ?? {})] as const,
    )
    .filter(([, changed]) => Object.keys(changed).length > 0);
  if (Object.keys(labels).length === 0 && settings.length === 0) return undefined;
  return { labels, settings: Object.fromEntries(settings) };
}

/** `null` removes an entry. */
function differences<T>(current: Record<string, T>, wanted: Record<string, T>): Record<string, T | null> {
  return Object.fromEntries(
    Object.keys({ ...current, ...wanted })
      .map((key) => [key, own(wanted, key) ?? null] as const)
      .filter(([key, value]) => !deepEqual(value, own(current, key) ?? null)),
  );
}
