/**
 * Makes a backup. It is not one instant, so what names something is read before the thing named: Fleet, then the
 * placements, then each hub, and then its cluster's keys. An order that a placement has sent is thus in the hub's rows.
 */
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { parseReconcilerName } from "../../../durable-objects/reconciler/name.ts";
import { type AdminClient, v1 } from "../../cli/admin/client.ts";
import { KEYS_PER_PAGE } from "../protocol/keys.ts";
import { BACKUP_LIMITS, NO_ROWS, type Page, type Part, type Subject } from "../protocol/parts.ts";
import { type Ask, CONCURRENCY, openChannel } from "./channel.ts";
import { type Frame, keepIfComplete, type Summary, writeBackup } from "./file.ts";
import { COUNTED, type Progress } from "./progress.ts";

/** How often an object is begun again because it has changed between two pages. */
const RESTARTS = 5;
/** How long relays that are still listing their objects are waited for. */
const LISTING_MS = 30_000;
/** The most keys of one cluster. A relay could otherwise keep a backup going for ever. */
const MAX_KEYS = 1_000_000;

export interface Saved extends Summary {
  /** Where the backup that was at the path is kept, if this one lacks something that it may have. */
  earlier?: string | undefined;
}

export function backUp(client: AdminClient, path: string, key: string, progress: Progress): Promise<Saved> {
  return writeBackup(path, key, async (append, replaces) => {
    const { ask, head, clusters, placements, isEmpty, isRestoring } = await openChannel(client, "backup", (publicKey) =>
      client.call(v1.backup.$post, { json: { publicKey } }),
    );
    // A nightly backup of a Worker that has just been lost would destroy the one that is needed.
    if (isEmpty && replaces) throw new Error(`the Worker is empty, so ${path} is not replaced; name a new file`);
    const copier = new Copier(ask, append, progress);
    const { summary } = copier;
    if (isRestoring) summary.gaps.push({ name: "the Worker", why: "a restore to it has not been finished" });
    progress.expect({ clusters: clusters.length, placements: placements.length });

    await append({ head });
    await copier.copy([{ of: "fleet", name: "fleet" }]);
    const subjects = placements.map((name): Subject => ({ of: "placement", name }));
    const concurrently = { concurrency: CONCURRENCY };
    await pMap(chunks(subjects, BACKUP_LIMITS.clusters), (some) => copier.copy(some), concurrently);
    await pMap(chunks(clusters, BACKUP_LIMITS.clusters), (some) => copier.copyClusters(some), concurrently);
    summary.gaps.sort((a, b) => a.name.localeCompare(b.name));
    await append({ end: summary });
    return { ...summary, earlier: replaces && summary.gaps.length > 0 ? await keepIfComplete(path, key) : undefined };
  });
}

interface Reading extends Subject {
  after?: string | undefined;
  stamp?: string | undefined;
  restarts?: number;
}

class Copier {
  readonly summary: Summary = { clusters: 0, placements: 0, keys: 0, gaps: [] };
  readonly #ask: Ask;
  readonly #append: (frame: Frame) => Promise<void>;
  readonly #progress: Progress;
  /** The keys that placements and hubs have named and that have yet to be read. No relay is needed to find these. */
  readonly #named = new Set<string>();
  readonly #hints = new Map<string, Subject["near"]>();

  constructor(ask: Ask, append: (frame: Frame) => Promise<void>, progress: Progress) {
    this.#ask = ask;
    this.#append = append;
    this.#progress = progress;
  }

  /** The subjects are of one class. */
  async copy(subjects: readonly Subject[]): Promise<void> {
    const waiting: Reading[] = [...subjects];
    while (waiting.length > 0) {
      const pages = await this.#ask({ do: "read", wanted: waiting.slice(0, BACKUP_LIMITS.objects) });
      const read = waiting.splice(0, pages.length);
      const parts = read.flatMap((reading, i) =>
        this.#take(reading, pages[i] as Page, (next) => waiting.unshift(next)),
      );
      for (const some of inFrames(parts)) await this.#append({ parts: some });
      this.#progress.show(this.summary);
    }
  }

  #take(reading: Reading, { rows, next, stamp, keys = [], near }: Page, goOn: (next: Reading) => void): Part | [] {
    const { of, name, after, restarts = 0 } = reading;
    const subject = { of, name, near: reading.near ?? near };
    const first = after === undefined;
    if (!first && stamp !== reading.stamp) {
      if (restarts < RESTARTS) goOn({ ...subject, restarts: restarts + 1 });
      else this.summary.gaps.push({ name: `${of} ${name}`, why: "it kept changing while it was read" });
      return { ...subject, rows: NO_ROWS, first: true, last: true };
    }
    if (first && rows === NO_ROWS) return [];
    for (const key of keys) this.#named.add(key);
    if (near) this.#hints.set(name, near);
    if (next !== undefined) goOn({ ...subject, after: next, stamp, restarts });
    else if (of !== "fleet") this.summary[COUNTED[of]]++;
    return { ...subject, rows, first, last: next === undefined };
  }

  async copyClusters(ids: readonly string[]): Promise<void> {
    await this.copy(ids.map((name) => ({ of: "hub", name })));
    const patientUntil = Date.now() + LISTING_MS;
    let waiting: { id: string; after?: string | undefined; count: number }[] = ids.map((id) => ({ id, count: 0 }));
    while (waiting.length > 0) {
      const listings = await this.#ask({ do: "list", wanted: waiting });
      const found: string[] = [];
      waiting = waiting.flatMap((cluster, i) => {
        const { id, count } = cluster;
        const { keys = [], gaps = [], listing } = listings[i] ?? {};
        if (listing && Date.now() < patientUntil) return cluster;
        found.push(...keys.map((key) => `${id}/${key}`));
        for (const why of gaps) this.#noteGap(`cluster ${id}`, why);
        if (keys.length < KEYS_PER_PAGE) return [];
        if (count + keys.length < MAX_KEYS) return { id, after: keys.at(-1), count: count + keys.length };
        this.#noteGap(`cluster ${id}`, `it has over ${MAX_KEYS} keys`);
        return [];
      });
      await this.#copyKeys(found);
      if (waiting.length > 0 && found.length === 0) await sleep(500);
    }
    await this.#copyKeys([...this.#named].filter((key) => ids.includes(clusterOf(key))));
  }

  #copyKeys(names: readonly string[]): Promise<void> {
    for (const name of names) this.#named.delete(name);
    return this.copy(names.map((name) => ({ of: "key", name, near: this.#hints.get(clusterOf(name)) })));
  }

  #noteGap(name: string, why: string): void {
    const { gaps } = this.summary;
    if (!gaps.some((gap) => gap.name === name && gap.why === why)) gaps.push({ name, why });
  }
}

/** A restore sends each frame in one request, so large parts do not share one. */
function inFrames(parts: readonly Part[]): Part[][] {
  const frames: Part[][] = [];
  let size = Number.POSITIVE_INFINITY;
  for (const part of parts) {
    if (size >= BACKUP_LIMITS.pageSize) {
      frames.push([]);
      size = 0;
    }
    frames.at(-1)?.push(part);
    size += part.rows.length;
  }
  return frames;
}

function clusterOf(key: string): string {
  return parseReconcilerName(key).cluster;
}

function* chunks<T>(items: readonly T[], size: number): Generator<T[]> {
  for (let at = 0; at < items.length; at += size) yield items.slice(at, at + size);
}
