import { useEffect, useState } from "hono/jsx/dom";
import type { ClusterStatus, PermissionList } from "../../../../protocol/admin/views.ts";
import { activityOf, workOf } from "../../../../protocol/admin/work.ts";
import { sameScope } from "../../../../protocol/pauses.ts";
import type { KeyReport, MissingPermissions, RelayStatus } from "../../../../protocol/reports.ts";
import { clusterPath, read } from "../api.ts";
import { countOf, formatClock, formatCount, formatDate, formatSpan, formatWhen, sumOf } from "../format.ts";
import { causesOf, KeyLink, KeyTable } from "../keys.tsx";
import { Live } from "../live.tsx";
import { Banner, Figure, fieldOf, LabelChips, Pill, Section, Table, Tile } from "../parts.tsx";
import { linkTo } from "../place.ts";
import { PauseButton, Pauses } from "../steering.tsx";
import { WorkTiles, workColumns } from "../work.tsx";

const KEY_ROWS = 10;

export function OneClusterPage({ id }: { id: string }) {
  return (
    <Live id={`cluster ${id}`} load={() => read<ClusterStatus>(clusterPath(id, "status"))}>
      {(cluster) => <Cluster cluster={cluster} />}
    </Live>
  );
}

function Cluster({ cluster }: { cluster: ClusterStatus }) {
  const { id, status, relays, stored } = cluster;
  const paused = cluster.paused.some(({ controller }) => !controller);
  const controllers = status?.controllers ?? [];
  function search(event: Event): void {
    event.preventDefault();
    location.hash = linkTo({ page: "objects", cluster: id, search: fieldOf(event, "search") });
  }
  return (
    <div>
      <div class="title">
        <h1>{id}</h1>
        <Pill text={cluster.connection} />
        {paused && <Pill text="paused" />}
        <LabelChips labels={cluster.labels} />
        <form class="actions" onSubmit={search}>
          <input type="search" name="search" aria-label="Find an object" placeholder="Find an object" />
          <PauseButton paused={paused} clusters={[id]} scope={{}} />
        </form>
      </div>
      {status && (
        <dl class="tiles">
          <Tile label="Relays" value={relays.length} note={relays.length > 1 ? "with a standby" : "no standby"} />
          <WorkTiles
            loads={controllers.map((one) => ({ work: [workOf(one)], activity: activityOf(one, status.now) }))}
          />
        </dl>
      )}
      <Banners cluster={cluster} />
      <Keys
        title="Failing keys"
        show="failing"
        cluster={cluster}
        reports={stored?.troubled ?? controllers.flatMap(({ troubled }) => troubled)}
        count={sumOf(stored?.controllers ?? controllers, ({ failingCount }) => failingCount)}
      />
      <Keys
        title="Waiting objects"
        show="waiting"
        cluster={cluster}
        reports={controllers.flatMap(({ waiting }) => waiting)}
        count={sumOf(controllers, ({ waitingCount }) => waitingCount)}
      />
      {status && <Problems id={id} status={status} />}
      <Pauses clusters={[cluster]} />
      {status && <Controllers cluster={cluster} status={status} />}
      {status && <RecentRuns id={id} status={status} />}
      <Relays cluster={cluster} />
    </div>
  );
}

function Banners({
  cluster: { connection, unavailable, awaySince, status, retired, turnedAway },
}: {
  cluster: ClusterStatus;
}) {
  const since = awaySince === undefined ? "" : `, since ${formatDate(awaySince)}`;
  return (
    <div>
      {connection === "new" && !turnedAway && (
        <Banner tone="info">
          No relay has connected yet. Install one in the cluster, with this cluster's credential.
        </Banner>
      )}
      {(connection !== "new" || turnedAway) && unavailable && (
        <Banner tone="bad">{`Only its stored failures and pauses are known: ${unavailable}${since}.`}</Banner>
      )}
      {status?.batchProblem && (
        <Banner tone="bad">{`The relay cannot reach the Worker: ${status.batchProblem}`}</Banner>
      )}
      {status?.readOnly && <Banner tone="info">The relay is read-only, so it refuses every write.</Banner>}
      {status?.namespaces && (
        <Banner tone="info">{`The relay sees only these namespaces: ${status.namespaces.join(", ")}`}</Banner>
      )}
      {retired.map(({ controller, finalizer }) => (
        <Banner key={`${controller} ${finalizer}`} tone="warn">
          No controller releases the finalizer <code>{finalizer}</code> any more.
        </Banner>
      ))}
    </div>
  );
}

interface KeysProps {
  title: string;
  show: string;
  cluster: ClusterStatus;
  reports: KeyReport[];
  count: number;
}

function Keys({ title, show, cluster: { id, status }, reports, count }: KeysProps) {
  if (reports.length === 0) return null;
  const all = (
    <a
      href={linkTo({ page: "objects", cluster: id, show })}
    >{`See all ${formatCount(Math.max(count, reports.length))}`}</a>
  );
  return (
    <Section title={title} note={all}>
      <KeyTable rows={reports.slice(0, KEY_ROWS).map((report) => ({ cluster: id, report, now: status?.now ?? 0 }))} />
    </Section>
  );
}

