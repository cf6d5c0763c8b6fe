/**
 * What goes with every order to a cluster, and the note that the order leaves on the record there. The note is how a
 * cluster resists another Worker's placement of the same name, and its own Worker's once that has older storage.
 */
import * as z from "zod";

/** The time after a revision was made and before an undo went back to it. */
export const UndoneSpan = z.object({ after: z.number(), before: z.number() });

export const Terms = z.object({
  /** When the order was decided. Each one to a cluster is later than the last. */
  orderedAt: z.number(),
  /** Identifies the Worker as it was when the placement first reached a cluster, so that its secret can change. */
  writer: z.string().optional(),
  /** The newest policy on keeping, and the objects that it keeps although the cluster has not seen that. */
  prune: z.enum(["all", "none"]).optional(),
  keep: z.array(z.string()),
  /** The revisions that have been undone, by when they were made. */
  undone: z.array(z.number()),
  /** For a removal: no delete hook runs. */
  skipsHooks: z.boolean().optional(),
  undoneSpans: z.array(UndoneSpan).optional(),
  /** The revision is only what the Worker believes the cluster to have, so it is not one to go back to. */
  repeats: z.boolean().optional(),
});
export type Terms = z.infer<typeof Terms>;

const RevisionMark = z.object({ number: z.int(), createdAt: z.number() });
export type RevisionMark = z.infer<typeof RevisionMark>;

const Note = z.object({ writer: z.string(), orderedAt: z.number(), revision: RevisionMark.optional() });

/** The cluster must be left as it is. */
export class Overruled extends Error {
  override readonly name = "Overruled";
  readonly by: "another Worker" | "a newer order";

  constructor(by: Overruled["by"], message: string) {
    super(message);
    this.by = by;
  }
}

/** Terms that also keep whatever an earlier order, which the cluster never carried out, said to keep. */
export function inheriting(terms: Terms, earlier: Terms | undefined): Terms {
  if (!earlier) return terms;
  const spans = [earlier, terms].flatMap(({ undoneSpans = [] }) => undoneSpans);
  return {
    ...terms,
    prune: earlier.prune === "none" ? "none" : terms.prune,
    keep: [...new Set([...terms.keep, ...earlier.keep])],
    undone: [...new Set([...terms.undone, ...earlier.undone])],
    undoneSpans: spans.length > 0 ? [...new Map(spans.map((span) => [span.after, span])).values()] : undefined,
  };
}

/** `worker` identifies this Worker by today's secret. A removal has no `revision`. */
export function noteFor({ writer, orderedAt }: Terms, worker: string, revision?: RevisionMark): string {
  return JSON.stringify({ writer: writer ?? worker, orderedAt, revision } satisfies z.infer<typeof Note>);
}

/** Throws `Overruled` unless an order may be carried out in a cluster whose record has this note. */
export function checkNote(text: string | undefined, terms: Terms, worker: string, revision?: RevisionMark): void {
  const note = parseNote(text);
  if (!note) return;
  if (note.writer !== worker && note.writer !== terms.writer) {
    const fix = "rename this one or, if the other is gone, delete the key `note` from its record";
    throw new Overruled("another Worker", `another Worker has a placement of this name in the cluster; ${fix}`);
  }
  const held = note.revision;
  const mayLeave = held && terms.undone.includes(held.createdAt) && !terms.repeats;
  const goesBack = held && revision && held.createdAt > revision.createdAt && !mayLeave;
  if (goesBack || note.orderedAt > terms.orderedAt) {
    const what = held ? `revision ${held.number}` : "a removal";
    throw new Overruled(
      "a newer order",
      `it has had a newer order (${what}) than the Worker knows of, and is left alone`,
    );
  }
}

/** Whether an order for this revision takes back the one that the cluster has. `restores`: it is a copy made by `undo`. */
export function rollsBack(text: string | undefined, terms: Terms, revision: RevisionMark, restores: boolean): boolean {
  const held = parseNote(text)?.revision?.createdAt;
  return held !== undefined && terms.undone.includes(held) && (restores || held > revision.createdAt);
}

function parseNote(text = "null"): z.infer<typeof Note> | undefined {
  try {
    return Note.parse(JSON.parse(text));
  } catch {
    // A record that has no readable note belongs to whoever writes it next.
    return undefined;
  }
}
