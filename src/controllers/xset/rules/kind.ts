import * as z from "zod";
import { defineKind, type ObjectOf, schemas } from "../../../index.ts";

// As loose as upstream's CRD, so that a rule that makes no sense reaches the controller, and blocks with a reason.
const text = () => z.string().optional();
const unsupported = () => schemas.embedded().optional().describe("Not supported. It blocks every operation.");

const rule = z.object({
  name: text().describe("Names the rule in messages, and in a Pod's list of rules to skip."),
  disabled: z.boolean().optional(),
  stage: text().describe("PreCheck (the default), before a Pod leaves service, or PostCheck, before it returns."),
  filter: z
    .object({ labelSelector: schemas.labelSelector().optional() })
    .optional()
    .describe("Only these of the selected Pods have to pass the rule."),
  availablePolicy: z
    .object({
      maxUnavailableValue: schemas.intOrString().optional().describe("A number, or a percentage that is rounded up."),
      minAvailableValue: schemas.intOrString().optional().describe("A number, or a percentage that is rounded down."),
      maxUnavailablePolicy: unsupported(),
      minAvailablePolicy: unsupported(),
    })
    .optional()
    .describe("Limits how many of the selected Pods are out of service."),
  labelCheck: z
    .object({ requires: schemas.labelSelector().optional() })
    .optional()
    .describe("Holds a Pod until it has these labels."),
  webhook: unsupported(),
  conditions: z.array(z.string()).optional().describe("Not supported. They block every operation."),
});

const status = z.object({
  observedGeneration: z.int().optional(),
  targets: z.array(z.string()).optional().describe("The selected Pods."),
  details: z
    .array(
      z.object({
        name: text(),
        stage: text(),
        passed: z.boolean(),
        rejectInfo: z.array(z.object({ ruleName: text(), reason: text() })).optional(),
      }),
    )
    .optional()
    .describe("The Pods that are at a check, and what holds each back."),
});

export const PodTransitionRule = defineKind({
  group: "apps.kusionstack.io",
  version: "v1alpha1",
  kind: "PodTransitionRule",
  spec: z.object({ selector: schemas.labelSelector().optional(), rules: z.array(rule).optional() }).optional(),
  status,
  crd: { description: "Rules that Pods must pass before and after an operation disrupts them.", shortNames: ["ptr"] },
});
export type PodTransitionRule = ObjectOf<typeof PodTransitionRule>;

/** One entry of a PodTransitionRule's `spec.rules`. */
export type Check = z.output<typeof rule>;
