import * as z from "zod";
// As `z.core.toDotPath`, this would put all of zod's locales in every bundle.
import { toDotPath } from "zod/v4/core";
import { nestsDeeperThan, stringifyJson } from "../../kube/json.ts";
import { isRecord } from "../../kube/object.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { ignoreMistakes } from "../../runtime/apply-set/fields/ignore.ts";
import { isHook } from "../../runtime/apply-set/hooks/annotations.ts";
import {
  describeRef,
  type ObjectManifest,
  refTo,
  setMistakes,
  withoutServerFields,
} from "../../runtime/apply-set/manifest.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";
import { type Content, expand, isTarget, RenderError, RenderLimitError } from "./render.ts";
import { PlacementName, type Settings, Spec } from "./spec.ts";
import { variableProblem } from "./variables.ts";

/** A placement that has passed every check that needs no cluster. */
export interface CheckedPlacement {
  name: string;
  settings: Settings;
  content: Content;
}

export interface Mistake {
  /** The way to it from the top of the placement, such as `["spec", "objects", 2, "kind"]`. */
  path: readonly PropertyKey[];
  message: string;
}

const MISTAKES_SHOWN = 10;

export class InvalidPlacement extends TypeError {
  override readonly name = "InvalidPlacement";
  readonly mistakes: readonly Mistake[];

  constructor(mistakes: readonly Mistake[]) {
    const shown = mistakes.slice(0, MISTAKES_SHOWN);
    super(shown.map(describeMistake).join("; "));
    this.mistakes = shown;
  }
}

export function describeMistake({ path, message }: Mistake): string {
  return path.length > 0 ? `${toDotPath(path)}: ${message}` : message;
}

/** In a file, a bare number is more likely to be meant as seconds than as the milliseconds that it is in code. */
const WithUnit = z.string('expected a duration with its unit, such as "90s" or "5m"').optional();

const Envelope = z.strictObject({
  apiVersion: z.literal("outrigger.dev/v1"),
  kind: z.literal("Placement"),
  // Tools such as kustomize add labels and annotations to everything. They mean nothing here.
  metadata: z.strictObject({
    name: PlacementName,
    labels: z.unknown().optional(),
    annotations: z.unknown().optional(),
  }),
  spec: z.looseObject({ rollout: z.looseObject({ soak: WithUnit, deadline: WithUnit }).optional() }),
});

/** Checks a `Placement` document. Throws `InvalidPlacement`. */
export function checkDocument(document: unknown): CheckedPlacement {
  const { metadata, spec } = parsed(Envelope, document, []);
  return checkPlacement(metadata.name, spec);
}

/** Checks a placement's name and spec. Throws `InvalidPlacement`. */
export function checkPlacement(name: unknown, spec: unknown, statusKinds: readonly string[] = []): CheckedPlacement {
  const { clusters, rollout: strategy, removal, ...rest } = parsed(Spec, spec, ["spec"]);
  // The objects are taken as they were given, since a schema's copy of them need not be exact.
  const objects = (spec as { objects: ObjectManifest[] }).objects.map(withoutServerFields);
  // A patch can make a hook of an object.
  const hooks = objects.some(isHook) || /helm\.sh(\/|~1)hook"/.test(stringifyJson(rest.patches)) || undefined;
  const content = { ...rest, objects, hooks, statusKinds: statusKinds.toSorted() };
  const oversized = sizeMistakes(content);
  const mistakes =
    oversized.length > 0
      ? oversized
      : [...objectMistakes(content), ...patchMistakes(content), ...ignoreMistakes(content)];
  if (mistakes.length > 0) throw new InvalidPlacement(mistakes);
  return {
    name: parsed(PlacementName, name, ["metadata", "name"]),
    settings: { clusters, strategy, removal },
    content,
  };
}

function parsed<T>(schema: z.ZodType<T>, value: unknown, prefix: string[]): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new InvalidPlacement(
    result.error.issues.flatMap((issue): Mistake[] => {
      const path = [...prefix, ...issue.path];
      if (issue.code !== "unrecognized_keys") return [{ path, message: issue.message }];
      return issue.keys.map((key) => ({ path: [...path, key], message: "there is no such field" }));
    }),
  );
}

