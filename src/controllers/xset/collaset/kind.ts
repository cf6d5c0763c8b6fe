import * as z from "zod";
import { defineKind, type ObjectOf, schemas } from "../../../index.ts";
import type { PersistentVolumeClaim, PodTemplateSpec } from "../../../kinds.ts";
import type { Bare } from "../engine/adapter.ts";

// As loose as upstream's CRD, so that whatever it admits reaches the controller and gets an `InvalidSpec` condition.
const count = () => z.int32().optional();
const text = () => z.string().optional();
const names = () => z.array(z.string()).optional();

const spec = z.object({
  replicas: count().describe("How many Pods to run. Default: 0."),
  selector: schemas.labelSelector().optional().describe("Must match the template's labels."),
  template: schemas.embedded<PodTemplateSpec>().optional().describe("The Pod to run."),
  volumeClaimTemplates: z
    .array(schemas.embedded<Partial<Bare<PersistentVolumeClaim>>>())
    .optional()
    .describe("Claims that each instance ID gets, attached as volumes of the same name."),
  paused: z.boolean().optional().describe("Stops scaling, replacing and updating."),
  historyLimit: count().describe("Old revisions to keep. Default: 20."),
  namingStrategy: z
    .object({ podNamingSuffixPolicy: text().describe("Random (the default) or PersistentSequence.") })
    .optional(),
  updateStrategy: z
    .object({
      podUpgradePolicy: text().describe("InPlaceIfPossible (the default), InPlaceOnly, Recreate or Replace."),
      operationDelaySeconds: count().describe("The wait between taking a Pod out of service and updating it."),
      rollingUpdate: z
        .object({
          byPartition: z.object({ partition: count().describe("How many Pods stay behind.") }).optional(),
          byLabel: z
            .object({})
            .optional()
            .describe("Update only Pods labelled collaset.kusionstack.io/update-included."),
        })
        .optional(),
    })
    .optional(),
  scaleStrategy: z
    .object({
      context: text().describe("A ResourceContext whose IDs are shared with other sets. Do not change it."),
      operationDelaySeconds: count().describe("The wait between taking a Pod out of service and scaling it in."),
      podToDelete: names().describe("Pods to delete, which are also the first to go in a scale-in."),
      podToExclude: names().describe("Pods to release from the set, still running."),
      podToInclude: names().describe("Ownerless Pods to take into the set."),
      persistentVolumeClaimRetentionPolicy: z
        .object({ whenScaled: text(), whenDeleted: text() })
        .optional()
        .describe("Retain keeps claims. Anything else deletes them."),
    })
    .optional(),
});

const status = z.object({
  observedGeneration: z.int().optional(),
  collisionCount: count(),
  currentRevision: text().describe("The last revision that was rolled out in full."),
  updatedRevision: text().describe("The revision that the spec describes."),
  replicas: count(),
  scheduledReplicas: count(),
  readyReplicas: count(),
  availableReplicas: count().describe("Pods that are ready and in no operation."),
  operatingReplicas: count().describe("Pods that are being updated or scaled in."),
  terminatingReplicas: count(),
  updatedReplicas: count(),
  updatedReadyReplicas: count(),
  updatedAvailableReplicas: count(),
  conditions: z
    .array(
      z.object({
        type: text(),
        status: text(),
        reason: text(),
        message: text(),
        lastTransitionTime: z.string().meta({ format: "date-time" }).optional(),
      }),
    )
    .optional(),
});

export const CollaSet = defineKind({
  group: "apps.kusionstack.io",
  version: "v1alpha1",
  kind: "CollaSet",
  spec: spec.optional(),
  status,
  crd: {
    description: "A set of Pods with lasting instance IDs, in-place updates and replacement before deletion.",
    shortNames: ["cls"],
    printerColumns: [
      { name: "DESIRED", type: "integer", jsonPath: ".spec.replicas" },
      { name: "CURRENT", type: "integer", jsonPath: ".status.replicas" },
      { name: "AVAILABLE", type: "integer", jsonPath: ".status.availableReplicas" },
      { name: "UPDATED", type: "integer", jsonPath: ".status.updatedReplicas" },
      { name: "UPDATED_READY", type: "integer", jsonPath: ".status.updatedReadyReplicas" },
      { name: "UPDATED_AVAILABLE", type: "integer", jsonPath: ".status.updatedAvailableReplicas" },
      { name: "CURRENT_REVISION", type: "string", jsonPath: ".status.currentRevision" },
      { name: "UPDATED_REVISION", type: "string", jsonPath: ".status.updatedRevision" },
      { name: "AGE", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
  },
});
export type CollaSet = ObjectOf<typeof CollaSet>;
