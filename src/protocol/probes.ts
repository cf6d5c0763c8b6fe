/** What each probe of `doctor --platform` answers. The `stream` probe sends two lines instead, `ms` apart. */
export interface ProbeAnswers {
  /** Medians. `relayMs` is from the hub to the active relay and back. */
  "round-trip": { hubMs: number; relayMs: number };
  /** How many of the runs had begun by `until`, on the Worker's clock. */
  runs: { started: number; now: number };
  body: { bytes: number };
  /** Absent if the alarm was more than `ms` late. */
  alarm: { lateMs?: number | undefined };
}
