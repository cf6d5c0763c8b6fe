/** The Worker's delays, and those that it shares with the relay, in milliseconds. */
export const TIMING = {
  heartbeat: 2000,
  /** A relay forwards writes only for this long after sending a heartbeat that was answered. */
  lease: 5000,
  /** The hub drops an active relay that has been silent for this long, if another wants its place. */
  silence: 6000,
  /** A relay dials again when the hub has been silent for this long. */
  deadLink: 10_000,
  /** How long the hub waits for the relay's reply. */
  call: 45_000,
  /** How long a Worker trusts what it learnt of a cluster's credentials. */
  clusterCache: 20_000,
  /** How long a Worker adds up webhook reviews before it tells the relay. The platform ends `waitUntil` after 30 s. */
  reviewCounts: 20_000,
  /** How long a look at the whole fleet waits for any one hub or relay. */
  glance: 2000,
  /** How long an aborted handler gets to return before its Durable Object resets itself. */
  abortGrace: 3000,
  /** A run calls its handler a second time only this soon after its start. That call has a timeout of its own. */
  secondCall: 5000,
  /** How long a placement waits for a hub, and how long it leaves one that failed before it tries again. */
  hubAnswer: 5000,
  hubRetry: 10_000,
  /** How long a cluster may take to fetch a placement's order before its hub is asked whether it is still there. */
  probe: 10_000,
};
export type WorkerTiming = Readonly<typeof TIMING>;

/** The lease is safe only while relay and hub agree on these. */
export type LinkTiming = Pick<WorkerTiming, "heartbeat" | "lease" | "silence" | "deadLink">;

/** Only the test kit sets this binding, and it gives the relay the same values. */
export type TimingBinding = { OUTRIGGER_TEST_TIMING?: Partial<WorkerTiming> };

export function timingOf({ OUTRIGGER_TEST_TIMING }: TimingBinding): WorkerTiming {
  return { ...TIMING, ...OUTRIGGER_TEST_TIMING };
}
