import type { PlacementHistory, PlacementStatus } from "../../../../placements/model/status.ts";
import { read } from "../api.ts";
import { countOf, formatDate } from "../format.ts";
import { useFrame } from "../frame.ts";
import { Live } from "../live.tsx";
import { Banner, Opener, Pill, Section, Table, Tile } from "../parts.tsx";
import { placementLink, placementPath } from "./api.ts";
import { RolloutButtons, type Shown } from "./buttons.tsx";
import { Clusters } from "./clusters.tsx";
import { RevisionChanges } from "./revision-diff.tsx";
import { PHASE_TONES, PhasePill, ProgressBar, STATE_TONES, standingOf } from "./rollout.tsx";

/** A wave with more clusters than this shows each as a square with no name. */
const NAMED_CELLS = 24;

export function PlacementView({ name }: { name: string }) {
  const load = () =>
    Promise.all([read<PlacementStatus>(placementPath(name)), read<PlacementHistory>(placementPath(name, "/history"))]);
  return (
    <Live id={`placement ${name}`} load={load} interval={([{ phase }]) => (phase === "progressing" ? 1000 : 3000)}>
      {([status, history]) => <Rollout status={status} history={history} />}
    </Live>
  );
}

function Rollout({ status, history }: Shown) {
  const { name, owner, revision, completedRevision, phase, healthy, total, failed, away, deselected } = status;
  const { may } = useFrame();
  const isNew = completedRevision !== revision;
  const completed = completedRevision ? `the last complete one is ${completedRevision}` : "none has completed";
  return (
    <div>
      <div class="title">
        <h1>{name}</h1>
        <PhasePill phase={phase} />
        <span class="muted">{`of ${owner}`}</span>
        <RolloutButtons status={status} history={history} />
      </div>
      <Banner tone={status.setback ? "bad" : PHASE_TONES[phase]}>{standingOf(status)}</Banner>
      {status.ownerless && (
        <Banner tone="warn">
          {`It is ownerless: ${owner} is gone or out of its controller's scope. Its objects stay until it is deleted.`}
        </Banner>
      )}
      <dl class="tiles">
        <Tile label="Revision" value={revision} note={isNew ? completed : "complete"} />
        <Tile label="Healthy" value={`${healthy} of ${total}`} note={<ProgressBar {...status} />} />
        <Tile label="Failed" value={failed} tone={failed > 0 ? "bad" : ""} />
        <Tile label="Away" value={away} tone={away > 0 ? "warn" : ""} />
        {deselected > 0 && <Tile label="Deselected" value={deselected} tone="warn" note="still holding its objects" />}
      </dl>
      {isNew && may("place") && (
        <Section title="Changes" note="of the revision that is on its way">
          <RevisionChanges name={name} history={history} from={completedRevision ?? 0} to={revision} />
        </Section>
      )}
      <Waves status={status} />
      <Clusters status={status} history={history} />
      <History name={name} history={history} />
    </div>
  );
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
                    href={placementLink(status.name, cluster.id)}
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

function History({ name, history }: { name: string; history: PlacementHistory }) {
  const { place, may } = useFrame();
  const { current, revisions } = history;
  function changesOf(to: number) {
    if (!may("place")) return <p class="listing">A diff shows parts of objects, so it takes a token that may place.</p>;
    const from = revisions.findLast(({ revision }) => revision < to)?.revision ?? 0;
    return <RevisionChanges name={name} history={history} from={from} to={to} />;
  }
  return (
    <Section title="History" note="newest first">
      <Table
        rows={revisions.toReversed()}
        keyOf={({ revision }) => `${revision}`}
        columns={[
          {
            title: "Revision",
            style: "lead",
            cell: ({ revision }) => <Opener field="revision" value={`${revision}`} text={`Revision ${revision}`} />,
          },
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
        ]}
        opened={({ revision }) => place.revision === `${revision}` && changesOf(revision)}
      />
    </Section>
  );
}
