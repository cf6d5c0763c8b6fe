// Edits a Pod that has yet to be created, as its decorations' templates say.
import { messageOf, type ObjectMeta } from "../../../index.ts";
import { applyMergePatch, parseJson } from "../../../internal.ts";
import type { Container, Pod, PodSpec } from "../../../kinds.ts";
import type { Bare } from "../engine/adapter.ts";
import { canonicalJson } from "../engine/hash.ts";
import { setLabels } from "../engine/labels.ts";
import { APPLIED, formatApplied, labelFor } from "./applied.ts";
import type { PodDecoration, Template } from "./kind.ts";
import { type Version, withDefaults } from "./version.ts";

/** One revision of one PodDecoration. */
export interface Layer {
  decoration: PodDecoration;
  revision: string;
  version: Version;
}

type Item<Field extends keyof Template> = NonNullable<Template[Field]> extends (infer T)[] ? T : never;

/** The heaviest layer is applied last, and so has the last word. */
export function decorate(pod: Bare<Pod>, layers: readonly Layer[]): void {
  if (layers.length === 0) return;
  const nameOf = ({ decoration }: Layer) => decoration.metadata.name;
  const weightOf = ({ version }: Layer) => version.spec.weight ?? 0;
  const ordered = layers.toSorted((a, b) => weightOf(a) - weightOf(b) || (nameOf(a) < nameOf(b) ? -1 : 1));
  for (const layer of ordered) {
    try {
      // A copy, since a later layer may edit what this one adds, and every Pod of a pass is built from the same layers.
      applyTemplate(pod, withDefaults(structuredClone(layer.version.spec.template)));
    } catch (cause) {
      throw new Error(`cannot apply PodDecoration ${nameOf(layer)}`, { cause });
    }
  }

  const { metadata } = pod;
  const applied = new Map(ordered.map((layer) => [nameOf(layer), layer.revision]));
  metadata.annotations = { ...metadata.annotations, [APPLIED]: formatApplied(applied) };
  for (const { decoration, revision } of ordered) {
    const { name, uid } = decoration.metadata;
    setLabels(pod, { [labelFor(name)]: revision });
    const { apiVersion, kind } = decoration;
    metadata.ownerReferences = [...(metadata.ownerReferences ?? []), { apiVersion, kind, name, uid }];
  }
}

function applyTemplate(pod: Bare<Pod>, template: Template): void {
  pod.spec ??= { containers: [] };
  const { metadata, spec } = pod;
  for (const patch of template.metadata ?? []) patchMetadata(metadata, patch);
  for (const container of template.initContainers ?? []) {
    const others = spec.initContainers ?? [];
    if (!others.some(({ name }) => name === container.name)) spec.initContainers = [...others, container];
  }
  for (const patch of template.primaryContainers ?? []) {
    for (const container of targetsOf(patch, spec.containers)) patchContainer(container, patch);
  }
  addSidecars(spec, template.containers ?? []);
  spec.volumes = overwrite(spec.volumes, template.volumes, "name");
  spec.tolerations = overwrite(spec.tolerations, template.tolerations, "key");
  patchAffinity(spec, template.affinity ?? {});
  if (template.runtimeClassName) spec.runtimeClassName = template.runtimeClassName;
}

function patchMetadata(metadata: Partial<ObjectMeta>, { patchPolicy, labels, annotations }: Item<"metadata">): void {
  const merge = (own = {}, added = {}) => (patchPolicy === "Retain" ? { ...added, ...own } : { ...own, ...added });
  if (patchPolicy !== "MergePatchJson") {
    metadata.labels = merge(metadata.labels, labels);
    metadata.annotations = merge(metadata.annotations, annotations);
    return;
  }
  const own = new Map(Object.entries(metadata.annotations ?? {}));
  for (const [key, patch] of Object.entries(annotations ?? {})) {
    const text = own.get(key);
    try {
      own.set(key, text ? canonicalJson(applyMergePatch(parseJson(text), parseJson(patch))) : patch);
    } catch (error) {
      throw new Error(`the Pod's annotation ${key} is not JSON: ${messageOf(error)}`);
    }
  }
  metadata.annotations = Object.fromEntries(own);
}

function targetsOf({ targetPolicy, name }: Item<"primaryContainers">, containers: Container[]): Container[] {
  if (targetPolicy === "First") return containers.slice(0, 1);
  if (targetPolicy === "Last") return containers.slice(-1);
  return containers.filter((container) => targetPolicy === "All" || container.name === name);
}

function patchContainer(container: Container, { image, env, volumeMounts }: Item<"primaryContainers">): void {
  if (image) container.image = image;
  container.env = overwrite(container.env, env, "name");
  container.volumeMounts = overwrite(container.volumeMounts, volumeMounts, "name");
}

/** A sidecar with the name of one of the Pod's containers takes that container's place. */
function addSidecars(spec: PodSpec, sidecars: Item<"containers">[]): void {
  const before: Container[] = [];
  const after: Container[] = [];
  for (const { injectPolicy, ...container } of sidecars) {
    const at = spec.containers.findIndex(({ name }) => name === container.name);
    if (at >= 0) spec.containers[at] = container;
    else (injectPolicy === "AfterPrimaryContainer" ? after : before).push(container);
  }
  spec.containers = [...before, ...spec.containers, ...after];
}

function patchAffinity(spec: PodSpec, { overrideAffinity, nodeSelectorTerms }: NonNullable<Template["affinity"]>) {
  if (overrideAffinity) spec.affinity = overrideAffinity;
  if (!nodeSelectorTerms?.length) return;
  spec.affinity ??= {};
  spec.affinity.nodeAffinity ??= {};
  const own = spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution = {
    nodeSelectorTerms: [...own, ...nodeSelectorTerms],
  };
}

/**
 * Each added item takes the place of one of the Pod's own with the same key, or goes last. None displaces another added
 * one, since two tolerations can share a key, and two mounts a volume.
 */
function overwrite<T>(own: T[] | undefined, added: T[] | undefined, key: keyof T): T[] | undefined {
  if (!added?.length) return own;
  const result = [...(own ?? [])];
  for (const item of added) {
    const at = result.findLastIndex((other) => !added.includes(other) && other[key] === item[key]);
    result[at < 0 ? result.length : at] = item;
  }
  return result;
}
