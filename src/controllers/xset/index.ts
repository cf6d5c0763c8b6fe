import type { Controller } from "../../index.ts";
import { collaSetAdapter } from "./collaset/adapter.ts";
import { vetoDecorated } from "./collaset/decorations.ts";
import { CollaSet } from "./collaset/kind.ts";
import type { XSetAdapter } from "./engine/adapter.ts";
import { completeAdapter } from "./engine/complete-adapter.ts";
import { defineXSet } from "./engine/define.ts";
import { ResourceContext } from "./engine/resource-context.ts";
import { defineSetController } from "./engine/set-controller.ts";
import { definePodOperations } from "./operations/controller.ts";
import { addGate } from "./operations/traffic.ts";
import { transitionRules } from "./rules/controller.ts";
import { PodTransitionRule } from "./rules/kind.ts";

export type {
  Bare,
  ContextStorage,
  DecorationAdapter,
  InPlaceEdits,
  InPlaceUpdater,
  SubResourceAdapter,
  TemplateMeaning,
  XSetAdapter,
  XSetSpec,
  XSetStatus,
} from "./engine/adapter.ts";
export { collaSetWebhooks } from "./webhooks.ts";
export { CollaSet, defineXSet, PodTransitionRule, ResourceContext };

const adapter = { ...completeAdapter(collaSetAdapter as unknown as XSetAdapter), prepareForGate: addGate };

/** The controllers for CollaSets, for the operations life cycle of their Pods, and for PodTransitionRules. */
export const collaSet: Controller[] = [
  defineSetController(adapter, vetoDecorated),
  definePodOperations(adapter),
  transitionRules,
];

export const kinds = [CollaSet, ResourceContext, PodTransitionRule];
