// A placement's `health`. A rule has the fields, the variables and the order of evaluation of Flux's `healthCheckExprs`.
import * as z from "zod";
import { messageOf } from "../../kube/errors.ts";
import { lacksStatus } from "../../kube/health.ts";
import { conditionsOf, failed, HEALTHY, type HealthVerdict, outdated, progressing } from "../../kube/health-verdict.ts";
import type { KubeObject } from "../../kube/object.ts";
import { groupKindOf } from "../../runtime/apply-set/manifest.ts";
import { type Spend, TooCostly } from "./cost.ts";
import { compile, variablesOf } from "./expression.ts";

/** Says in CEL when the objects of one kind are healthy, and when they have failed. */
export interface HealthRule {
  /** Only the group counts: the rule is about every version of the kind. */
  apiVersion: string;
  kind: string;
  /** True when an object is healthy. It is asked last, and an object for which nothing is true is progressing. */
  current: string;
  /** True when an object is progressing. It is asked first. */
  inProgress?: string | undefined;
  /** True when an object has failed. */
  failed?: string | undefined;
}

const LIMITS = {
  expressionCharacters: 4096,
  characters: 32_768,
  stepsPerObject: 50_000,
  /** For all the objects that one reconcile judges. */
  stepsPerRun: 500_000,
};
const ORDER = ["inProgress", "failed", "current"] as const;
const CONDITIONS_SHOWN = 3;
const CONDITION_LENGTH = 200;

const Source = z
  .string('expected a CEL expression as text; put "true" or "false" in quotes')
  .max(LIMITS.expressionCharacters, `an expression may have ${LIMITS.expressionCharacters} characters`);

const Rule = z.strictObject({
  apiVersion: z
    .string()
    .regex(/^([a-z0-9][a-z0-9.-]*\/)?v[a-z0-9]+$/, "expected an API version such as example.com/v1"),
  kind: z.string().regex(/^[A-Z][A-Za-z0-9]*$/, "expected a kind such as Prometheus"),
  current: Source,
  inProgress: Source.optional(),
  failed: Source.optional(),
});

export const HealthRules: z.ZodType<HealthRule[]> = z.array(Rule).superRefine((rules, context) => {
  const refuse = (path: PropertyKey[], message: string): void => context.addIssue({ code: "custom", path, message });
  const characters = rules.flatMap((rule) => ORDER.map((field) => rule[field] ?? "")).join("").length;
  if (characters > LIMITS.characters) {
    return refuse([], `the expressions have ${characters} characters, and may have ${LIMITS.characters} in all`);
  }
  const kinds = new Set<string>();
  for (const [index, rule] of rules.entries()) {
    const kind = groupKindOf(rule);
    if (kind === "Secret") refuse([index, "kind"], "a rule cannot be about Secrets, whose data is never read back");
    if (kinds.has(kind)) refuse([index, "kind"], `there is a rule for ${kind} already, which holds for every version`);
    kinds.add(kind);
    for (const field of ORDER) {
      const source = rule[field];
      try {
        if (source !== undefined && source.length <= LIMITS.expressionCharacters) compile(source);
      } catch (error) {
        refuse([index, field], messageOf(error));
      }
    }
  }
});

/** A judge for one reconcile. It gives `undefined` for an object that no rule is about. */
export function judgeBy(rules: readonly HealthRule[] = []): (object: KubeObject) => HealthVerdict | undefined {
  const byKind = new Map(rules.map((rule) => [groupKindOf(rule), rule]));
  const forRun = budget(LIMITS.stepsPerRun, "for all the placement's objects");
  return (object) => {
    const rule = byKind.get(groupKindOf(object));
    if (!rule) return undefined;
    return outdated(object) ?? judge(rule, object, budget(LIMITS.stepsPerObject, "for one object", forRun));
  };
}

/** What is refused is not taken from `outer`, so one object can use up no more than its own share of that. */
function budget(limit: number, scope: string, outer?: Spend): Spend {
  let left = limit;
  let refusal: TooCostly | undefined;
  return (steps) => {
    left -= steps;
    if (left < 0) refusal ??= new TooCostly(`takes more than ${limit} steps ${scope}; simplify it`);
    if (refusal) throw refusal;
    outer?.(steps);
  };
}

function judge(rule: HealthRule, object: KubeObject, spend: Spend): HealthVerdict {
  const variables = variablesOf(object);
  const because = (field: string, finding: string): string =>
    [`the health rule's \`${field}\` ${finding}`, ...conditionsToShow(object)].join("; ");
  for (const field of ORDER) {
    const source = rule[field];
    if (source === undefined) continue;
    try {
      const { evaluate, readsStatus } = compile(source);
      const answer = evaluate(variables, spend);
      if (answer === false) continue;
      // The field may be yet to come, or to get its proper type.
      if (answer !== true) return progressing(because(field, `has no answer, since ${answer}`));
      if (field === "current") return HEALTHY;
      if (field === "inProgress") return progressing(because(field, "is true"));
      // `all` is true of conditions that nobody has written.
      if (readsStatus && lacksStatus(object)) return progressing("its controller has not written its status yet");
      return failed(because(field, "is true"));
    } catch (error) {
      if (error instanceof TooCostly) return failed(`the health rule's \`${field}\` ${error.message}`);
      if (error instanceof SyntaxError) return failed(`the health rule's \`${field}\` is not valid: ${error.message}`);
      throw error;
    }
  }
  return progressing(because("current", "is false"));
}

/** Nothing says which conditions are the bad ones, but they are seldom `True`, and they tend to have a message. */
function conditionsToShow(object: KubeObject): string[] {
  return conditionsOf(object)
    .filter(({ status, message }) => status !== "True" || message)
    .sort(
      (a, b) => Number(a.status === "True") - Number(b.status === "True") || Number(!a.message) - Number(!b.message),
    )
    .slice(0, CONDITIONS_SHOWN)
    .map(({ type, status, reason, message }) =>
      [`${type} is ${status}`, reason, message].filter(Boolean).join(": ").slice(0, CONDITION_LENGTH).toWellFormed(),
    );
}
