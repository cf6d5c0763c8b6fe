import type { RevisionDiff } from "../../../../placements/model/diff.ts";
import type { ShownFields } from "../../../../placements/model/shown-fields.ts";
import type { PlacementHistory } from "../../../../placements/model/status.ts";
import { read } from "../api.ts";
import { countOf, formatDate } from "../format.ts";
import { Live } from "../live.tsx";
import { Pill, type Tone } from "../parts.tsx";
import { placementPath } from "./api.ts";
import { nameOf } from "./rollout.tsx";

/** A revision never changes. */
const HOUR_MS = 3_600_000;

const CHANGES: Record<RevisionDiff["objects"][number]["change"], { text: string; tone: Tone }> = {
  add: { text: "added", tone: "good" },
  change: { text: "changed", tone: "info" },
  remove: { text: "deleted", tone: "bad" },
  keep: { text: "kept", tone: "warn" },
};

interface ChangesProps {
  name: string;
  history: PlacementHistory;
  /** 0 stands for nothing, in either. */
  from: number;
  to: number;
}

/** What `placement diff` shows, under the author and the note of the revision, and of the one that it takes back. */
export function RevisionChanges({ name, history: { revisions }, from, to }: ChangesProps) {
  const side = (revision: number): string => (revision > 0 ? `revision ${revision}` : "nothing");
  const title = `From ${side(from)} to ${side(to)}`;
  const named = revisions.filter(({ revision }) => revision === to || (revision === from && from > to && to > 0));
  // A placement that is made again counts its revisions from 1 again.
  const id = `diff ${name} ${from} ${to} ${revisions.at(-1)?.createdAt}`;
  return (
    <section class="listing" aria-label={title}>
      <h3>{title}</h3>
      {named.map(({ revision, author = "somebody", createdAt, note }) => (
        <p key={revision} class="muted">
          {`Revision ${revision}, by ${author} at ${formatDate(createdAt)}${note ? `: ${note}` : ""}`}
        </p>
      ))}
      <Live
        id={id}
        load={() => read<RevisionDiff>(placementPath(name, "/diff"), { from, to })}
        interval={() => HOUR_MS}
      >
        {(diff) => <Changes {...diff} />}
      </Live>
    </section>
  );
}

function Changes({ objects, patches, spec }: RevisionDiff) {
  const rows = [
    ...objects.map((one) => ({ ...one, what: nameOf(one) + (one.hook ? " (hook)" : "") })),
    ...patches.map((one) => ({ ...one, what: `Patch ${one.number}, for ${nameOf(one.target)}` })),
    ...(spec.fields.length + spec.moreFields > 0 ? [{ ...spec, change: "change" as const, what: "spec" }] : []),
  ];
  if (rows.length === 0) return <p>Nothing differs.</p>;
  return (
    <ul>
      {rows.map((row) => (
        <li>
          <Pill {...CHANGES[row.change]} /> {row.what}
          <Fields {...row} />
        </li>
      ))}
    </ul>
  );
}

function Fields({ fields, moreFields }: ShownFields) {
  const lines = [
    ...fields.map(({ path, before = "(absent)", after = "(absent)" }) => `${path}: ${before} → ${after}`),
    ...(moreFields > 0 ? [`and ${countOf(moreFields, "more field")}`] : []),
  ];
  return lines.length > 0 ? <pre>{lines.join("\n")}</pre> : null;
}
