import { useEffect, useState } from "hono/jsx/dom";
import type { ClusterStatus, PermissionList } from "../../../../protocol/admin/views.ts";
import { activityOf, workOf } from "../../../../protocol/admin/work.ts";
import { foldPauses, sameScope } from "../../../../protocol/pauses.ts";
import type { ControllerStatus, KeyReport, MissingPermissions, RelayStatus } from "../../../../protocol/reports.ts";
import { clusterPath, read } from "../api.ts";
import { countOf, formatClock, formatDate, formatSpan, formatWhen, sumOf } from "../format.ts";
import { causesOf, KeyLink, type KeyRow, SomeKeys } from "../keys.tsx";
import { Live } from "../live.tsx";
import { Banner, Figure, LabelChips, Pill, submitting, TableSection, Tile } from "../parts.tsx";
import { Pauses } from "../pauses.tsx";
import { linkTo } from "../place.ts";
import { PauseButton } from "../steering.tsx";
import { type Load, WorkTiles, workColumns } from "../work.tsx";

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
  const now = status?.now ?? 0;
  const controllers = (status?.controllers ?? []).map((one) => ({
    ...one,
    work: [workOf(one)],
    activity: activityOf(one, now),
  }));
  const search = submitting((field) => {
    location.hash = linkTo({ page: "objects", cluster: id, search: field("search") });
  });
  const rowsOf = (reports: KeyReport[]): KeyRow[] => reports.map((report) => ({ cluster: id, report, now }));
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
          <WorkTiles loads={controllers} />
        </dl>
      )}
      <Banners {...cluster} />
      <SomeKeys
        show="failing"
        cluster={id}
        most={KEY_ROWS}
        rows={rowsOf(stored?.troubled ?? controllers.flatMap(({ troubled }) => troubled))}
        count={sumOf(stored?.controllers ?? controllers, ({ failingCount }) => failingCount)}
      />
      <SomeKeys
        show="waiting"
        cluster={id}
        most={KEY_ROWS}
        rows={rowsOf(controllers.flatMap(({ waiting }) => waiting))}
        count={sumOf(controllers, ({ waitingCount }) => waitingCount)}
      />
      {status && <Problems id={id} status={status} />}
      <Pauses clusters={[{ id, paused: foldPauses(cluster.paused, cluster.partOf) }]} />
      <Controllers cluster={cluster} rows={controllers} />
      {status && <RecentRuns id={id} status={status} />}
      <Relays cluster={cluster} />
    </div>
  );
}

function Banners({ connection, unavailable, awaySince, status, retired, turnedAway, behind }: ClusterStatus) {
  const since = awaySince === undefined ? "" : `, since ${formatDate(awaySince)}`;
  return (
    <div>
      {connection === "new" && !turnedAway && (
        <Banner tone="warn">
          No relay has connected yet. <code>outrigger cluster join</code> installs one.
        </Banner>
      )}
      {behind && (
        <Banner tone={behind.works ? "warn" : "bad"}>
          {`Its relay is at ${behind.relay}, and the Worker at ${behind.worker}. `}
          <code>outrigger cluster join</code> upgrades it.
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
  return (
    <TableSection
      title="Problems"
      note="outrigger doctor names each fix"
      rows={[...reported, ...denied, ...unchecked]}
      keyOf={({ controller, message }) => controller + message}
      columns={[
        { title: "Controller", style: "lead", cell: ({ controller }) => controller },
        { title: "Type", style: "status", cell: ({ type }) => <Pill tone="warn" text={type} /> },
        { title: "Problem", style: "wide", cell: ({ message }) => message },
      ]}
    />
  );
}

type ControllerLoad = Load & Omit<ControllerStatus, "activity">;

function Controllers({ cluster: { id, paused }, rows }: { cluster: ClusterStatus; rows: ControllerLoad[] }) {
  return (
    <TableSection
      title="Controllers"
      note="charts show ten minutes"
      rows={rows}
      keyOf={({ name }) => name}
      columns={[
        {
          title: "Controller",
          style: "lead",
          cell: ({ name }) => <a href={linkTo({ page: "objects", cluster: id, controller: name })}>{name}</a>,
          note: ({ kind }) => kind,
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
        ...workColumns<ControllerLoad>(),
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
  );
}

function RecentRuns({ id, status: { recent, now } }: { id: string; status: RelayStatus }) {
  return (
    <TableSection
      title="Recent runs"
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
  );
}

function Relays({ cluster: { relays, generation } }: { cluster: ClusterStatus }) {
  return (
    <TableSection
      title="Relays"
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
  );
}
