// How a rollout's state is drawn, on every page that shows one.
import type { PlacedCluster, PlacementPhase, PlacementSummary } from "../../../../placements/model/status.ts";
import { formatDate } from "../format.ts";
import { Pill, type Tone } from "../parts.tsx";

export const PHASE_TONES: Record<PlacementPhase, Tone> = {
  progressing: "info",
  soaking: "info",
  approval: "warn",
  waiting: "warn",
  paused: "warn",
  halted: "bad",
  complete: "good",
  deleting: "warn",
};

export const STATE_TONES: Record<PlacedCluster["state"], Tone> = {
  failed: "bad",
  refused: "bad",
  ahead: "bad",
  unremoved: "bad",
  deselected: "warn",
  progressing: "info",
  removing: "warn",
  away: "warn",
  pending: "",
  healthy: "good",
};

export function PhasePill({ phase }: { phase: PlacementPhase }) {
  return <Pill text={phase === "approval" ? "awaits approval" : phase} tone={PHASE_TONES[phase]} />;
}

/** Drawn as SVG, since the page's policy allows no inline style. */
export function ProgressBar({ healthy, failed, away, total }: PlacementSummary) {
  return (
    <svg
      class="progress"
      viewBox={`0 0 ${Math.max(total, 1)} 1`}
      preserveAspectRatio="none"
      role="img"
      aria-label={`${healthy} of ${total} healthy`}
    >
      <rect class="good" x={0} width={healthy} height={1} />
      <rect class="bad" x={healthy} width={failed} height={1} />
      <rect class="warn" x={healthy + failed} width={away} height={1} />
    </svg>
  );
}

/** What the rollout is doing. The Worker's own sentence has a soak's end in UTC, and does not say who paused. */
export function standingOf({ message, pause, soakEndsAt }: PlacementSummary): string {
  const local = soakEndsAt ? message.replace(new Date(soakEndsAt).toISOString(), formatDate(soakEndsAt)) : message;
  if (!pause) return local;
  return `${local} Paused by ${pause.by} at ${formatDate(pause.at)}${pause.reason ? `: ${pause.reason}` : "."}`;
}

export function nameOf(ref: { kind: string; namespace?: string | undefined; name?: string | undefined }): string {
  return `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ""}${ref.name ?? "*"}`;
}