function sizeMistakes({ objects, patches }: Content): Mistake[] {
  const mistakes: Mistake[] = [];
  let size = stringifyJson(patches).length;
  for (const [index, object] of objects.entries()) {
    const text = stringifyJson(object);
    const path = ["spec", "objects", index];
    size += text.length;
    if (text.length > PLACEMENT_LIMITS.objectSize) {
      const message = `it has ${text.length} characters as JSON, and an object may have ${PLACEMENT_LIMITS.objectSize}`;
      mistakes.push({ path, message });
    }
    if (nestsDeeperThan(text, LIMITS.jsonDepth)) {
      mistakes.push({ path, message: `it nests deeper than ${LIMITS.jsonDepth} levels` });
    }
  }
  if (size > PLACEMENT_LIMITS.size) {
    const message = `it has ${size} characters as JSON, and a placement may have ${PLACEMENT_LIMITS.size}; split it`;
    mistakes.push({ path: ["spec"], message });
  }
  return mistakes;
}

function objectMistakes({ objects, namespace, substitute }: Content): Mistake[] {
  const mistakes = setMistakes(objects, namespace);
  for (const [index, object] of substitute ? objects.entries() : []) {
    const message = variableProblem(object, describeRef(refTo(object)));
    if (message) mistakes.push({ index, message });
  }
  return mistakes.map(({ index, message }) => ({
    path: index === undefined ? ["spec", "objects"] : ["spec", "objects", index],
    message,
  }));
}

function patchMistakes(content: Content): Mistake[] {
  const { objects, patches, namespace } = content;
  const targetsOf = (chosen: Content["patches"]): ObjectManifest[] =>
    objects.filter((object) => chosen.some((patch) => isTarget(patch, object, namespace)));
  const problemWith = (targets: ObjectManifest[], chosen: Content["patches"]): RenderError | undefined =>
    renderProblem(() => expand({ ...content, objects: targets, patches: chosen }));

  const working = new Map<ObjectManifest, number>();
  /** How many of the patches work on an object one after another. Trying each patch's forerunners would be quadratic. */
  function workingOn(object: ObjectManifest): number {
    const count =
      working.get(object) ?? longestThat((length) => !problemWith([object], patches.slice(0, length)), patches.length);
    working.set(object, count);
    return count;
  }

  const mistakes: Mistake[] = [];
  for (const [index, patch] of patches.entries()) {
    if (mistakes.length >= MISTAKES_SHOWN) break;
    const targets = targetsOf([patch]);
    if (targets.length === 0)
      mistakes.push({ path: ["spec", "patches", index, "target"], message: "it matches no object" });
    const misspelt = content.substitute && variableProblem(patch.patch, "it");
    if (misspelt) mistakes.push({ path: ["spec", "patches", index, "patch"], message: misspelt });
    // A patch may build on earlier ones, so it is wrong only if it also fails after those.
    const problem = problemWith(targets, [patch]);
    const failsAfterOthers = (): boolean =>
      problem instanceof RenderLimitError
        ? problemWith(targets, patches.slice(0, index + 1)) !== undefined
        : targets.some((object) => workingOn(object) <= index);
    if (problem && failsAfterOthers())
      mistakes.push({ path: ["spec", "patches", index, "patch"], message: problem.message });
  }
  if (mistakes.length > 0) return mistakes;

  // Patches with one selector always go together. Any other combination is measured in the cluster that gets it.
  for (const together of Map.groupBy(patches, ({ clusters }) => JSON.stringify(clusters)).values()) {
    const problem = together.length > 1 && problemWith(targetsOf(together), together);
    if (problem instanceof RenderLimitError) return [{ path: ["spec", "patches"], message: problem.message }];
  }
  return [];
}

/** The greatest length up to `most` that works, where any shorter one works too. */
function longestThat(works: (length: number) => boolean, most: number): number {
  if (works(most)) return most;
  let [good, bad] = [0, most];
  while (bad - good > 1) {
    const middle = (good + bad) >> 1;
    if (works(middle)) good = middle;
    else bad = middle;
  }
  return good;
}

function renderProblem(attempt: () => unknown): RenderError | undefined {
  try {
    attempt();
    return undefined;
  } catch (error) {
    if (error instanceof RenderError) return error;
    throw error;
  }
}

/** JSON text that is the same for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  function sorted(part: unknown): unknown {
    if (Array.isArray(part)) return part.map(sorted);
    // An instance of a class, such as a Date, knows how it is to be written.
    if (!isRecord(part) || typeof part.toJSON === "function") return part;
    const entries = Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1));
    return Object.fromEntries(entries.map(([key, field]) => [key, sorted(field)]));
  }
  return stringifyJson(sorted(value));
}
