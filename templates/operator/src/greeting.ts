import { defineKind, schemas } from "outrigger";
import * as z from "zod";

export const Greeting = defineKind({
  group: "example.com",
  version: "v1",
  kind: "Greeting",
  spec: z.object({
    name: z.string().min(1).describe("Whom to greet."),
    language: z.enum(["en", "fr"]).default("en"),
  }),
  status: z.object({
    message: z.string().optional(),
    conditions: schemas.conditions().optional(),
  }),
  crd: { printerColumns: [{ name: "Message", type: "string", jsonPath: ".status.message" }] },
});
