import type { ListedPlacement, PlacementSummary } from "../../../../placements/model/status.ts";
import { describeUnreadable, type PlacementPage } from "../../../../placements/routes/views.ts";
import { Live } from "../live.tsx";
import { Banner, Pill, Section, Table } from "../parts.tsx";
import { placementLink, readPlacements } from "./api.ts";
import { PhasePill, ProgressBar, STATE_TONES, standingOf } from "./rollout.tsx";

const CLUSTERS_NAMED = 5;

/** Higher is worse, and 0 needs nobody. */
export function urgency({ phase, failed, deselected, ownerless, setback }: PlacementSummary): number {
  const waits = phase === "approval" || phase === "waiting" || deselected > 0 || ownerless;
  return phase === "halted" || setback ? 3 : waits ? 2 : failed > 0 ? 1 : 0;
}

export function PlacementsPage() {
  return (
    <Live id="placements" load={readPlacements}>
      {(page) => (
        <Section title="Placements" note="objects that are rolled out across clusters">
          <PlacementTable {...page} />
          {page.placements.length + page.unreadable.length === 0 && (
            <p class="empty">
              There are none. <code>outrigger placement apply -f FILE</code> makes one.
            </p>
          )}
        </Section>
      )}
    </Live>
  );
}

export function PlacementTable({ placements, unreadable }: PlacementPage) {
  return (
    <div>
      {unreadable.length > 0 && <Banner tone="warn">{unreadable.map(describeUnreadable).join("; ")}</Banner>}
      <Table
        rows={placements.toSorted((a, b) => urgency(b) - urgency(a))}
        keyOf={({ name }) => name}
        columns={[
          {
            title: "Placement",
            style: "lead",
            cell: ({ name }) => <a href={placementLink(name)}>{name}</a>,
            note: ({ owner }) => `of ${owner}`,
          },
          { title: "Phase", style: "status", cell: ({ phase }) => <PhasePill phase={phase} /> },
          { title: "Why", style: "wide", cell: (placement) => <Why {...placement} /> },
          { title: "Revision", style: "number", cell: ({ revision }) => revision },
          { title: "Healthy", style: "number", cell: ({ healthy, total }) => `${healthy} of ${total}` },
          { title: "Progress", style: "trend", cell: (placement) => <ProgressBar {...placement} /> },
        ]}
      />
    </div>
  );
}

function Why(placement: ListedPlacement) {
  const { name, phase, troubled, away, ownerless, setback } = placement;
  const more = troubled.length - CLUSTERS_NAMED;
  return (
    <span class="chips">
      {(phase !== "complete" || setback) && <span class="clamp">{standingOf(placement)}</span>}
      {ownerless && <Pill text="ownerless" tone="warn" />}
      {troubled.slice(0, CLUSTERS_NAMED).map(({ id, state }) => (
        <Pill key={id} text={`${id}: ${state}`} tone={STATE_TONES[state]} href={placementLink(name, id)} />
      ))}
      {more > 0 && <Pill text={`${more} more`} tone="warn" href={placementLink(name)} />}
      {away > 0 && <Pill text={`${away} away`} tone="warn" />}
    </span>
  );
}
