import type { ListedPlacement } from "../../../../placements/model/status.ts";
import type { PlacementPage } from "../../../../placements/routes/views.ts";
import type { ClusterSummary, FleetSummary } from "../../../../protocol/admin/views.ts";
import { totalActivity } from "../../../../protocol/admin/work.ts";
import { sameScope } from "../../../../protocol/pauses.ts";
import { readEveryPage } from "../api.ts";
import {
  clustersMatching,
  type FleetCluster,
  severity,
  sortedClusters,
  total,
  withPlacements,
} from "../cluster-filter.ts";
import { countOf, formatCount, formatSpan, sumOf } from "../format.ts";
import { useFrame } from "../frame.ts";
import { SomeKeys } from "../keys.tsx";
import { fleetInterval, Live } from "../live.tsx";
import { Banner, Choice, LabelChips, Pill, Section, ShowMore, Table, TableSection, Tile, toneOf } from "../parts.tsx";
import { Pauses } from "../pauses.tsx";
import { linkTo } from "../place.ts";
import { placementLink, readPlacements } from "../placements/api.ts";
import { PlacementTable, urgency } from "../placements/list.tsx";
import { STATE_TONES } from "../placements/rollout.tsx";
import { PauseButton } from "../steering.tsx";
import { WorkTiles, workColumns } from "../work.tsx";

const ROWS = 50;
const FAILING_ROWS = 5;
const PLACEMENTS_NAMED = 3;
const ORDERS = {
  "": "Worst first",
  name: "By name",
  failing: "Most failing",
  waiting: "Most waiting",
  queued: "Most queued",
  objects: "Most objects",
};

interface Loaded {
  pages: FleetSummary[];
  rollouts: PlacementPage;
}

async function load(): Promise<Loaded> {
  const [pages, rollouts] = await Promise.all([
    readEveryPage<FleetSummary>("/v1/summary"),
    readPlacements().catch(({ message }: Error) => ({ placements: [], unreadable: [{ error: message }] })),
  ]);
  return { pages, rollouts };
}

export function FleetPage() {
  const interval = ({ pages, rollouts }: Loaded): number =>
    fleetInterval(sumOf(pages, (page) => page.clusters.length) + rollouts.placements.length);
  return (
    <Live id="fleet" load={load} interval={interval}>
      {(loaded) => <Fleet {...loaded} />}
    </Live>
  );
}

function Fleet({ pages, rollouts }: Loaded) {
  const { place, refine } = useFrame();
  const all = withPlacements(
    pages.flatMap((page) => page.clusters),
    rollouts.placements,
  );
  const unreadable = pages.flatMap((page) => page.unreadable);
  if (all.length + unreadable.length === 0) {
    return (
      <Section title="No clusters yet">
        <p class="empty">
          Enrol one with <code>{"outrigger cluster add <id>"}</code>.
        </p>
      </Section>
    );
  }
  let matching: FleetCluster[] = [];
  let problem: string | undefined;
  try {
    matching = clustersMatching(all, place.filter ?? "");
  } catch (error) {
    problem = (error as Error).message;
  }
  const clusters = sortedClusters(
    matching.filter((cluster) => !place.only || severity(cluster) > 0),
    place.sort,
  );
  const stuck = rollouts.placements.filter((placement) => urgency(placement) > 0);
  const absent = matching.filter(({ connection }) => connection !== "connected").length;
  return (
    <div>
      <h1 class="unseen">Fleet</h1>
      <div class="filters">
        <input
          type="search"
          aria-label="Filter clusters"
          placeholder="Filter clusters: part of a name, or env=prod"
          value={place.filter ?? ""}
          onInput={(event) => refine({ filter: (event.target as HTMLInputElement).value })}
        />
        <Choice
          label="Show"
          value={place.only}
          options={{ "": "All clusters", troubled: "Troubled only" }}
          onChoice={(only) => refine({ only })}
        />
        <Choice label="Sort" value={place.sort} options={ORDERS} onChoice={(sort) => refine({ sort })} />
        <span class="actions">
          <PauseButton paused={false} clusters={clusters.map(({ id }) => id)} scope={{}} />
        </span>
      </div>
      <dl class="tiles">
        <Tile
          label="Clusters"
          value={`${formatCount(matching.length - absent)} / ${formatCount(matching.length)}`}
          note={absent === 0 ? "all connected" : `${formatCount(absent)} not connected`}
          tone={absent === 0 ? "" : "warn"}
        />
        {rollouts.placements.length > 0 && <RolloutTile stuck={stuck} total={rollouts.placements.length} />}
        <WorkTiles loads={matching.map(({ controllers, activity }) => ({ work: controllers, activity }))} />
      </dl>
      <div>
        {problem && <Banner tone="warn">{problem}</Banner>}
        {unreadable.length > 0 && (
          <Banner tone="bad">{`Cannot read ${unreadable.map(({ id }) => id).join(", ")}: ${unreadable[0]?.error}`}</Banner>
        )}
      </div>
      {stuck.length + rollouts.unreadable.length > 0 && (
        <Section title="Rollouts that need attention" note="in the whole fleet">
          <PlacementTable placements={stuck} unreadable={rollouts.unreadable} />
        </Section>
      )}
      <FailingKeys clusters={clusters} />
      <Pauses clusters={clusters} placements={rollouts.placements} />
      <Clusters clusters={clusters} now={pages[0]?.now ?? 0} />
      <Controllers clusters={clusters} pages={pages} />
    </div>
  );
}

