/** The variables of a placement with `substitute`: which ones a part of it has, and how they are filled in. */
// As `z.core.toDotPath`, this would put all of zod's locales in every bundle.
import { toDotPath } from "zod/v4/core";
import { nestsDeeperThan, stringifyJson } from "../../kube/json.ts";
import { isRecord, own } from "../../kube/object.ts";
import type { ClusterValue, ClusterValues } from "../../protocol/cluster-values.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isPathSegment } from "../../protocol/query.ts";
import { describeRef, groupKindOf, type ObjectManifest, refTo } from "../../runtime/apply-set/manifest.ts";
import { RenderError, RenderLimitError } from "./render-error.ts";
import type { LabelledCluster } from "./spec.ts";

export interface ValuedCluster extends LabelledCluster {
  /** Those that the content uses, at least. Without this, as in a preview, their variables stay as they are written. */
  values?: Readonly<ClusterValues> | undefined;
}

/**
 * A second dollar sign in front keeps the text as it is. Anything that is not about `cluster` is left alone. The bound
 * is above the longest key, and keeps a text of many unclosed variables from taking quadratic time.
 */
const VARIABLE = /\$(\$?)\{cluster\.([^}]{0,400})\}/g;
const ONE_VARIABLE = /^\$\{cluster\.([^}]{0,400})\}$/;
export const LABELS = "labels.";
export const VALUES = "values.";

interface Variables {
  /** Such as `id` and `labels.region`. */
  names: ReadonlySet<string>;
  /** It has a variable, or an escaped one. */
  needsFilling: boolean;
}

/** A revision is never edited, and is rendered for many clusters. So each of its parts is searched once. */
const searched = new WeakMap<object, Variables>();
/** The largest maps and lists without a variable, within the parts that have one. Filling in passes over them. */
const withoutVariables = new WeakSet<object>();

export function variablesIn(part: object): Variables {
  const known = searched.get(part);
  if (known) return known;
  const found = { names: new Set<string>(), needsFilling: false };
  function search(value: unknown): boolean {
    if (typeof value === "object" && value !== null) {
      const items = Object.values(value);
      const plain = items.filter((item) => !search(item));
      if (plain.length === items.length) return false;
      for (const item of plain) if (typeof item === "object" && item !== null) withoutVariables.add(item);
      return true;
    }
    if (typeof value !== "string" || !value.includes("${cluster.")) return false;
    for (const [, escaped, name = ""] of value.matchAll(VARIABLE)) if (!escaped) found.names.add(name);
    return true;
  }
  found.needsFilling = search(part);
  searched.set(part, found);
  return found;
}

/** What is wrong with the variables of an object or a patch, whatever the cluster. */
export function variableProblem(part: object, where: string): string | undefined {
  const isKnown = (name: string): boolean => name === "id" || name.startsWith(LABELS) || /^values\../.test(name);
  if ([...variablesIn(part).names].every(isKnown)) return undefined;
  return `${where} uses a variable that is neither cluster.id, cluster.labels.KEY nor cluster.values.KEY`;
}

export function lookUp(name: string, { id, labels, values }: ValuedCluster): ClusterValue | undefined {
  if (name === "id") return id;
  if (name.startsWith(LABELS)) return own(labels, name.slice(LABELS.length));
  return values ? own(values, name.slice(VALUES.length)) : `\${cluster.${name}}`;
}

export function hasVariableName({ metadata: { name, namespace } }: ObjectManifest): boolean {
  return variablesIn([name, namespace]).names.size > 0;
}

/** Paths are written with a space before each key, since keys hold dots and slashes. */
const TEXT_MAP = / (metadata (labels|annotations)|matchLabels|nodeSelector)$/;
const TEXT_FIELD =
  /^ metadata (name|namespace)$| (containers|initContainers) \d+ (env \d+ value|(args|command) \d+|image)$/;
const TEXT_MAP_OF_KIND: Record<string, RegExp> = {
  ConfigMap: /^ (data|binaryData)$/,
  Secret: /^ (data|stringData)$/,
  Service: /^ spec selector$/,
};

/**
 * Fills in the variables. The result shares every part that has none. `grown` is at least the number of characters that
 * its JSON has gained, and the work stops early once the object is far beyond `room`.
 */
