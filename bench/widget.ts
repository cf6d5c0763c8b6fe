import * as z from "zod";
import { defineKind } from "../src/index.ts";

export const Widget = defineKind({
  group: "bench.outrigger.dev",
  version: "v1",
  kind: "Widget",
  spec: z.object({ text: z.string() }),
  status: z.object({ observedGeneration: z.int().optional() }),
});