function RolloutTile({ stuck, total }: { stuck: ListedPlacement[]; total: number }) {
  const tone = stuck.some(({ phase, setback, failed }) => phase === "halted" || setback || failed > 0) ? "bad" : "warn";
  const note = <a href={linkTo({ page: "placements" })}>{`of ${countOf(total, "placement")}`}</a>;
  return (
    <Tile label="Need attention" value={formatCount(stuck.length)} note={note} tone={stuck.length > 0 ? tone : ""} />
  );
}

/** The first of each cluster come first, so that one cluster's failures do not hide another's. */
function FailingKeys({ clusters }: { clusters: ClusterSummary[] }) {
  const rows = clusters
    .flatMap(({ id, troubled, now }) => troubled.map((report, rank) => ({ cluster: id, report, now, rank })))
    .sort((a, b) => a.rank - b.rank);
  const count = sumOf(clusters, (cluster) => total(cluster, "failing"));
  return <SomeKeys show="failing" rows={rows} count={count} most={FAILING_ROWS} />;
}

function Clusters({ clusters, now }: { clusters: FleetCluster[]; now: number }) {
  const { place, refine } = useFrame();
  const shown = Number(place.rows) || ROWS;
  const rows = clusters.slice(0, shown).map((cluster) => ({ ...cluster, work: cluster.controllers }));
  return (
    <Section title="Clusters" note="charts show ten minutes">
      <Table
        rows={rows}
        keyOf={({ id }) => id}
        columns={[
          {
            title: "Cluster",
            style: "lead",
            cell: ({ id, labels }) => (
              <>
                <a href={linkTo({ cluster: id })}>{id}</a>
                <LabelChips labels={labels} />
              </>
            ),
          },
          { title: "State", style: "wide", cell: (cluster) => <ClusterStates cluster={cluster} now={now} /> },
          { title: "Relay", cell: ({ versions }) => <span class="mono">{formatVersions(versions)}</span> },
          ...workColumns<(typeof rows)[number]>(),
        ]}
      />
      {clusters.length === 0 && <p class="empty">No cluster matches.</p>}
      {clusters.length > shown && (
        <ShowMore shown={shown} total={clusters.length} onMore={() => refine({ rows: `${shown + 4 * ROWS}` })} />
      )}
    </Section>
  );
}

function formatVersions(versions: string[]): string {
  return versions.length === 0
    ? "–"
    : [...new Set(versions)].join(", ") + (versions.length > 1 ? ` × ${versions.length}` : "");
}