function Problems({ id, status }: { id: string; status: RelayStatus }) {
  // Asked for once on each visit, as it costs the API server a call for each permission.
  const [{ missing = [], error }, setPermissions] = useState<{ missing?: MissingPermissions; error?: string }>({});
  useEffect(() => {
    read<PermissionList>(clusterPath(id, "permissions")).then(setPermissions, ({ message }: Error) =>
      setPermissions({ error: message }),
    );
  }, [id]);

  const reported = status.controllers.flatMap(({ name, problems }) =>
    problems.map((problem) => ({ controller: name, ...problem })),
  );
  const byResource = Map.groupBy(missing, (one) => [one.controller, one.resource, one.namespace].join(" "));
  const denied = [...byResource.values()].map((same) => {
    const { controller = "", resource, namespace } = same[0] ?? {};
    const verbs = same.map(({ verb }) => verb).join(", ");
    const message = `the relay may not ${verbs} ${resource}${namespace ? ` in ${namespace}` : ""}`;
    return { controller, type: "forbidden", message };
  });
  const unchecked = error ? [{ controller: "–", type: "unchecked", message: `permissions: ${error}` }] : [];
  const rows = [...reported, ...denied, ...unchecked];
  if (rows.length === 0) return null;
  return (
    <Section title="Problems" note="outrigger doctor names each fix">
      <Table
        rows={rows}
        keyOf={({ controller, message }) => controller + message}
        columns={[
          { title: "Controller", style: "lead", cell: ({ controller }) => controller },
          { title: "Type", style: "status", cell: ({ type }) => <Pill tone="warn" text={type} /> },
          { title: "Problem", style: "wide", cell: ({ message }) => message },
        ]}
      />
    </Section>
  );
}

function Controllers({ cluster: { id, paused }, status }: { cluster: ClusterStatus; status: RelayStatus }) {
  const rows = status.controllers.map((one) => ({
    ...one,
    work: [workOf(one)],
    activity: activityOf(one, status.now),
  }));
  if (rows.length === 0) return null;
  return (
    <Section title="Controllers" note="charts show ten minutes">
      <Table
        rows={rows}
        keyOf={({ name }) => name}
        columns={[
          {
            title: "Controller",
            style: "lead",
            cell: ({ name, kind }) => (
              <>
                <a href={linkTo({ page: "objects", cluster: id, controller: name })}>{name}</a>
                <small>{kind}</small>
              </>
            ),
          },
          {
            title: "State",
            style: "status",
            cell: ({ state, dryRun }) => (
              <span class="chips">
                <Pill text={state} />
                {dryRun && <Pill text="dry run" />}
              </span>
            ),
          },
          { title: "Failed runs", style: "number", cell: ({ errors }) => <Figure count={errors} /> },
          ...workColumns<(typeof rows)[number]>(),
          {
            title: "Actions",
            style: "actions",
            cell: ({ name: controller }) => (
              <PauseButton
                paused={paused.some((pause) => sameScope(pause, { controller }))}
                clusters={[id]}
                scope={{ controller }}
              />
            ),
          },
        ]}
      />
    </Section>
  );
}

function RecentRuns({ id, status: { recent, now } }: { id: string; status: RelayStatus }) {
  if (recent.length === 0) return null;
  return (
    <Section title="Recent runs">
      <Table
        rows={recent.slice(0, 10)}
        keyOf={({ run }) => run}
        columns={[
          { title: "Object", style: "lead", cell: (run) => <KeyLink cluster={id} target={run} /> },
          {
            title: "Outcome",
            style: "status",
            cell: ({ outcome, dryRun }) => <Pill text={dryRun && outcome === "success" ? "dry run" : outcome} />,
          },
          { title: "Cause", style: "wide", cell: (run) => <span class="muted clamp">{causesOf(run)}</span> },
          { title: "Controller", cell: (run) => run.controller },
          {
            title: "Writes",
            style: "number",
            cell: ({ writeCount, dryRun }) =>
              dryRun ? `would make ${countOf(writeCount, "write")}` : String(writeCount),
          },
          { title: "Took", style: "number", cell: (run) => formatSpan(run.durationMs) },
          { title: "Started", style: "number", cell: (run) => formatWhen(run.startedAt, now) },
        ]}
      />
    </Section>
  );
}

function Relays({ cluster: { relays, generation } }: { cluster: ClusterStatus }) {
  if (relays.length === 0) return null;
  return (
    <Section title="Relays">
      <Table
        rows={relays}
        keyOf={({ instance, connectedAt }) => `${instance} ${connectedAt}`}
        columns={[
          { title: "Instance", style: "lead", cell: ({ instance }) => <span class="mono">{instance}</span> },
          { title: "Role", style: "status", cell: ({ active }) => <Pill text={active ? "active" : "standby"} /> },
          { title: "Version", cell: ({ version }) => <span class="mono">{version}</span> },
          {
            title: "Credential",
            cell: (relay) => (relay.generation === generation ? "current" : <Pill tone="warn" text="old" />),
          },
          { title: "Connected", cell: ({ connectedAt }) => formatDate(connectedAt) },
          {
            title: "Last heard",
            style: "number",
            cell: ({ active, heardAt }) => (active ? formatClock(heardAt) : "–"),
          },
        ]}
      />
    </Section>
  );
}
