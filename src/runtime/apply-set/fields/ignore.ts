import * as z from "zod";
import { type ObjectManifest, type ObjectRef, refTo } from "../manifest.ts";
import type { Path } from "./spots.ts";

/** Fields that are sent when an object is created, and then left alone. */
export interface IgnoreRule {
  target: { kind: string; namespace?: string | undefined; name?: string | undefined };
  /** JSON pointers. A number is a position in the manifest's list, and `*` stands for every item or key. */
  paths: readonly string[];
}

const LIMITS = { rules: 100, paths: 50, length: 500 };

function pathOf(pointer: string): Path {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

function faultOf(pointer: string): string | undefined {
  if (!/^(\/([^/~]|~[01])+)+$/.test(pointer)) {
    return "expected a JSON pointer such as /spec/replicas; inside a key, write / as ~1 and ~ as ~0";
  }
  const [first = "", second = "", key = "*"] = pathOf(pointer);
  if (["*", "apiVersion", "kind"].includes(first)) return "it covers what identifies the object; name a field of it";
  if (first !== "metadata") return undefined;
  if (!["labels", "annotations"].includes(second) || key === "*") {
    return "of the metadata, name one label or annotation, such as /metadata/annotations/example.com~1owner";
  }
  return /^(outrigger\.dev\/|applyset\.kubernetes\.io\/|helm\.sh\/(hook|resource-policy))/.test(key)
    ? `${key} decides how the object is applied or deleted, so it cannot be ignored`
    : undefined;
}

const Pointer = z
  .string()
  .max(LIMITS.length, { error: `a path may have ${LIMITS.length} characters`, abort: true })
  .superRefine((pointer, context) => {
    const message = faultOf(pointer);
    if (message) context.addIssue({ code: "custom", message });
  });
const Name = z.string().regex(/^(?!.*\$\{)./, "expected a name without variables; leave it out to match any");

export const IgnoreRules: z.ZodType<IgnoreRule[]> = z
  .array(
    z.strictObject({
      target: z.strictObject({ kind: z.string(), namespace: Name.optional(), name: Name.optional() }),
      paths: z
        .array(Pointer)
        .min(1, "name at least one path")
        .max(LIMITS.paths, `a rule may have ${LIMITS.paths} paths`),
    }),
  )
  .max(LIMITS.rules, `there may be ${LIMITS.rules} rules`);

function isAimedAt({ target }: IgnoreRule, { kind, namespace, name }: ObjectRef): boolean {
  // A placement's variable may come to any name.
  const fits = (asked: string | undefined, given: string | undefined): boolean =>
    asked === undefined || asked === given || given?.includes("${cluster.") === true;
  return target.kind === kind && fits(target.name, name) && fits(target.namespace, namespace);
}

/** Throws a `TypeError` for a bad path, since the rules of a controller's own set have passed no schema. */
export function ignoredPaths(rules: readonly IgnoreRule[], ref: ObjectRef): Path[] {
  return rules
    .flatMap((rule) => (isAimedAt(rule, ref) ? rule.paths : []))
    .map((pointer) => {
      const fault = faultOf(pointer);
      if (fault) throw new TypeError(`cannot ignore ${JSON.stringify(pointer)}: ${fault}`);
      return pathOf(pointer);
    });
}

/** A mistake for each rule whose target matches no object. Its path leads from the top of a placement. */
export function ignoreMistakes(content: {
  ignore?: readonly IgnoreRule[] | undefined;
  objects: readonly ObjectManifest[];
  namespace?: string | undefined;
}): { path: PropertyKey[]; message: string }[] {
  const refs = content.objects.map((object) => refTo(object, content.namespace));
  return (content.ignore ?? []).flatMap((rule, index) =>
    refs.some((ref) => isAimedAt(rule, ref))
      ? []
      : { path: ["spec", "ignore", index, "target"], message: "it matches no object" },
  );
}
