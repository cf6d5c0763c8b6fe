import * as z from "zod";
import { defineKind } from "../src/index.ts";

/** A Pool reports a text from its settings, or else from the status of its app's Pods, or else of its own Pods. */
export const Pool = defineKind({
  group: "bench.outrigger.dev",
  version: "v1",
  kind: "Pool",
  spec: z.object({ settings: z.string().optional(), app: z.string().optional() }),
  status: z.object({ seen: z.string().optional() }),
});
