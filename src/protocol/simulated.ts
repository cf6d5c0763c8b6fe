// Apart from calls.ts, whose schemas do not belong in the dashboard's bundle.

/** The status of a dry-run write that a read-only relay has worked out itself: "Non-Authoritative Information". */
export const SIMULATED = 203;
