// The relay keeps the metrics. A hub call for each review would cost more than the review does, so each isolate adds
// up a cluster's reviews, and passes them on together.
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { timingOf } from "../../protocol/timing.ts";
import { MAX_REVIEW_COUNTS, type ReviewCount } from "../../protocol/tunnel.ts";
import { tryAsking } from "../admin/hubs.ts";

interface Tally {
  counts: Map<string, ReviewCount>;
  /** When the request that has taken on sending it will do so. */
  dueAt: number;
}

const tallies = new Map<string, Tally>();

/** Counts a review. Give the result to `waitUntil`, so that the API server does not wait for it. */
export async function countReview(env: Bindings, cluster: string, review: Omit<ReviewCount, "count">): Promise<void> {
  const tally = tallies.get(cluster) ?? { counts: new Map<string, ReviewCount>(), dueAt: 0 };
  tallies.set(cluster, tally);
  const id = `${review.webhook} ${review.code} ${review.durationMs}`;
  tally.counts.set(id, { ...review, count: (tally.counts.get(id)?.count ?? 0) + 1 });

  if (tally.counts.size < MAX_REVIEW_COUNTS) {
    // The platform can cancel the request that was to send it. The next one then takes over.
    if (Date.now() <= tally.dueAt) return;
    const waitMs = timingOf(env).reviewCounts;
    tally.dueAt = Date.now() + waitMs;
    await new Promise((resolve) => setTimeout(resolve, waitMs));
    if (tallies.get(cluster) !== tally) return;
  }
  tallies.delete(cluster);
  // A relay that is away misses these counts.
  const question = { about: "webhook" as const, reviews: [...tally.counts.values()] };
  await tryAsking(env, { id: cluster, connection: "connected" }, question);
}
