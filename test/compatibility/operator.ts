// An operator with stored state and a finalizer. It is built on today's code and, copied to the same place in each
// release, on that. So it may use only what the first release had.
import * as z from "zod";
import { createOperator, defineController, defineKind } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";

export const Note = defineKind({
  group: "compatibility.outrigger.dev",
  version: "v1",
  kind: "Note",
  spec: z.object({ text: z.string() }),
  status: z.object({ texts: z.array(z.string()) }),
});

const notes = defineController({
  name: "note",
  for: Note,
  finalizer: "compatibility.outrigger.dev/farewell",
  store: z.array(z.string()),
  async reconcile(note, { client, store }) {
    const texts = [...new Set([...(store.get() ?? []), note.spec.text])];
    await store.set(texts);
    await client.applyStatus(note, { texts });
  },
  async finalize(_note, { client, store }) {
    await client.apply(ConfigMap, { metadata: { name: "farewell" }, data: { texts: store.get().join() } });
  },
});

const operator = createOperator({ controllers: [notes] });
// The first release has no placements, and the test kit binds that class all the same.
export const { Reconciler, ClusterHub, Fleet, Placement = class {} } = operator.durableObjects;
export default operator;
