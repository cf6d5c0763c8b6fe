import type { RevisionDiff } from "../../../placements/model/diff.ts";
import type { ShownFields } from "../../../placements/model/shown-fields.ts";
import { read } from "./api.ts";
import { countOf } from "./format.ts";
import { Live } from "./live.tsx";
import { Pill, Section, Table, type Tone } from "./parts.tsx";
import { placementPath } from "./rollout.tsx";

/** A revision never changes. */
const HOUR_MS = 3_600_000;

const CHANGES: Record<RevisionDiff["objects"][number]["change"], { text: string; tone: Tone }> = {
  add: { text: "added", tone: "good" },
  change: { text: "changed", tone: "info" },
  remove: { text: "removed", tone: "bad" },
  keep: { text: "dropped, and kept", tone: "warn" },
};

/** What `placement diff` shows. A `from` of 0 stands for nothing. */
export function RevisionChanges({ name, from, to }: { name: string; from: number; to: number }) {
  const load = () => read<RevisionDiff>(placementPath(name, "/diff"), { from, to });
  return (
    <Section title="Changes" note={`from ${from > 0 ? `revision ${from}` : "nothing"} to revision ${to}`}>
      <Live id={`diff ${name} ${from} ${to}`} load={load} interval={() => HOUR_MS}>
        {(diff) => <Changes {...diff} />}
      </Live>
    </Section>
  );
}

function Changes({ objects, patches, spec }: RevisionDiff) {
  const rows = [
    ...objects.map((one) => ({ ...one, what: nameOf(one) + (one.hook ? " (hook)" : "") })),
    ...patches.map((one) => ({ ...one, what: `Patch ${one.number}, for ${nameOf(one.target)}` })),
    ...(spec.fields.length + spec.moreFields > 0 ? [{ ...spec, change: "change" as const, what: "spec" }] : []),
  ];
  if (rows.length === 0) return <p class="empty">Nothing differs.</p>;
  return (
    <Table
      rows={rows.map((row, index) => ({ ...row, index }))}
      keyOf={({ index }) => `${index}`}
      columns={[
        { title: "Object", style: "lead", cell: ({ what }) => what },
        { title: "Change", style: "status", cell: ({ change }) => <Pill {...CHANGES[change]} /> },
        { title: "Fields", style: "wide", cell: (row) => <Fields {...row} /> },
      ]}
    />
  );
}

function nameOf(ref: { kind: string; namespace?: string | undefined; name?: string | undefined }): string {
  return `${ref.kind} ${ref.namespace ? `${ref.namespace}/` : ""}${ref.name ?? "*"}`;
}

function Fields({ fields, moreFields }: ShownFields) {
  const lines = [
    ...fields.map(({ path, before = "(absent)", after = "(absent)" }) => `${path}: ${before} → ${after}`),
    ...(moreFields > 0 ? [`and ${countOf(moreFields, "more field")}`] : []),
  ];
  return lines.length > 0 ? <pre>{lines.join("\n")}</pre> : null;
}
