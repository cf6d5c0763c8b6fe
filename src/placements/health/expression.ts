// One CEL expression about an object: checked when it is compiled, and metered when it runs.
import type { ASTNode, EvaluationError } from "@marcbachmann/cel-js";
import { remember } from "../../common/remember.ts";
import { messageOf } from "../../kube/errors.ts";
import { isRecord, type KubeObject } from "../../kube/object.ts";
import { childrenOf, nameOf, type Spend, TooCostly } from "./cost.ts";
import { createInterpreter, type Interpreter } from "./interpreter.ts";
import { compilePattern, type Pattern } from "./pattern.ts";

/** `self` is the whole object, for a kind with other fields at its top. Any other name is taken for a slip. */
const VARIABLES = ["apiVersion", "kind", "metadata", "spec", "status", "data", "self"];
const CACHED_CHARACTERS = 65_536;

export type Variables = ReadonlyMap<string, unknown>;

export interface Expression {
  source: string;
  readsStatus: boolean;
  /** Gives the answer, or else why there is none, which quotes no value of the object. Throws `TooCostly`. */
  evaluate(variables: Variables, spend: Spend): boolean | string;
}

const compiled = new Map<string, Expression>();
/** Made for the first rule, since most Workers never see one. */
let interpreter: Interpreter | undefined;

/** Throws a `SyntaxError` that says what is wrong, and where. */
export function compile(source: string): Expression {
  const known = compiled.get(source);
  if (known) return known;
  const expression = build(source);
  remember(compiled, source, expression, CACHED_CHARACTERS, (one) => one.source.length);
  return expression;
}

export function variablesOf(object: KubeObject): Variables {
  const self = asCel(object) as Variables;
  return new Map(self).set("self", self);
}

/** A whole number is an `int`, as it is in Kubernetes. A `Map` can have any key, even `constructor`. */
function asCel(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return BigInt(value as number);
  if (Array.isArray(value)) return value.map(asCel);
  return isRecord(value) ? new Map(Object.entries(value).map(([key, field]) => [key, asCel(field)])) : value;
}

function build(source: string): Expression {
  interpreter ??= createInterpreter(VARIABLES);
  const { parse, run } = interpreter;
  try {
    const program = parse(source);
    const nodes = nodesOf(program.ast);
    // A computed key could double the size of its map's type at each level, while the types are checked.
    if (nodes.some((node) => node.op === "map" && node.args.some(([key]) => key.op !== "value"))) {
      throw new SyntaxError("the keys of a map must be written out");
    }
    const { error, type } = program.check();
    if (error) throw error;
    if (type !== "bool" && type !== "dyn") throw new SyntaxError(`it gives ${type}, and must give true or false`);
    const patterns = new Map(nodes.filter((node) => nameOf(node) === "matches").map((node) => [node, patternOf(node)]));
    return {
      source,
      readsStatus: nodes.some(({ op, args }) => op === "id" && args === "status"),
      evaluate(variables, spend) {
        try {
          const answer = run(program, variables, { patterns, spend });
          return typeof answer === "boolean" ? answer : "it gives neither true nor false";
        } catch (thrown) {
          if (thrown instanceof TooCostly) throw thrown;
          return whyNoAnswer(thrown as Partial<EvaluationError>, source);
        }
      },
    };
  } catch (error) {
    const { code, summary = messageOf(error), range } = error as Partial<EvaluationError>;
    const hint = code === "unknown_variable" ? `; the variables are ${VARIABLES.join(", ")}` : "";
    throw new SyntaxError(`${summary}${range ? `, at character ${range.start + 1}` : ""}${hint}`);
  }
}

function nodesOf(node: ASTNode): ASTNode[] {
  return [node, ...childrenOf(node).flatMap(nodesOf)];
}

function patternOf(call: ASTNode): Pattern {
  const [, pattern] = childrenOf(call);
  if (pattern?.op !== "value" || typeof pattern.args !== "string") {
    throw new SyntaxError("the pattern of matches() must be written out");
  }
  try {
    return compilePattern(pattern.args);
  } catch (error) {
    throw new SyntaxError(`the pattern of matches() is not valid: ${messageOf(error).split(": ").at(-1)}`);
  }
}

/** The library's own messages can quote the object's values, except for those that name types. */
function whyNoAnswer({ code = "an error", summary, node }: Partial<EvaluationError>, source: string): string {
  const part = node ? source.slice(node.start, node.end) : "a part of it";
  if (["no_such_key", "unknown_variable", "index_out_of_bounds"].includes(code)) return `${part} is not there yet`;
  return `${part} cannot be evaluated: ${code.endsWith("_overload") ? summary : code.replaceAll("_", " ")}`;
}
