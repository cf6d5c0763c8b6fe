// A second adapter, which shares nothing with CollaSet: a Herd of Sheep, decorated by Collars.
import * as z from "zod";
import { defineXSet } from "../../../src/controllers/xset/index.ts";
import { defineKind, watch } from "../../../src/index.ts";
import { ConfigMap } from "../../../src/kinds.ts";

const api = { group: "farm.example.com", version: "v1" };
const COLLARS = "farm.example.com/collars";

export const Herd = defineKind({
  ...api,
  kind: "Herd",
  spec: z.object({
    size: z.int(),
    breed: z.string(),
    pasture: z.string().optional(),
    keepBack: z.int().optional(),
    shearDelay: z.int().optional(),
    cull: z.array(z.string()).optional(),
  }),
  status: z.object({ flock: z.looseObject({}).optional() }),
});

export const Sheep = defineKind({
  ...api,
  kind: "Sheep",
  plural: "sheep",
  spec: z.object({
    breed: z.string(),
    pasture: z.string().optional(),
    collar: z.string().optional(),
    diary: z.string().optional(),
  }),
});

export const Collar = defineKind({ ...api, kind: "Collar", spec: z.object({ herd: z.string(), colour: z.string() }) });

export const herd = defineXSet({
  name: "herd",
  finalizer: "farm.example.com/round-up",
  set: Herd,
  target: Sheep,

  readSpec: ({ metadata, spec }) => ({
    replicas: spec.size,
    selector: { matchLabels: { herd: metadata.name } },
    partition: spec.keepBack,
    updateDelaySeconds: spec.shearDelay,
    toDelete: spec.cull,
  }),
  writeScaleLists({ spec }, { toDelete }) {
    spec.cull = toDelete;
  },
  readStatus: ({ status }) => status?.flock,
  writeStatus: (status) => ({ flock: { ...status } }),

  revisionData: ({ metadata, spec }) => ({ herd: metadata.name, breed: spec.breed }),
  targetFromRevision: ({ herd, breed }) => ({ metadata: { labels: { herd } }, spec: { breed } }),
  templatePatcher: (set) => (sheep) => {
    sheep.spec.pasture = set.spec.pasture;
  },

  isScheduled: () => true,
  readiness: () => ({ ready: true }),
  isAvailable: ({ metadata }) => "podopslifecycle.kusionstack.io/service-available" in (metadata.labels ?? {}),
  isInactive: () => false,
  priority: async ({ metadata }) => ({ priorityClass: 0, deletionCost: Number(metadata.annotations?.worth ?? 0) }),

  subResources: [
    {
      kind: ConfigMap,
      templates: () => [{ metadata: { name: "diary" } }],
      retainWhenScaled: () => false,
      retainWhenDeleted: () => false,
      recreateOnUpdate: () => true,
      attach(sheep, [diary]) {
        sheep.spec.diary = diary?.name;
      },
      attachments: ({ spec }) => (spec.diary ? [{ template: "diary", name: spec.diary, inUse: true }] : []),
    },
  ],

  decoration: {
    kind: Collar,
    watch: watch(Collar, { map: ({ metadata, spec }) => ({ namespace: metadata.namespace, name: spec.herd }) }),
    applied: ({ metadata }) => metadata.annotations?.[COLLARS] ?? "",
    differ: (applied, wanted) => applied !== wanted,
    async load(set, { client }) {
      const collar = (await client.list(Collar)).find(({ spec }) => spec.herd === set.metadata.name);
      return {
        wanted: () => collar?.spec.colour ?? "",
        apply(sheep, colour) {
          sheep.metadata.annotations = { [COLLARS]: colour };
          sheep.spec.collar = colour || undefined;
          if (!collar) return;
          const { apiVersion, kind, metadata } = collar;
          sheep.metadata.ownerReferences?.push({ apiVersion, kind, name: metadata.name, uid: metadata.uid });
        },
      };
    },
  },
});
