import { collaSetAdapter } from "./collaset/adapter.ts";
import { CollaSet } from "./collaset/kind.ts";
import { defineXSet } from "./engine/define.ts";
import { ResourceContext } from "./engine/resource-context.ts";

export type {
  Bare,
  ContextStorage,
  DecorationAdapter,
  InPlaceUpdater,
  SubResourceAdapter,
  XSetAdapter,
  XSetSpec,
  XSetStatus,
} from "./engine/adapter.ts";
export { CollaSet, defineXSet, ResourceContext };

/** The CollaSet controller and its stand-ins. */
export const collaSet = defineXSet(collaSetAdapter);

export const kinds = [CollaSet, ResourceContext];
