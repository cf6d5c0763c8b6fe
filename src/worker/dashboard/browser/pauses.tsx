import type { Child } from "hono/jsx/dom";
import type { PlacementSummary } from "../../../placements/model/status.ts";
import type { PauseRecord } from "../../../protocol/cluster.ts";
import { formatPause } from "../../../protocol/pauses.ts";
import { countOf, formatDate } from "./format.ts";
import { TableSection } from "./parts.tsx";
import { linkTo } from "./place.ts";
import { placementLink } from "./placements/api.ts";
import { PauseButton } from "./steering.tsx";

/** One command reaches its clusters one after another, so their pauses end at slightly different times. */
const SAME_END_MS = 60_000;

interface Row extends Pick<PauseRecord, "by" | "at" | "reason" | "until"> {
  key: string;
  what: string;
  href: string;
  where: string;
  button?: Child;
}

interface PausesProps {
  clusters: readonly { id: string; paused: PauseRecord[] }[];
  placements?: readonly PlacementSummary[];
}

/** Every pause in the clusters' records, whatever their relays say, and the rollouts that are paused. */
export function Pauses({ clusters, placements = [] }: PausesProps) {
  // A rollout is resumed on its own page, which says what then goes where.
  const rollouts = placements.flatMap(({ name, phase, pause }): Row[] =>
    phase === "paused"
      ? [{ ...pause, key: name, what: `the rollout of ${name}`, href: placementLink(name), where: "in every cluster" }]
      : [],
  );
  return (
    <TableSection
      title="Pauses"
      rows={[...rollouts, ...rowsOf(clusters)]}
      keyOf={({ key }) => key}
      columns={[
        {
          title: "Paused",
          style: "lead",
          cell: ({ what, href }) => <a href={href}>{what}</a>,
          note: ({ where }) => where,
        },
        { title: "Reason", style: "wide", cell: ({ reason }) => reason },
        { title: "By", cell: ({ by }) => by ?? "–" },
        { title: "Since", cell: ({ at }) => (at ? formatDate(at) : "–") },
        { title: "Ends", cell: ({ until }) => (until ? formatDate(until) : "when resumed") },
        { title: "Actions", style: "actions", cell: ({ button }) => button },
      ]}
    />
  );
}

/** The same pause in several clusters is one row. */
function rowsOf(clusters: PausesProps["clusters"]): Row[] {
  const all = clusters.flatMap(({ id, paused }) => paused.map((pause) => ({ id, pause })));
  const groups = new Map<string, { pause: PauseRecord; ids: string[] }>();
  let end = Number.NEGATIVE_INFINITY;
  for (const { id, pause } of all.toSorted((a, b) => (a.pause.until ?? 0) - (b.pause.until ?? 0))) {
    if ((pause.until ?? 0) > end + SAME_END_MS) end = pause.until ?? 0;
    const key = JSON.stringify([formatPause(pause), pause.by, pause.reason, end]);
    const group = groups.get(key) ?? { pause, ids: [] };
    groups.set(key, group);
    group.ids.push(id);
  }
  return [...groups].map(([key, { pause, ids }]) => {
    const { controller, namespace, name, by, reason } = pause;
    return {
      ...pause,
      key,
      what: formatPause(pause),
      href: linkTo({ cluster: ids[0], controller, namespace, name }),
      where: `in ${ids.length > 3 ? countOf(ids.length, "cluster") : ids.join(", ")}`,
      button: <PauseButton paused clusters={ids} scope={pause} only={{ by, reason }} />,
    };
  });
}