/** Green is kept for a cluster with nothing wrong. */
function ClusterStates({ cluster, now }: { cluster: FleetCluster; now: number }) {
  const { id, connection, awaySince, troubles, paused, behind, placed } = cluster;
  const [failing, waiting] = [total(cluster, "failing"), total(cluster, "waiting")];
  const href = linkTo({ cluster: id });
  const objects = (show: string): string => linkTo({ page: "objects", cluster: id, show });
  const absence =
    awaySince === undefined ? connection : `${connection} for ${formatSpan(Math.max(1000, now - awaySince))}`;
  const warnings = [
    ...(behind ? ["relay is behind"] : []),
    ...troubles,
    ...(paused.length === 0
      ? []
      : [paused.some(({ controller }) => !controller) ? "paused" : countOf(paused.length, "pause")]),
  ];
  if (severity(cluster) === 0) return <Pill text={connection} />;
  return (
    <span class="chips">
      {connection !== "connected" && (
        <Pill tone={toneOf(connection)} text={connection === "new" ? "never connected" : absence} href={href} />
      )}
      {failing > 0 && <Pill tone="bad" text={`${formatCount(failing)} failing`} href={objects("failing")} />}
      {placed.slice(0, PLACEMENTS_NAMED).map(({ name, state }) => (
        <Pill key={name} tone={STATE_TONES[state]} text={`${name}: ${state}`} href={placementLink(name, id)} />
      ))}
      {placed.length > PLACEMENTS_NAMED && (
        <Pill
          tone="warn"
          text={countOf(placed.length - PLACEMENTS_NAMED, "more placement")}
          href={linkTo({ page: "placements" })}
        />
      )}
      {waiting > 0 && <Pill tone="warn" text={`${formatCount(waiting)} waiting`} href={objects("waiting")} />}
      {warnings.map((text) => (
        <Pill key={text} tone="warn" text={text} href={href} />
      ))}
    </span>
  );
}

function Controllers({ clusters, pages }: { clusters: ClusterSummary[]; pages: FleetSummary[] }) {
  const { filter } = useFrame().place;
  const byName = Map.groupBy(
    clusters.flatMap(({ controllers }) => controllers),
    ({ name }) => name,
  );
  const rows = [...byName.keys()].sort().map((name) => {
    // A cluster whose relay does not answer may have the controller too, and must not miss an emergency stop.
    const having = clusters.filter(
      ({ controllers, answered }) => !answered || controllers.some((one) => one.name === name),
    );
    return {
      name,
      work: byName.get(name) ?? [],
      activity: totalActivity(
        pages.flatMap((page) => page.controllers.filter((one) => one.name === name).map((one) => one.activity)),
      ),
      ids: having.map(({ id }) => id),
      paused: having.every(
        ({ controllers, paused }) =>
          controllers.find((one) => one.name === name)?.paused ??
          paused.some((pause) => sameScope(pause, { controller: name })),
      ),
    };
  });
  return (
    <TableSection
      title="Controllers"
      note="counts and buttons follow the filter; charts show the whole fleet"
      rows={rows}
      keyOf={({ name }) => name}
      columns={[
        {
          title: "Controller",
          style: "lead",
          cell: ({ name, work }) =>
            work[0]?.kind ? <a href={linkTo({ page: "objects", controller: name, filter })}>{name}</a> : name,
          note: ({ work }) => work[0]?.kind ?? "several kinds",
        },
        {
          title: "State",
          style: "wide",
          cell: ({ work }) => (
            <span class="chips">
              {[...Map.groupBy(work, ({ state }) => state)].map(([state, { length }]) => (
                <Pill key={state} tone={toneOf(state)} text={`${state} in ${formatCount(length)}`} />
              ))}
            </span>
          ),
        },
        ...workColumns<(typeof rows)[number]>(),
        {
          title: "Actions",
          style: "actions",
          cell: ({ name, ids, paused }) => <PauseButton paused={paused} clusters={ids} scope={{ controller: name }} />,
        },
      ]}
    />
  );
}
