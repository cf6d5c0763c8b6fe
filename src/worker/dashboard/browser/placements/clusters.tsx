// A placement's clusters, each of which opens to its objects and hooks.
import { useState } from "hono/jsx/dom";
import type {
  PlacedCluster,
  PlacedObject,
  PlacedObjects,
  PlacementStatus,
} from "../../../../placements/model/status.ts";
import { assignmentName, PLACEMENT_CONTROLLER } from "../../../../placements/protocol/names.ts";
import { read } from "../api.ts";
import { useFrame } from "../frame.ts";
import { Live } from "../live.tsx";
import { Banner, Opener, Pill, Section, ShowMore, Table, type Tone } from "../parts.tsx";
import { linkTo } from "../place.ts";
import { placementPath } from "./api.ts";
import { RemoveButton, type Shown } from "./buttons.tsx";
import { nameOf, STATE_TONES } from "./rollout.tsx";

const ROWS = 50;
const STATES_BY_URGENCY = Object.keys(STATE_TONES);
/** Reading the objects costs the cluster's API server a call for each. They are also read whenever its report changes. */
const OBJECTS_MS = 15_000;

const OBJECT_TONES: Record<PlacedObject["state"], Tone> = {
  failed: "bad",
  progressing: "info",
  pending: "",
  dropped: "warn",
  healthy: "good",
};
const HOOK_WORDS: Partial<typeof OBJECT_WORDS> = {
  progressing: "running",
  healthy: "succeeded",
  pending: "not run yet",
};
const OBJECT_WORDS = {
  failed: "failed",
  progressing: "not ready",
  pending: "not applied yet",
  dropped: "yet to go",
  healthy: "healthy",
};

export function Clusters(shown: Shown) {
  const { status } = shown;
  const { place } = useFrame();
  const [count, setCount] = useState(ROWS);
  const rank = ({ state }: PlacedCluster): number => STATES_BY_URGENCY.indexOf(state);
  const all = status.clusters.toSorted((a, b) => rank(a) - rank(b));
  return (
    <Section title="Clusters" note="those in trouble first">
      <Table
        rows={all.filter(({ id }, index) => index < count || id === place.cluster)}
        keyOf={({ id }) => id}
        columns={[
          { title: "Cluster", style: "lead", cell: ({ id }) => <Opener field="cluster" value={id} text={id} /> },
          { title: "State", style: "status", cell: ({ state }) => <Pill text={state} tone={STATE_TONES[state]} /> },
          { title: "Wave", cell: ({ wave }) => status.waves[wave - 1]?.name },
          { title: "Revision", style: "number", cell: ({ revision }) => revision ?? "–" },
          {
            title: "Why",
            style: "wide",
            cell: (cluster) => <span class="lines">{cluster.message ?? waitOf(status, cluster)}</span>,
          },
          {
            title: "Actions",
            style: "actions",
            cell: (cluster) => cluster.state === "deselected" && <RemoveButton {...shown} clusters={[cluster]} />,
          },
        ]}
        opened={(cluster) => cluster.id === place.cluster && <Objects status={status} cluster={cluster} />}
      />
      {all.length > count && <ShowMore shown={count} total={all.length} onMore={() => setCount(count + ROWS)} />}
    </Section>
  );
}

function waitOf({ phase, waves }: PlacementStatus, { state, wave }: PlacedCluster): string | undefined {
  if (state === "away") return "it waits for its relay to connect";
  if (state !== "pending") return undefined;
  if (phase === "paused" || phase === "halted") return `it waits while the rollout is ${phase}`;
  const { begun, awaitsApproval } = waves[wave - 1] ?? {};
  return `it waits for ${awaitsApproval ? "approval" : begun ? "its turn" : "an earlier wave"}`;
}

function Objects({ status: { name, source }, cluster }: { status: PlacementStatus; cluster: PlacedCluster }) {
  const { id, state, revision, message } = cluster;
  const runs = linkTo({ cluster: id, controller: PLACEMENT_CONTROLLER, name: assignmentName(name, source) });
  return (
    <section class="listing" aria-label={`Objects in ${id}`}>
      <Live
        id={`placed ${name} ${id}`}
        version={`${state} ${revision} ${message}`}
        load={() => read<PlacedObjects>(placementPath(name, `/clusters/${encodeURIComponent(id)}`))}
        interval={() => OBJECTS_MS}
      >
        {(found) => <ObjectList {...found} />}
      </Live>
      <p class="chips">
        <a href={linkTo({ cluster: id })}>The cluster</a>
        {revision !== undefined && <a href={runs}>This placement's runs there</a>}
      </p>
    </section>
  );
}

/** Hooks come first, in the order in which they run, and then the objects, with the worst first. */
function ObjectList({ revision, objects, error }: PlacedObjects) {
  if (error) return <Banner tone="warn">{`Its objects cannot be read: ${error}`}</Banner>;
  if (revision === undefined) return <p>It has fetched no revision.</p>;
  const rank = ({ hook, state }: PlacedObject): number => (hook ? -1 : Object.keys(OBJECT_TONES).indexOf(state));
  return (
    <div>
      <h3>{`Revision ${revision}`}</h3>
      <ul>
        {objects
          .toSorted((a, b) => rank(a) - rank(b))
          .map(({ state, hook, message, ...ref }) => (
            <li>
              <Pill text={(hook && HOOK_WORDS[state]) || OBJECT_WORDS[state]} tone={OBJECT_TONES[state]} />
              {` ${nameOf(ref)}${hook ? ` (${hook} hook)` : ""}`}
              {message && state !== "healthy" && <small>{message}</small>}
            </li>
          ))}
      </ul>
    </div>
  );
}
