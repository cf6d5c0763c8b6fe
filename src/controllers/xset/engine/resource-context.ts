import * as z from "zod";
import { defineKind, type ObjectOf } from "../../../index.ts";
import type { ContextKeys, ContextStorage } from "./adapter.ts";

export const ResourceContext = defineKind({
  group: "apps.kusionstack.io",
  version: "v1alpha1",
  kind: "ResourceContext",
  spec: z
    .object({
      contexts: z
        .array(z.object({ id: z.int(), data: z.record(z.string(), z.string()).optional() }))
        .optional()
        .describe("One entry for each instance ID in use, in order."),
    })
    .optional(),
  crd: { description: "The instance IDs of one set, or of several that share a pool.", shortNames: ["rc"] },
});
export type ResourceContext = ObjectOf<typeof ResourceContext>;

export const DEFAULT_CONTEXT_STORAGE: ContextStorage<ResourceContext> = {
  kind: ResourceContext,
  read: (context) => context.spec?.contexts ?? [],
  write(context, contexts) {
    context.spec = { ...context.spec, contexts };
  },
};

export const DEFAULT_CONTEXT_KEYS: ContextKeys = {
  owner: "Owner",
  revision: "Revision",
  decorations: "TargetDecorationRevisions",
  justCreate: "TargetJustCreate",
  recreateUpdate: "TargetRecreateUpdate",
  scaleIn: "ScaleIn",
  replacementId: "ReplaceNewTargetID",
  originId: "ReplaceOriginTargetID",
};
