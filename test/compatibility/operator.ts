// An operator that uses each kind of message between relay and Worker. It is built on today's code and, copied to the
// same place in the release, on that. So it may use only what was released.
import * as z from "zod";
import { counter, createOperator, defineController, defineKind, requeueAfter, watch } from "../../src/index.ts";
import { ConfigMap, Secret } from "../../src/kinds.ts";

export const Note = defineKind({
  group: "compatibility.outrigger.dev",
  version: "v1",
  kind: "Note",
  spec: z.object({ text: z.string() }),
  status: z.object({ texts: z.array(z.string()), secrets: z.array(z.string()) }),
});

const notes = defineController({
  name: "note",
  for: Note,
  owns: [ConfigMap],
  watches: [watch(Secret, { map: ({ metadata: { namespace } }) => [{ namespace, name: "note" }] })],
  finalizer: "compatibility.outrigger.dev/farewell",
  store: z.object({ texts: z.array(z.string()), dueAt: z.number() }),
  metrics: { texts: counter({ name: "note_texts_total", help: "Texts seen." }) },
  async reconcile(note, { client, store, metrics }) {
    const { text } = note.spec;
    if (text === "fail") throw new Error("told to fail");
    const texts = store.get()?.texts ?? [];
    if (texts.at(-1) !== text) {
      metrics.texts.add(1);
      await store.set({ texts: [...texts, text], dueAt: Date.now() + 500 });
    }
    await client.apply(ConfigMap, { metadata: { name: "copy" }, data: { text } }, { owner: note });
    // Only a timer gets past this.
    const stored = store.get();
    if (Date.now() < stored.dueAt) return requeueAfter(stored.dueAt - Date.now());
    const secrets = (await client.list(Secret)).map(({ metadata }) => metadata.name);
    await client.applyStatus(note, { texts: stored.texts, secrets });
  },
  async finalize(_note, { client, store }) {
    await client.apply(ConfigMap, { metadata: { name: "farewell" }, data: { texts: store.get().texts.join() } });
  },
});

const operator = createOperator({ controllers: [notes] });
export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;
export default operator;
