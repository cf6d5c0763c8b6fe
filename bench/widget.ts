import * as z from "zod";
import { defineKind } from "../src/index.ts";

export const Widget = defineKind({
  group: "bench.outrigger.dev",
  version: "v1",
  kind: "Widget",
  spec: z.object({ text: z.string() }),
  status: z.object({ observedGeneration: z.int().optional() }),
});

/** How many children the plain controller gives a Widget. The same as plainChildren in the Go peer. */
export const PLAIN_CHILDREN = 5;
