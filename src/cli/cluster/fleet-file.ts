import * as z from "zod";
import { parseInput } from "../../files/manifest-files.ts";
import { readSource } from "../../files/source.ts";
import { deepEqual, own } from "../../kube/object.ts";
import { ClusterId, type ClusterRecord, LocationHint, SettingsByController } from "../../protocol/cluster.ts";
import type { SettingChanges } from "../arguments.ts";

const MAX_FILE_MIB = 4;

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

/** The clusters of all these files together. `-` is standard input. */
export async function readFleet(paths: readonly string[]): Promise<WantedCluster[]> {
  const listed = new Map<string, WantedCluster>();
  for (const path of paths) {
    const { origin, bytes } = await readSource(path, MAX_FILE_MIB);
    for (const cluster of parseFleet(origin, bytes)) {
      if (listed.has(cluster.id)) throw new Error(`${origin} lists ${cluster.id}, which is listed already`);
      listed.set(cluster.id, cluster);
    }
  }
  return [...listed.values()];
}

/** The clusters of a fleet file. Each of its documents has a list of them. */
export function parseFleet(origin: string, bytes: Uint8Array): WantedCluster[] {
  const documents = parseInput(origin, bytes).documents.filter((document) => document !== null);
  const clusters = documents.flatMap((document) => {
    const { data, error } = FleetFile.safeParse(document);
    if (data) return data.clusters;
    const problems = error.issues
      .slice(0, 5)
      .map(({ path, message }) => [z.core.toDotPath(path), message].filter(Boolean).join(": "));
    throw new Error(`${origin}: ${problems.join("; ")}`);
  });
  // With --prune, what a failed script leaves behind would remove every cluster.
  if (clusters.length === 0) throw new Error(`${origin} is empty: it lists no cluster`);
  return clusters;
}

export interface ConfigurationChanges {
  labels: Record<string, string | null>;
  settings: SettingChanges;
}

/** The patch that makes a cluster as the file wants it, or `undefined` if it is so already. A field that is left out stays. */
export function patchFor(
  current: Pick<ClusterRecord, "labels" | "settings">,
  wanted: WantedCluster,
): ConfigurationChanges | undefined {
  const labels = differences(current.labels, wanted.labels ?? current.labels);
  const wantedSettings = wanted.settings ?? current.settings;
  const settings = Object.keys({ ...current.settings, ...wantedSettings })
    .map((name) => [name, differences(own(current.settings, name) ?? {}, own(wantedSettings, name) ?? {})] as const)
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
