import { useState } from "hono/jsx/dom";
import type { PlacedCluster, PlacementHistory, PlacementStatus } from "../../../../placements/model/status.ts";
import { assignmentName, PLACEMENT_CONTROLLER } from "../../../../placements/protocol/names.ts";
import { read } from "../api.ts";
import { countOf, formatDate } from "../format.ts";
import { useFrame } from "../frame.ts";
import { Live } from "../live.tsx";
import { Banner, Pill, Section, ShowMore, Table, Tile } from "../parts.tsx";
import { linkTo } from "../place.ts";
import { RevisionChanges } from "../revision-diff.tsx";
import { PHASE_TONES, PhasePill, ProgressBar, placementPath, RolloutButtons, STATE_TONES } from "../rollout.tsx";

const ROWS = 50;
/** A wave with more clusters than this shows each as a square with no name. */
const NAMED_CELLS = 24;
const STATES_BY_URGENCY = Object.keys(STATE_TONES);

export function PlacementView({ name }: { name: string }) {
  const load = () =>
    Promise.all([read<PlacementStatus>(placementPath(name)), read<PlacementHistory>(placementPath(name, "/history"))]);
  return (
    <Live id={`placement ${name}`} load={load} interval={([{ phase }]) => (phase === "progressing" ? 1000 : 3000)}>
      {([status, history]) => <Rollout status={status} history={history} />}
    </Live>
  );
}

function Rollout({ status, history }: { status: PlacementStatus; history: PlacementHistory }) {
  const { name, owner, revision, completedRevision, phase, message, healthy, total, failed, away, deselected } = status;
  const completed = completedRevision === undefined ? "none has completed" : `${completedRevision} completed last`;
  return (
    <div>
      <div class="title">
        <h1>{name}</h1>
        <PhasePill phase={phase} />
        <span class="muted">{`of ${owner}`}</span>
        <RolloutButtons status={status} history={history} />
      </div>
      <Banner tone={status.setback ? "bad" : PHASE_TONES[phase]}>{message}</Banner>
      {status.ownerless && (
        <Banner tone="warn">
          {`It is ownerless: ${owner} is gone or out of its controller's scope. Its objects stay until it is deleted.`}
        </Banner>
      )}
      <dl class="tiles">
        <Tile label="Revision" value={revision} note={completed} />
        <Tile label="Healthy" value={`${healthy} of ${total}`} note={<ProgressBar {...status} />} />
        <Tile label="Failed" value={failed} tone={failed > 0 ? "bad" : ""} />
        <Tile label="Away" value={away} tone={away > 0 ? "warn" : ""} />
        {deselected > 0 && <Tile label="Deselected" value={deselected} tone="warn" note="still holding its objects" />}
      </dl>
      <Waves status={status} />
      <Clusters status={status} />
      <History name={name} {...history} />
    </div>
  );
}

/** Leads to the placement's runs in that cluster, once it has been given a revision. */
function linkFor({ name, source }: PlacementStatus, { id, revision }: PlacedCluster): string {
  return linkTo({
    cluster: id,
    ...(revision && { controller: PLACEMENT_CONTROLLER, name: assignmentName(name, source) }),
  });
}

function Waves({ status }: { status: PlacementStatus }) {
  return (
    <Section title="Waves" note={`of revision ${status.revision}`}>
      <ol class="waves">
        {status.waves.map(({ number, name, begun, awaitsApproval, lost }) => {
          const clusters = status.clusters.filter(({ wave }) => wave === number);
          const healthy = clusters.filter(({ state }) => state === "healthy").length;
          const progress = lost ? "none selected" : begun ? `${healthy} healthy` : "not begun";
          const note = awaitsApproval ? "awaits approval" : progress;
          return (
            <li key={name} class={begun ? "begun" : ""}>
              <h3>{`Wave ${name}`}</h3>
              <small>{`${countOf(clusters.length, "cluster")}, ${note}`}</small>
              <div class="cells">
                {clusters.map((cluster) => (
                  <a
                    key={cluster.id}
                    class={`cell ${STATE_TONES[cluster.state]}`}
                    href={linkFor(status, cluster)}
                    title={`${cluster.id}: ${cluster.state}`}
                    aria-label={`${cluster.id}: ${cluster.state}`}
                  >
                    {clusters.length <= NAMED_CELLS && cluster.id}
                  </a>
                ))}
              </div>
            </li>
          );
        })}
      </ol>
    </Section>
  );
}

function Clusters({ status }: { status: PlacementStatus }) {
  const [shown, setShown] = useState(ROWS);
  const rank = ({ state }: PlacedCluster): number => STATES_BY_URGENCY.indexOf(state);
  const rows = status.clusters.toSorted((a, b) => rank(a) - rank(b));
  return (
    <Section title="Clusters" note="those in trouble first">
      <Table
        rows={rows.slice(0, shown)}
        keyOf={({ id }) => id}
        columns={[
          { title: "Cluster", style: "lead", cell: (cluster) => <a href={linkFor(status, cluster)}>{cluster.id}</a> },
          { title: "State", style: "status", cell: ({ state }) => <Pill text={state} tone={STATE_TONES[state]} /> },
          { title: "Wave", cell: ({ wave }) => status.waves[wave - 1]?.name },
          { title: "Revision", style: "number", cell: ({ revision }) => revision ?? "–" },
          { title: "Message", style: "wide", cell: ({ message }) => message },
        ]}
      />
      {rows.length > shown && <ShowMore shown={shown} total={rows.length} onMore={() => setShown(shown + ROWS)} />}
    </Section>
  );
}

function History({ name, current, revisions }: PlacementHistory & { name: string }) {
  const mayCompare = useFrame().may("place");
  const [compared, setCompared] = useState<number | undefined>(undefined);
  const index = revisions.findIndex(({ revision }) => revision === compared);
  const diffButton = (revision: number) => (
    <button type="button" aria-label={`Changes of revision ${revision}`} onClick={() => setCompared(revision)}>
      Changes
    </button>
  );
  return (
    <>
      {compared !== undefined && index >= 0 && (
        <RevisionChanges name={name} from={revisions[index - 1]?.revision ?? 0} to={compared} />
      )}
      <Section title="History" note="newest first">
        <Table
          rows={revisions.toReversed()}
          keyOf={({ revision }) => `${revision}`}
          columns={[
            { title: "Revision", style: "lead", cell: ({ revision }) => revision },
            { title: "Created", cell: ({ createdAt }) => formatDate(createdAt) },
            { title: "Objects", style: "number", cell: ({ objects }) => objects },
            { title: "Author", cell: ({ author }) => author ?? "–" },
            {
              title: "Notes",
              style: "wide",
              cell: ({ revision, healthy, undone, undoneBy, restores, note }) => (
                <span class="chips">
                  {revision === current && <Pill text="current" tone="info" />}
                  {healthy && <Pill text="was healthy everywhere" tone="good" />}
                  {undone && <Pill text={undoneBy?.author ? `undone by ${undoneBy.author}` : "undone"} tone="warn" />}
                  {restores !== undefined && <Pill text={`restores ${restores}`} />}
                  {[note, undoneBy?.note].filter(Boolean).join("; ")}
                </span>
              ),
            },
            { title: "Changes", style: "actions", cell: ({ revision }) => mayCompare && diffButton(revision) },
          ]}
        />
      </Section>
    </>
  );
}
