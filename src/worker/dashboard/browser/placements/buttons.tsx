// The buttons that steer a rollout. Each names the revision that is on the page, so that it cannot act on a newer one
// that the user has not seen.
import type { Child } from "hono/jsx/dom";
import type {
  PlacedCluster,
  PlacementHistory,
  PlacementStatus,
  UndoneStatus,
} from "../../../../placements/model/status.ts";
import { read, type Send } from "../api.ts";
import { useFrame } from "../frame.ts";
import { placementPath } from "./api.ts";
import { lacking, ofGoingOn, ofPause, ofRemoval, ofRetry, ofUndo } from "./consequences.ts";
import { RevisionChanges } from "./revision-diff.tsx";
import { standingOf } from "./rollout.tsx";

export interface Shown {
  status: PlacementStatus;
  history: PlacementHistory;
}

interface Question {
  action: string;
  body?: object;
  consequence: string;
  details?: Child;
  /** Throws if the consequence no longer holds. */
  recheck?(): Promise<void>;
}

interface SteerProps {
  status: PlacementStatus;
  verb: string;
  /** What it acts on, if that is less than the placement. */
  of?: string | undefined;
  primary?: boolean;
  ask(): Question | Promise<Question>;
}

function Steer({ status: { name, revision }, verb, of = name, primary, ask }: SteerProps) {
  const { may, change, confirm } = useFrame();
  if (!may("place")) return null;
  async function open(): Promise<undefined> {
    const { action, body, recheck, ...shown } = await ask();
    async function run(send: Send, { reason }: { reason?: string | undefined }): Promise<string> {
      await recheck?.();
      const after = await send<PlacementStatus>("POST", placementPath(name, `/${action}`), {
        revision,
        reason,
        ...body,
      });
      return `${name}: ${standingOf(after)}`;
    }
    confirm({ title: `${verb} ${of}?`, verb, run, ...shown });
  }
  return (
    <button
      type="button"
      class={primary ? "primary" : ""}
      aria-label={`${verb} ${of}`}
      onClick={() => change(verb.toLowerCase(), open)}
    >
      {verb}
    </button>
  );
}

/** One diff for each revision that these clusters have. */
function changesIn({ status, history }: Shown, clusters: readonly PlacedCluster[], to: number): Child {
  const froms = [...new Set(clusters.map(({ revision }) => revision ?? 0))].filter((from) => from !== to);
  return froms.map((from) => <RevisionChanges key={from} name={status.name} history={history} from={from} to={to} />);
}

export function RemoveButton({ clusters, ...shown }: Shown & { clusters: PlacedCluster[] }) {
  const { status } = shown;
  const [only, other] = clusters;
  if (!only) return null;
  const ask = (): Question => ({
    action: "approve",
    body: { removal: true, clusters: clusters.map(({ id }) => id) },
    consequence: ofRemoval(status.name, clusters),
    details: changesIn(shown, clusters, 0),
  });
  return (
    <Steer
      status={status}
      verb="Remove objects"
      of={`from ${other ? `${clusters.length} clusters` : only.id}`}
      ask={ask}
    />
  );
}

export function RolloutButtons(shown: Shown) {
  const { status, history } = shown;
  const { name, revision, phase, setback, waves, clusters } = status;
  const inState = (...states: PlacedCluster["state"][]) => clusters.filter(({ state }) => states.includes(state));
  const awaiting = waves.find(({ awaitsApproval }) => awaitsApproval);
  const lost = waves.find(({ lost }) => lost);
  const failed = inState("failed", "refused", "ahead", "unremoved");
  const deselected = inState("deselected");

  const goingOn = (action: string, body: object, wave?: number): Question => ({
    action,
    body,
    consequence: ofGoingOn(status, wave),
    details: changesIn(shown, lacking(status), revision),
  });
  const retry = (): Question =>
    setback && failed.length === 0
      ? {
          action: "retry",
          consequence: `Revision ${setback.revision}, which was undone, is rolled out once more, from the first wave.`,
          details: changesIn(shown, clusters, setback.revision),
        }
      : { action: "retry", consequence: ofRetry(failed) };
  async function undo(): Promise<Question> {
    const preview = () => read<UndoneStatus>(placementPath(name, "/undo"));
    const after = await preview();
    const { to, atOnce } = after.undo;
    return {
      action: "undo",
      consequence: ofUndo(status, after),
      details: changesIn(
        shown,
        clusters.filter((one) => one.revision !== undefined),
        to,
      ),
      async recheck() {
        const { undo: now } = await preview();
        if (now.to !== to || now.atOnce !== atOnce) throw new Error("the rollout has moved on; look again");
      },
    };
  }

  const retryButton = (failed.length > 0 || setback) && <Steer status={status} verb="Retry" ask={retry} />;
  if (phase === "deleting") return <span class="actions">{retryButton}</span>;
  return (
    <span class="actions">
      {awaiting && (
        <Steer
          status={status}
          verb="Approve"
          primary
          ask={() => goingOn("approve", { wave: awaiting.number }, awaiting.number)}
        />
      )}
      {lost && (
        <Steer
          status={status}
          verb="Skip wave"
          of={`${lost.name} of ${name}`}
          ask={() => goingOn("approve", { skipWave: true })}
        />
      )}
      {deselected.length > 1 && <RemoveButton {...shown} clusters={deselected} />}
      <Steer
        status={status}
        verb={phase === "paused" ? "Resume" : "Pause"}
        ask={() => (phase === "paused" ? goingOn("resume", {}) : { action: "pause", consequence: ofPause(status) })}
      />
      {retryButton}
      {history.undoTo !== undefined && <Steer status={status} verb="Undo" ask={undo} />}
    </span>
  );
}
