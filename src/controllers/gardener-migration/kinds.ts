import * as z from "zod";
import { defineKind, type ObjectOf } from "../../index.ts";

// Gardener serves these kinds from its own API server. The schemas name only the fields that the controller uses and
// keep the rest, so the CRDs made from them are stand-ins for tests and demos.
const api = { group: "core.gardener.cloud", version: "v1beta1" };
const standIn = "A stand-in for tests and demos. Do not install it where Gardener runs.";

const text = z.string().optional();

/** The shape of a Seed's conditions and of a Shoot's constraints. */
const condition = z.looseObject({
  type: text,
  status: text,
  reason: text,
  message: text,
  lastTransitionTime: text,
  lastUpdateTime: text,
  codes: z.array(z.string()).optional(),
});
export type Condition = z.output<typeof condition>;

export const Shoot = defineKind({
  ...api,
  kind: "Shoot",
  spec: z.looseObject({ seedName: text }).optional(),
  status: z.looseObject({
    seedName: text,
    lastOperation: z.looseObject({ type: text }).optional(),
    constraints: z.array(condition).optional(),
  }),
  crd: {
    description: `A cluster whose control plane runs on a Seed. ${standIn}`,
    printerColumns: [
      { name: "Source", type: "string", jsonPath: ".status.seedName" },
      { name: "Destination", type: "string", jsonPath: ".spec.seedName" },
      { name: "Can-Move", type: "string", jsonPath: '.status.constraints[?(@.type=="ReadyForMigration")].status' },
    ],
  },
});
export type Shoot = ObjectOf<typeof Shoot>;

export const Seed = defineKind({
  ...api,
  kind: "Seed",
  scope: "Cluster",
  spec: z.looseObject({}).optional(),
  status: z.looseObject({
    observedGeneration: z.int().optional(),
    gardener: z.looseObject({ version: text }).optional(),
    conditions: z.array(condition).optional(),
  }),
  crd: {
    description: `A cluster that hosts the control planes of Shoots. ${standIn}`,
    printerColumns: [{ name: "Gardener", type: "string", jsonPath: ".status.gardener.version" }],
  },
});
export type Seed = ObjectOf<typeof Seed>;

export const kinds = [Shoot, Seed];
