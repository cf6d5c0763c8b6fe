// The parts that both pages of placements draw, and the buttons that steer a rollout.
import type {
  PlacedCluster,
  PlacementHistory,
  PlacementPhase,
  PlacementStatus,
  PlacementSummary,
} from "../../../placements/model/status.ts";
import type { Send } from "./api.ts";
import { useFrame } from "./frame.ts";
import { Pill, type Tone } from "./parts.tsx";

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

export function placementPath(name: string, rest = ""): string {
  return `/v1/placements/${encodeURIComponent(name)}${rest}`;
}

/** Each names the revision that is on the page, so that it cannot act on a newer one that the user has not seen. */
export function RolloutButtons({ status, history }: { status: PlacementStatus; history: PlacementHistory }) {
  const { may, confirm } = useFrame();
  const { name, revision, phase, failed, setback, waves, clusters } = status;
  const { undoTo, undoAtOnce } = history;
  if (!may("place")) return null;
  const awaiting = waves.find(({ awaitsApproval }) => awaitsApproval);
  const lost = waves.find(({ lost }) => lost);
  const deselected = clusters.flatMap(({ id, state }) => (state === "deselected" ? id : []));
  const mayRetry = failed > 0 || clusters.some(({ state }) => state === "unremoved");

  function button(verb: string, action: string, consequence: string, more: object = {}) {
    async function run(send: Send, { reason }: { reason?: string | undefined }): Promise<string> {
      const after = await send<PlacementStatus>("POST", placementPath(name, `/${action}`), {
        revision,
        reason,
        ...more,
      });
      return `${name}: ${after.message}`;
    }
    const click = (): void => confirm({ title: `${verb} ${name}?`, consequence, verb, run });
    return (
      <button
        key={verb}
        type="button"
        class={"wave" in more ? "primary" : ""}
        aria-label={`${verb} ${name}`}
        onClick={click}
      >
        {verb}
      </button>
    );
  }
  const retry = mayRetry
    ? button("Retry", "retry", "The failed clusters get a new try and a new deadline.")
    : setback && button("Retry", "retry", `Revision ${setback.revision}, which was undone, is rolled out once more.`);
  if (phase === "deleting") return <span class="actions">{retry}</span>;
  return (
    <span class="actions">
      {awaiting &&
        button("Approve", "approve", `Wave ${awaiting.name} begins to get revision ${revision}.`, {
          wave: awaiting.number,
        })}
      {lost &&
        button("Skip wave", "approve", `Revision ${revision} goes on, though wave ${lost.name} has not passed.`, {
          skipWave: true,
        })}
      {deselected.length > 0 &&
        button("Remove objects", "approve", `The objects are deleted from ${deselected.join(", ")}.`, {
          removal: true,
          clusters: deselected,
        })}
      {phase === "paused"
        ? button("Resume", "resume", `Revision ${revision} goes on to the next clusters.`)
        : button("Pause", "pause", "No further cluster gets the revision. Drift is still repaired.")}
      {retry}
      {undoTo !== undefined &&
        button(
          "Undo",
          "undo",
          `The clusters go back to revision ${undoTo}, ${undoAtOnce ? "all at once" : "in waves"}.`,
        )}
    </span>
  );
}
