/** What a Worker has used of each thing that Cloudflare bills. */
export const NO_USAGE = {
  workerRequests: 0,
  /** Those of the Worker's requests that were webhooks. */
  posts: 0,
  runs: 0,
  /** Calls on a Reconciler, runs and alarms included. */
  reconcilerRequests: 0,
  hubCalls: 0,
  /** Those of the hub's calls that took a run's message to the relay and back. */
  roundTrips: 0,
  socketMessages: 0,
  rowsWritten: 0,
  /** For each object, the time during which it had an event in progress, summed over the objects. */
  reconcilerMs: 0,
  hubMs: 0,
};
export type Usage = typeof NO_USAGE;

export const METER_PATH = "/bench/meter";

export interface Reading {
  usage: Usage;
  /** Events in progress. Their time is not in `usage` yet. */
  busy: number;
}

/** What the Worker of the placements figure counts. */
export interface PlacementUsage {
  /** To the Worker and to Durable Objects, as Cloudflare bills them. */
  requests: number;
  rowsWritten: number;
  /** The most calls to Durable Objects that one invocation has made. */
  mostSubrequests: number;
  busy: number;
}
