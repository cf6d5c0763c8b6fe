import { defineController, setCondition } from "outrigger";
import { ConfigMap } from "outrigger/kinds";
import { Greeting } from "./greeting.ts";

const HELLO = { en: "Hello", fr: "Bonjour" };

export const greetings = defineController({
  name: "greeting",
  for: Greeting,
  owns: [ConfigMap],

  async reconcile(greeting, { client }) {
    const { metadata, spec, status } = greeting;
    const message = `${HELLO[spec.language]}, ${spec.name}!`;

    await client.apply(ConfigMap, { metadata: { name: metadata.name }, data: { message } }, { owner: greeting });

    const conditions = setCondition(status?.conditions, {
      type: "Ready",
      status: "True",
      reason: "Written",
      message: "The ConfigMap is up to date.",
      observedGeneration: metadata.generation,
    });
    await client.applyStatus(greeting, { message, conditions });
  },
});
