import { parseDuration } from "../../kube/duration.ts";
import { isSecret, type Kind, keepsStatusInline } from "../../kube/kind.ts";
import { matchesSelector, requirementsOf } from "../../kube/selector.ts";
import { isVirtual } from "../../kube/virtual.ts";
import type { ControllerSpec, Grant } from "../../protocol/manifest.ts";
import { refOf } from "../../protocol/query.ts";
import { TETHER, TETHER_VERBS } from "../client/tether.ts";
import type { Controller, Permission } from "./controller.ts";
import { resolveSettings } from "./settings.ts";

export function controllersFor(all: readonly Controller[], labels: Readonly<Record<string, string>>): Controller[] {
  return all.filter(({ options }) => matchesSelector(options.clusters ?? {}, labels));
}

/** A kind in the form that its watch delivers. */
export function asWatched(kind: Kind): Kind {
  return isSecret(kind) ? { ...kind, metadataOnly: true } : kind;
}

/** A controller as the relay needs to know it, or `undefined` if its settings switch it off. */
export function describeController(
  controller: Controller,
  given: Record<string, unknown>,
  code: string,
): ControllerSpec | undefined {
  const { name, sources, finalizer, options } = controller;
  const { enabled, concurrency, timeoutMs, namespaces, dryRun, problem } = resolveSettings(controller, given);
  if (!enabled) return undefined;
  return {
    name,
    partOf: options.partOf,
    version: `${code}.${fingerprint(JSON.stringify([given, options.clusters]))}`,
    sources: sources.map(({ role, watched, options: source }) => ({
      role,
      resource: refOf(watched),
      metadataOnly: asWatched(watched).metadataOnly === true,
      labels: requirementsOf(source.labels),
      fieldSelector: source.fieldSelector,
      namespaces: role === "for" ? namespaces : source.namespaces,
      optional: source.optional === true,
      index: source.index ?? [],
      changes: source.changes,
      terminating: source.terminating === true,
      inWorker: Boolean(source.filter ?? source.map),
    })),
    concurrency,
    timeoutMs,
    resyncMs: options.resync === undefined ? undefined : parseDuration(options.resync),
    ignoreOwnWrites: options.ignoreOwnWrites === true,
    dryRun,
    finalizers: finalizer ? [finalizer.name, ...(finalizer.formerly ?? [])] : [],
    guards: options.releases && [...options.releases],
    formerManagers: controller.fieldManager.formerly,
    metrics: Object.values(options.metrics ?? {}).map((metric) => ({ ...metric, labels: metric.labels ?? [] })),
    grants: grantsOf(controller),
    problem,
    ...controller.builtIn,
  };
}

/** The permissions that a controller's declarations imply, and those that it adds. */
export function grantsOf({ kind, sources, finalizer, options }: Controller): Grant[] {
  const on = ({ group, plural, namespaced }: Kind, verbs: readonly string[], subresource?: string): Grant => ({
    group,
    resource: subresource ? `${plural}/${subresource}` : plural,
    verbs: [...verbs],
    clusterScoped: !namespaced,
  });
  const stored = sources.filter(({ watched }) => !isVirtual(watched));
  const isStored = !isVirtual(kind);
  const owned = sources.filter(({ role }) => role === "owns");
  const hasStatus = kind.fields ? "status" in kind.fields : !kind.metadataOnly;
  return [
    ...stored.map(({ watched }) => on(watched, ["get", "list", "watch"])),
    ...owned.map(({ watched }) => on(watched, ["create", "update", "patch", "delete"])),
    ...(isStored && hasStatus ? [on(kind, ["update", "patch"], "status")] : []),
    ...(finalizer || options.releases || keepsStatusInline(kind) ? [on(kind, ["patch"])] : []),
    // Setting blockOwnerDeletion needs this where the API server enforces owner reference permissions.
    ...(isStored && (owned.length > 0 || options.rbac?.some(allowsChildren))
      ? [on(kind, ["update"], "finalizers")]
      : []),
    ...(isStored && options.places ? [on(TETHER, TETHER_VERBS)] : []),
    { group: "", resource: "events", verbs: ["create", "patch"], clusterScoped: false },
    ...(options.rbac ?? []).flatMap((rule) =>
      "kind" in rule
        ? [on(rule.kind, rule.verbs, rule.subresource)]
        : rule.apiGroups.flatMap((group) =>
            rule.resources.map((resource) => ({ group, resource, verbs: [...rule.verbs], clusterScoped: false })),
          ),
    ),
  ];
}

/** Whether a permission is enough to create an object with an owner, or to adopt one, which also needs `delete`. */
function allowsChildren(permission: Permission): boolean {
  const onWholeObjects =
    "kind" in permission ? !permission.subresource : permission.resources.some((name) => !name.includes("/"));
  const allows = (verb: string): boolean => permission.verbs.includes(verb) || permission.verbs.includes("*");
  return onWholeObjects && (allows("create") || (allows("delete") && (allows("patch") || allows("update"))));
}

/** A version of the code that Worker and Durable Objects agree on. Where the platform names its deploy, that counts too. */
export function codeVersion(controllers: readonly Controller[], deployId: string): string {
  const parts = controllers.map((controller) => {
    const { reconcile, finalize, gone } = controller.options;
    const functions = controller.sources.flatMap(({ options }) => [options.filter, options.map]);
    return [describeController(controller, {}, ""), [reconcile, finalize, gone, ...functions].map(String)];
  });
  return fingerprint(JSON.stringify([deployId, parts]));
}

/** Two 32-bit FNV-style hashes. It tells versions apart, and keeps no secret. */
function fingerprint(text: string): string {
  let [low, high] = [0x811c9dc5, 0x9e3779b9];
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ text.charCodeAt(i), 0x5bd1e995) ^ (high >>> 15);
  }
  return [low, high].map((part) => (part >>> 0).toString(16).padStart(8, "0")).join("");
}
