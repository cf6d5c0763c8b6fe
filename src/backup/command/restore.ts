/**
 * Restores a backup. Hubs come before keys and placements, whose alarms would take a missing cluster for a removed one,
 * and they let no relay in until the last step. No step overwrites anything, so an interrupted restore is just run again.
 */
import pMap from "p-map";
import { parseReconcilerName } from "../../../durable-objects/reconciler/name.ts";
import { type AdminClient, v1 } from "../../cli/admin/client.ts";
import { messageOf } from "../../kube/errors.ts";
import type { Part, Remark } from "../protocol/parts.ts";
import { CONCURRENCY, openChannel } from "./channel.ts";
import type { Backup } from "./file.ts";
import { COUNTED, type Progress } from "./progress.ts";

export interface Restored {
  sameSecret: boolean;
  remarks: Partial<Record<Remark["about"], string[]>>;
}

export async function restore(
  client: AdminClient,
  backup: Backup,
  merge: boolean,
  progress: Progress,
): Promise<Restored> {
  const { head, summary } = backup;
  const { ask, isWritten, sameSecret } = await openChannel(client, "restore", (publicKey) =>
    client.call(v1.restore.$post, { json: { publicKey, head, merge } }),
  );
  const noted = new Map<Remark["about"], Set<string>>();
  const done = { clusters: 0, placements: 0, keys: 0 };
  progress.expect(summary);

  async function write(parts: Part[], kept?: string[]): Promise<void> {
    for (const { about, name } of parts.length > 0 ? await ask({ do: "write", parts, kept }) : []) {
      noted.set(about, (noted.get(about) ?? new Set()).add(name));
    }
    for (const { of, last } of parts) if (last && of !== "fleet") done[COUNTED[of]]++;
    progress.show(done);
  }

  // A key that stores nothing in a cluster that is in use may have let go of what the backup has.
  function isOfRestoredCluster({ name }: Part): boolean {
    const { cluster } = parseReconcilerName(name);
    return !noted.get("kept cluster")?.has(cluster) && !noted.get("revoked cluster")?.has(cluster);
  }

  try {
    if (!isWritten) {
      const concurrently = { concurrency: CONCURRENCY };
      for await (const parts of backup.parts("fleet")) await write(parts);
      await pMap(backup.parts("hub"), (parts) => write(parts), concurrently);
      await pMap(backup.parts("key"), (parts) => write(parts.filter(isOfRestoredCluster)), concurrently);
      const kept = [...(noted.get("kept cluster") ?? [])];
      for await (const parts of backup.parts("placement")) await write(parts, kept);
    }
    let after: string | undefined;
    do after = (await ask({ do: "open", after })).next;
    while (after !== undefined);
  } catch (cause) {
    throw new Error(`${messageOf(cause)}. The restore is unfinished; run the same command again to finish it`, {
      cause,
    });
  }
  return { sameSecret, remarks: Object.fromEntries(Array.from(noted, ([about, names]) => [about, [...names].sort()])) };
}
