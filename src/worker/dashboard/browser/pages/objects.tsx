import { useRef } from "hono/jsx/dom";
import type { ClusterObjects, ClusterPage } from "../../../../protocol/admin/views.ts";
import { clusterPath, read, readEveryPage } from "../api.ts";
import { clustersMatching } from "../cluster-filter.ts";
import { countOf, sumOf } from "../format.ts";
import { useFrame } from "../frame.ts";
import { KeyTable } from "../keys.tsx";
import { fleetInterval, Live } from "../live.tsx";
import { Banner, Choice, Section, ShowMore, submitting } from "../parts.tsx";
import { linkTo, type Place } from "../place.ts";

const ROWS = 100;
const SHOWN = { "": "All objects", failing: "Failing", waiting: "Waiting" };

interface Found {
  clusters: ClusterObjects[];
  unreadable: ClusterPage["unreadable"];
}

async function find({ cluster, controller, search, show, from, filter = "" }: Place): Promise<Found> {
  const query = { controller, search, show };
  if (cluster) {
    const found = await read<ClusterObjects>(clusterPath(cluster, "objects"), { ...query, offset: from, count: ROWS });
    return { clusters: [found], unreadable: [] };
  }
  const pages = await readEveryPage<ClusterPage<ClusterObjects>>("/v1/objects", query);
  return {
    clusters: clustersMatching(
      pages.flatMap((page) => page.clusters),
      filter,
    ),
    unreadable: pages.flatMap((page) => page.unreadable),
  };
}

export function ObjectsPage() {
  const { place, refine } = useFrame();
  const { cluster, controller, search, show, from, filter } = place;
  const input = useRef<HTMLInputElement>(null);
  // Whatever has been typed counts, even without Enter.
  const narrow = (changes: Place = {}): void =>
    refine({ ...changes, search: input.current?.value.trim(), from: undefined, rows: undefined });
  return (
    <div>
      <h1 class="unseen">Objects</h1>
      <form class="filters" onSubmit={submitting(() => narrow())}>
        <input
          type="search"
          ref={input}
          aria-label="Find an object"
          placeholder="Part of a namespace or a name"
          value={search ?? ""}
        />
        <button type="submit">Search</button>
        <Choice label="Show" value={show} options={SHOWN} onChoice={(choice) => narrow({ show: choice })} />
        {Object.entries({ cluster, controller, filter }).map(
          ([field, value]) =>
            value && (
              <button
                key={field}
                type="button"
                aria-label={`Search beyond ${field} ${value}`}
                onClick={() => narrow({ [field]: undefined })}
              >
                {`${field}: ${value} ×`}
              </button>
            ),
        )}
      </form>
      <Live
        id={linkTo({ page: "objects", cluster, controller, search, show, from, filter })}
        load={() => find(place)}
        interval={({ clusters }) => fleetInterval(clusters.length)}
      >
        {(found) => <Results found={found} />}
      </Live>
    </div>
  );
}

function Results({ found: { clusters, unreadable } }: { found: Found }) {
  const { place, refine } = useFrame();
  const rows = clusters.flatMap(({ id, objects, now }) => objects.map((report) => ({ cluster: id, report, now })));
  const total = sumOf(clusters, (cluster) => cluster.total);
  const shown = Number(place.rows) || ROWS;
  const missed = [...clusters.flatMap(({ id, unavailable: error }) => (error ? { id, error } : [])), ...unreadable];
  return (
    <div>
      <div>
        {[...Map.groupBy(missed, ({ error }) => error)].map(([error, same]) => (
          <Banner key={error} tone="warn">
            {`At most the stored failures are listed for ${same.length > 10 ? countOf(same.length, "cluster") : same.map(({ id }) => id).join(", ")}: ${error}`}
          </Banner>
        ))}
      </div>
      <Section title="Objects" note={`${countOf(total, "object")}, failing and waiting ones first in each cluster`}>
        {rows.length > 0 ? <KeyTable rows={rows.slice(0, shown)} /> : <p class="empty">No object matches.</p>}
        {rows.length > shown && (
          <ShowMore shown={shown} total={total} onMore={() => refine({ rows: `${shown + ROWS}` })} />
        )}
        {place.cluster ? <Pager total={total} /> : <Remainders clusters={clusters} />}
      </Section>
    </div>
  );
}

function Pager({ total }: { total: number }) {
  const { place } = useFrame();
  const from = Number(place.from) || 0;
  if (from === 0 && total <= ROWS) return null;
  return (
    <footer class="more">
      {from > 0 && <a href={linkTo({ ...place, from: `${Math.max(0, from - ROWS)}` })}>Previous</a>}
      <span class="muted">{`${from + 1} to ${Math.min(total, from + ROWS)} of ${total}`}</span>
      {from + ROWS < total && <a href={linkTo({ ...place, from: `${from + ROWS}` })}>Next</a>}
    </footer>
  );
}

/** A search of the fleet gives only the first few of each cluster. */
function Remainders({ clusters }: { clusters: ClusterObjects[] }) {
  const { place } = useFrame();
  const cut = clusters.filter(({ objects, total }) => total > objects.length).sort((a, b) => b.total - a.total);
  if (cut.length === 0) return null;
  return (
    <footer class="more">
      {cut.slice(0, 20).map(({ id, total }) => (
        <a key={id} href={linkTo({ ...place, cluster: id, rows: undefined })}>{`All ${total} in ${id}`}</a>
      ))}
      {cut.length > 20 && <span class="muted">{`and more in ${countOf(cut.length - 20, "other cluster")}`}</span>}
    </footer>
  );
}
