import * as z from "zod";
import { defineKind, type ObjectOf, schemas } from "../../index.ts";
import type { PodTemplateSpec, ResourceRequirements } from "../../kinds.ts";

export const GROUP = "redkey.inditex.dev";
export const CLUSTER_LABEL = `${GROUP}/cluster`;

const text = z.string().optional();
const strings = z.record(z.string(), z.string()).optional();
const mode = z.enum(["cluster", "standalone"]).default("cluster");
const resources = schemas.embedded<ResourceRequirements>().optional();
const robinConfig = schemas.embedded().optional();

function fixed(field: string) {
  return { "x-kubernetes-validations": [{ rule: "self == oldSelf", message: `${field} is fixed at creation` }] };
}

/** What a Redkey hands to Robin under the same name and with the same schema. */
const handedOver = {
  replicasPerPrimary: z.int().default(0),
  image: text,
  version: text,
  resources,
  labels: strings,
  annotations: strings,
  auth: z.object({ secret: text }).optional(),
  pdb: z
    .object({
      enabled: z.boolean().optional(),
      pdbSizeAvailable: schemas.intOrString().optional(),
      pdbSizeUnavailable: schemas.intOrString().optional(),
    })
    .optional(),
  override: z.object({ statefulSet: schemas.embedded().optional(), service: schemas.embedded().optional() }).optional(),
};

const substatus = z.object({ status: z.string(), upgradingPartition: z.int() });

/** What both kinds report. */
const progress = {
  nodes: z.record(z.string(), z.object({ ip: text, role: text, replicationStatus: text })),
  conditions: schemas.conditions().optional(),
  observedGeneration: z.int().optional(),
  lastUpdatedAt: z.string().meta({ format: "date-time" }).optional(),
};

const spec = z
  .object({
    ...handedOver,
    primaries: z.int().min(0).meta({ description: "The number of primaries. 0 removes the cluster and its Robin." }),
    mode: mode.meta(fixed("mode")),
    ephemeral: z.boolean().default(true).meta(fixed("ephemeral")),
    storage: text.meta({ description: "The size of each node's volume.", ...fixed("storage") }),
    storageClassName: z.string().default("").meta(fixed("storageClassName")),
    accessModes: z
      .array(z.enum(["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]))
      .default(["ReadWriteOnce"])
      .meta(fixed("accessModes")),
    deletePVC: z.boolean().default(false),
    purgeKeysOnRebalance: z.boolean().default(true),
    skipIfSuperseded: z.boolean().default(true),
    backup: z.boolean().optional(),
    config: text.meta({ description: "Lines of redis.conf." }),
    robin: z
      .object({
        image: z.string(),
        resources,
        config: robinConfig,
        template: schemas.embedded<PodTemplateSpec>().optional(),
      })
      .meta({ description: "The agent that builds and tends the cluster." }),
  })
  .meta({
    "x-kubernetes-validations": [
      { rule: "self.ephemeral != has(self.storage)", message: "set either storage or ephemeral: true, and not both" },
      {
        rule: "self.ephemeral || !self.purgeKeysOnRebalance",
        message: "a cluster with storage needs purgeKeysOnRebalance: false",
      },
      {
        rule: "self.mode == 'cluster' || (self.primaries <= 1 && self.replicasPerPrimary == 0)",
        message: "standalone mode has one primary at most, and no replicas",
      },
    ],
  });

const wakesWithVolumes = `has(self.spec) && has(oldSelf.spec) && !self.spec.ephemeral
  && oldSelf.spec.primaries == 0 && self.spec.primaries > 0`;
const fitsVolumes = `has(self.status) && (!has(self.status.lastAppliedPrimaries)
  || (self.spec.primaries == self.status.lastAppliedPrimaries
    && self.spec.replicasPerPrimary
      == (has(self.status.lastAppliedReplicasPerPrimary) ? self.status.lastAppliedReplicasPerPrimary : 0)))`;

export const Redkey = defineKind({
  group: GROUP,
  version: "v1beta1",
  kind: "Redkey",
  spec: spec.optional(),
  status: z.object({
    ...progress,
    phase: z.string(),
    status: text,
    substatus: substatus.optional(),
    replicas: z.int().optional(),
    lastAppliedPrimaries: z.int().min(0).optional(),
    lastAppliedReplicasPerPrimary: z.int().min(0).optional(),
  }),
  crd: {
    description: "A Redis cluster.",
    shortNames: ["rk"],
    scale: { specReplicasPath: ".spec.primaries", statusReplicasPath: ".status.replicas" },
    rules: [
      {
        rule: `!(${wakesWithVolumes}) || (${fitsVolumes})`,
        message:
          "a cluster with storage can leave zero primaries only once it has a status, and only for the shape in " +
          "status.lastAppliedPrimaries and status.lastAppliedReplicasPerPrimary",
      },
    ],
    printerColumns: [
      { name: "Primaries", type: "integer", jsonPath: ".spec.primaries" },
      { name: "Replicas", type: "integer", jsonPath: ".spec.replicasPerPrimary" },
      { name: "Phase", type: "string", jsonPath: ".status.phase" },
      { name: "Status", type: "string", jsonPath: ".status.status" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
  },
});
export type Redkey = ObjectOf<typeof Redkey>;
export type RedkeySpec = NonNullable<Redkey["spec"]>;
export type RedkeyStatus = NonNullable<Redkey["status"]>;

export const RedkeyConfig = defineKind({
  group: GROUP,
  version: "v1beta1",
  kind: "RedkeyConfig",
  spec: z.object({
    ...handedOver,
    sequence: z.int().meta({ description: "Orders the configs of one Redkey." }),
    primaries: z.int(),
    mode,
    ephemeral: z.boolean().optional(),
    storage: text,
    storageClassName: text,
    deletePVC: z.boolean().optional(),
    purgeKeysOnRebalance: z.boolean().optional(),
    skipIfSuperseded: z.boolean().default(false),
    redisConfig: text,
    robinConfig,
  }),
  status: z.object({
    ...progress,
    configPhase: text.meta({ description: "Pending, InProgress, Superseded or Applied." }),
    status: z.string().meta({ description: "Ready, Error, or what Robin is doing." }),
    substatus,
  }),
  crd: {
    description: "One revision of a Redkey's spec, for its Robin to carry out.",
    shortNames: ["rkc"],
    printerColumns: [
      { name: "Sequence", type: "integer", jsonPath: ".spec.sequence" },
      { name: "Phase", type: "string", jsonPath: ".status.configPhase" },
      { name: "Status", type: "string", jsonPath: ".status.status" },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
  },
});
export type RedkeyConfig = ObjectOf<typeof RedkeyConfig>;

export const kinds = [Redkey, RedkeyConfig];
