import * as z from "zod";
import { defineKind } from "../../src/index.ts";

export const FINALIZER = "example.com/in-use";

const api = { group: "example.com", version: "v1" };
export const Tier = defineKind({ ...api, kind: "Tier", scope: "Cluster" });
export const App = defineKind({
  ...api,
  kind: "App",
  spec: z
    .object({ secretName: z.string(), mounts: z.array(z.object({ name: z.string() })), tier: z.string() })
    .partial(),
});
