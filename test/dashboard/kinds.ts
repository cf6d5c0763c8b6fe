import * as z from "zod";
import { defineKind } from "../../src/index.ts";

const spec = z.object({
  text: z.string(),
  theme: z.string().optional(),
  error: z.string().optional(),
  page: z.string().optional(),
});
const status = z.object({ observedGeneration: z.int().optional() });
const kind = (name) => defineKind({ group: "example.com", version: "v1", kind: name, spec, status });

export const Site = kind("Site");
export const Probe = kind("Probe");
/** Its CRD is never installed. */
export const Backup = kind("Backup");
