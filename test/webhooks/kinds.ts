import * as z from "zod";
import { defineKind, schemas } from "../../src/index.ts";

const pool = { group: "test.outrigger.dev", kind: "Pool" };
const status = z.object({ ready: z.boolean().optional() });

export const PoolV1Alpha1 = defineKind({ ...pool, version: "v1alpha1", spec: z.object({ count: z.string() }), status });
export const PoolV1 = defineKind({
  ...pool,
  version: "v1",
  spec: z.object({ size: z.int(), seed: schemas.int64().optional() }),
  status,
  crd: { storage: true },
});
export const PoolV2 = defineKind({
  ...pool,
  version: "v2",
  spec: z.object({ replicas: z.int(), seed: schemas.int64().optional() }),
  status,
});

export const Parcel = defineKind({
  group: "test.outrigger.dev",
  version: "v1",
  kind: "Parcel",
  spec: z.looseObject({
    weight: z.int().refine((weight) => weight !== 13, "is unlucky"),
    stops: z.array(z.string()).optional(),
  }),
  status,
});

export const kinds = [PoolV1Alpha1, PoolV1, PoolV2, Parcel];
