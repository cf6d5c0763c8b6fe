export { findCondition, removeCondition, setCondition } from "./kube/conditions.ts";
export { crds } from "./kube/crd.ts";
export { type Duration, parseDuration } from "./kube/duration.ts";
export { ApiError, type ApiReason, isApiError, messageOf, SchemaError } from "./kube/errors.ts";
export { stringifyJson, verbatim } from "./kube/json.ts";
export { defineKind, type Kind, metadataOf, type ObjectOf } from "./kube/kind.ts";
export {
  type Draft,
  deepEqual,
  type KubeObject,
  type MergePatch,
  type ObjectKey,
  type ObjectMeta,
  type OwnerReference,
  timestamp,
} from "./kube/object.ts";
export { controllerOf, ownerReference } from "./kube/owner.ts";
export { parseQuantity } from "./kube/quantity.ts";
export { schemas } from "./kube/schemas.ts";
export { type LabelSelector, matchesSelector, type Selector } from "./kube/selector.ts";
export { ThisCluster } from "./kube/virtual.ts";
export type { Placed } from "./placements/client/types.ts";
export type { PlacementSpec } from "./placements/model/spec.ts";
export type { TransferStatus } from "./protocol/transfers.ts";
export type { ObjectManifest } from "./runtime/apply-set/manifest.ts";
export { type AppliedSet, ApplySetError } from "./runtime/apply-set/types.ts";
export { retryOnConflict } from "./runtime/client/retry.ts";
export type { Client } from "./runtime/client/types.ts";
export type { Context, Env } from "./runtime/declare/context.ts";
export { type Controller, defineController, type Permission } from "./runtime/declare/controller.ts";
export { deletionGuard } from "./runtime/declare/guard.ts";
export {
  awaitChange,
  continueNow,
  type Result,
  RetryError,
  requeue,
  requeueAfter,
  TerminalError,
} from "./runtime/declare/result.ts";
export { type Source, type Watch, type WatchEvent, watch } from "./runtime/declare/source.ts";
export { counter, gauge, histogram, type Metrics } from "./runtime/observe/metrics.ts";
export { type AdmissionContext, defineMutatingWebhook, defineValidatingWebhook } from "./runtime/webhooks/admission.ts";
export { defineConversionWebhook } from "./runtime/webhooks/conversion.ts";
export type { Webhook } from "./runtime/webhooks/webhook.ts";
export { createOperator, type Operator } from "./worker/operator.ts";