export function withVariables(
  object: ObjectManifest,
  cluster: ValuedCluster,
  room: number,
): { filled: ObjectManifest; grown: number } {
  const where = describeRef(refTo(object));
  const textMapOfKind = own(TEXT_MAP_OF_KIND, groupKindOf(object));
  const path: (string | number)[] = [];
  let grown = 0;

  /** Whether Kubernetes takes only text at the current path, or only a map of texts. */
  function shapeHere(): "text" | "map" | undefined {
    const isTextMap = (at: string): boolean => TEXT_MAP.test(at) || textMapOfKind?.test(at) === true;
    const here = ` ${path.join(" ")}`;
    if (TEXT_FIELD.test(here) || isTextMap(` ${path.slice(0, -1).join(" ")}`)) return "text";
    return isTextMap(here) ? "map" : undefined;
  }
  function described(name: string): string {
    return name.startsWith(LABELS)
      ? `the label ${name.slice(LABELS.length)}`
      : `the value ${name.slice(VALUES.length)}`;
  }
  function valueFor(name: string): ClusterValue {
    const value = lookUp(name, cluster);
    if (value === undefined) throw new RenderError(`${where} needs ${described(name)}, which ${cluster.id} lacks`);
    // A number that becomes text gains two quotes, and a map has fewer numbers than half its characters.
    const text = stringifyJson(value);
    grown += typeof value === "object" ? 2 * text.length : text.length;
    if (grown > 2 * room) throw new RenderLimitError(tooLarge(object, room));
    if (typeof value !== "object" || !nestsDeeperThan(text, LIMITS.jsonDepth - path.length)) return value;
    throw new RenderLimitError(`${described(name)} would nest ${where} deeper than ${LIMITS.jsonDepth} levels`);
  }
  function asText(name: string, value: unknown): string {
    if (typeof value !== "object") return String(value);
    const found = value === null ? "null" : Array.isArray(value) ? "a list" : "a map";
    throw new RenderError(
      `${where} needs text at ${toDotPath(path)}, and ${described(name)} of ${cluster.id} has ${found} for it`,
    );
  }
  function fillText(text: string): unknown {
    const [, name] = ONE_VARIABLE.exec(text) ?? [];
    if (name === undefined) {
      return text.replace(VARIABLE, (whole, escaped, one) => (escaped ? whole.slice(1) : asText(one, valueFor(one))));
    }
    const [value, shape] = [valueFor(name), shapeHere()];
    if (shape === "text") return asText(name, value);
    if (shape !== "map" || !cluster.values || !name.startsWith(VALUES)) return value;
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, one]) => [key, asText(name, one)]));
    throw new RenderError(
      `${where} needs a map at ${toDotPath(path)}, and ${described(name)} of ${cluster.id} is none`,
    );
  }
  function fillAt(key: string | number, value: unknown): unknown {
    path.push(key);
    const result = fill(value);
    path.pop();
    return result;
  }
  function fill(value: unknown): unknown {
    if (typeof value === "string") return value.includes("${cluster.") ? fillText(value) : value;
    if (typeof value !== "object" || value === null || withoutVariables.has(value)) return value;
    let copy: object | undefined;
    for (const [key, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      const result = fillAt(key, part);
      if (result === part) continue;
      copy ??= Array.isArray(value) ? [...value] : { ...value };
      Reflect.set(copy, key, result);
    }
    return copy ?? value;
  }

  const filled = fill(object) as ObjectManifest;
  // A controller's limit on kinds is checked on the objects as they were given.
  if (filled.apiVersion !== object.apiVersion) throw new RenderError(`${where} may not have a variable in apiVersion`);
  for (const field of ["name", "namespace"] as const) {
    const name = filled.metadata[field];
    // An empty label stands for the default namespace. An empty value is more likely an unset shell variable.
    const isDefault = name === "" && field === "namespace" && !object.metadata.namespace?.includes(`.${VALUES}`);
    if (name !== object.metadata[field] && !isDefault && !isPathSegment(name ?? ""))
      throw new RenderError(`the variables of ${cluster.id} give ${where} no valid ${field}`);
  }
  return { filled, grown };
}

export function tooLarge(object: ObjectManifest, limit: number): string {
  return `with patches and variables, ${describeRef(refTo(object))} passes the ${limit} characters that an object may have`;
}
