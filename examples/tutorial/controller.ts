import { counter, defineController, requeueAfter, schemas } from "outrigger";
import { ConfigMap } from "outrigger/kinds";
import * as z from "zod";
import { Greeting } from "../../templates/operator/src/greeting.ts";

const HELLO = { en: "Hello", fr: "Bonjour" };

export const greetings = defineController({
  name: "greeting",
  for: Greeting,
  owns: [ConfigMap],
  reads: [ConfigMap],
  settings: z.object({ refresh: schemas.duration().default("1h") }),
  store: z.object({ announced: z.string() }),
  metrics: { changes: counter({ name: "greeting_changes_total", help: "New messages.", labels: ["language"] }) },

  async reconcile(greeting, { client, settings, store, events, metrics }) {
    const { metadata, spec } = greeting;
    const words = await client.get(ConfigMap, "words");
    const message = `${words?.data?.[spec.language] ?? HELLO[spec.language]}, ${spec.name}!`;

    await client.apply(ConfigMap, { metadata: { name: metadata.name }, data: { message } }, { owner: greeting });
    await client.applyStatus(greeting, { message });

    if (store.get()?.announced !== message) {
      events.normal("Changed", message);
      metrics.changes.add(1, { language: spec.language });
      await store.set({ announced: message });
    }
    return requeueAfter(settings.refresh);
  },
});
