// The fleet demo's own controller, so that the dashboard has an object and runs to show.
import * as z from "zod";
import { defineController, defineKind } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";

export const Banner = defineKind({
  group: "example.com",
  version: "v1",
  kind: "Banner",
  spec: z.object({ text: z.string() }),
  status: z.object({ observedGeneration: z.int() }),
});

export const banners = defineController({
  name: "banner",
  for: Banner,
  owns: [ConfigMap],
  async reconcile(banner, { client }) {
    const { name, generation } = banner.metadata;
    await client.apply(ConfigMap, { metadata: { name }, data: banner.spec }, { owner: banner });
    await client.applyStatus(banner, { observedGeneration: generation });
  },
});
