import type { ControllerStatus } from "../../../protocol/reports.ts";
import type { ClusterStatus } from "../../admin/views.ts";
import { type Child, type Element, fieldOf, h } from "./dom.ts";
import { formatClock, objectName } from "./format.ts";
import { workColumns, workTiles } from "./overview.ts";
import { banner, figure, labelChips, pill, section, steerButton, table, tile } from "./parts.ts";
import { controllersOf, failingKeys, keyLink, recentRuns } from "./runs.ts";
import type { App } from "./types.ts";

export function clusterPage(app: App, cluster: ClusterStatus): Child {
  const { id, status, relays } = cluster;
  const paused = cluster.paused.some(({ controller }) => !controller);
  return [
    h(
      "div",
      { class: "title" },
      h("h1", {}, id),
      pill(cluster.connection),
      paused && pill("paused"),
      labelChips(cluster.labels),
      h("span", { class: "actions" }, steerButton(app, paused ? "resume" : "pause", id, {})),
    ),
    status &&
      h(
        "dl",
        { class: "tiles" },
        tile("Relays", relays.length, relays.length > 1 ? "with a standby" : "no standby"),
        workTiles(status.controllers),
      ),
    h("div", {}, clusterBanners(cluster)),
    failingKeys(app, [cluster], 100),
    problemList(app, cluster),
    controllerTable(app, cluster),
    pausedObjects(app, cluster),
    recentRuns(cluster),
    relayTable(cluster),
  ];
}

export function clusterBanners({ connection, unavailable, status, retired }: ClusterStatus): Child {
  return [
    connection === "new"
      ? banner("info", "No relay has connected yet. Install one in the cluster, with this cluster's credential.")
      : unavailable && banner("bad", `Nothing is known of its controllers: ${unavailable}.`),
    status?.webhookProblem && banner("bad", `The relay cannot deliver events: ${status.webhookProblem}`),
    status?.readOnly && banner("info", "The relay is read-only, so it refuses every write."),
    status?.namespaces && banner("info", `The relay sees only these namespaces: ${status.namespaces.join(", ")}`),
    retired.map(({ finalizer }) =>
      banner("warn", "No controller releases the finalizer ", h("code", {}, finalizer), " any more."),
    ),
  ];
}

export function problemList(app: App, cluster: ClusterStatus): Child {
  const { missing = [], error } = app.state.permissions ?? {};
  const reported = controllersOf(cluster).flatMap(({ name, problems }) =>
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
  if (rows.length === 0) return false;
  return section(
    "Problems",
    "outrigger doctor names each fix",
    table(rows, ({ controller, message }) => controller + message, [
      { title: "Controller", style: "lead", cell: ({ controller }) => controller },
      { title: "Type", style: "status", cell: ({ type }) => pill("waiting", type) },
      { title: "Problem", style: "wide", cell: ({ message }) => message },
    ]),
  );
}

export function controllerTable(app: App, cluster: ClusterStatus): Child {
  const controllers = controllersOf(cluster);
  if (controllers.length === 0) return false;
  const pauseButton = ({ name: controller }: ControllerStatus): Child => {
    const paused = cluster.paused.some((pause) => pause.controller === controller && !pause.name);
    return steerButton(app, paused ? "resume" : "pause", cluster.id, { controller });
  };
  return section(
    "Controllers",
    "charts show ten minutes",
    table(controllers, ({ name }) => name, [
      { title: "Controller", style: "lead", cell: ({ name, kind }) => [name, h("small", {}, kind)] },
      {
        title: "State",
        style: "status",
        cell: ({ state, dryRun }) => h("span", { class: "chips" }, pill(state), dryRun && pill("dry run")),
      },
      { title: "Failed runs", style: "number", cell: ({ errors }) => figure(errors) },
      ...workColumns((controller: ControllerStatus) => [controller]),
      { title: "Actions", style: "actions", cell: pauseButton },
    ]),
    lookUp(app, cluster),
  );
}

export function lookUp(app: App, cluster: ClusterStatus): Element {
  const options = controllersOf(cluster).map(({ name }) => h("option", { key: name }, name));
  return h(
    "form",
    {
      class: "look-up",
      onsubmit(event) {
        event.preventDefault();
        const [name, namespace] = fieldOf(event, "object").split("/").reverse();
        app.go({ cluster: cluster.id, controller: fieldOf(event, "controller"), namespace, name });
      },
    },
    h("select", { name: "controller", "aria-label": "Controller" }, options),
    h("input", {
      name: "object",
      "aria-label": "Object",
      placeholder: "namespace/name",
      required: true,
      autocapitalize: "none",
      spellcheck: "false",
    }),
    h("button", {}, "Show timeline"),
  );
}

export function pausedObjects(app: App, { id, paused }: ClusterStatus): Child {
  const keys = paused.flatMap(({ controller, namespace, name }) =>
    controller && name ? [{ controller, namespace, name }] : [],
  );
  if (keys.length === 0) return false;
  return section(
    "Paused objects",
    "",
    table(keys, (key) => `${key.controller} ${objectName(key)}`, [
      { title: "Object", style: "lead", cell: (key) => keyLink(id, key) },
      { title: "Controller", style: "wide", cell: (key) => key.controller },
      { title: "Actions", style: "actions", cell: (key) => steerButton(app, "resume", id, key) },
    ]),
  );
}

export function relayTable({ relays, generation }: ClusterStatus): Child {
  if (relays.length === 0) return false;
  return section(
    "Relays",
    "",
    table(relays, ({ instance, connectedAt }) => `${instance} ${connectedAt}`, [
      { title: "Instance", style: "lead", cell: ({ instance }) => h("span", { class: "mono" }, instance) },
      { title: "Role", style: "status", cell: ({ active }) => pill(active ? "active" : "standby") },
      { title: "Version", cell: ({ version }) => h("span", { class: "mono" }, version) },
      { title: "Credential", cell: (relay) => (relay.generation === generation ? "current" : pill("waiting", "old")) },
      { title: "Connected", cell: ({ connectedAt }) => new Date(connectedAt).toLocaleString("sv") },
      { title: "Last heard", style: "number", cell: ({ active, heardAt }) => (active ? formatClock(heardAt) : "–") },
    ]),
  );
}
