// Puts a meter into the CEL library, which has none. This is the one place that relies on how the library evaluates,
// and the reason why package.json names its exact version.
import { type ASTNode, Environment, type ParseResult } from "@marcbachmann/cel-js";
import { operandsOf, payFor, type Spend } from "./cost.ts";
import type { Pattern } from "./pattern.ts";

/** Bounds how deep the library recurses. */
const MAX_NODES = 1000;
/** Making an error is slow, and CEL carries on after one. */
const ERROR_STEPS = 10;
const PLACES_PER_STEP = 4;

interface Meter {
  spend: Spend;
  /** For each call of `matches`. */
  patterns: ReadonlyMap<ASTNode, Pattern>;
}

export interface Interpreter {
  parse(source: string): ParseResult;
  run(program: ParseResult, variables: object, meter: Meter): unknown;
}

/** What the library hands to a macro. Each node is evaluated through `run`. */
interface Evaluator {
  run(node: ASTNode, scope: unknown): unknown;
}

export function createInterpreter(variableNames: readonly string[]): Interpreter {
  const environment = new Environment({
    enableOptionalTypes: true,
    homogeneousAggregateLiterals: false,
    limits: { maxAstNodes: MAX_NODES },
  });
  for (const name of variableNames) environment.registerVariable(name, "dyn");

  let job: { program: ParseResult; meter: Meter } | undefined;
  let isSetUp = false;
  // The library shows its evaluator only to a macro. So every program is run from within this one.
  environment.registerFunction("metered(ast): dyn", () => {
    if (isSetUp) throw new SyntaxError("there is no function metered()");
    return {
      typeCheck: (checker: { getType(name: string): unknown }) => checker.getType("dyn"),
      evaluate(evaluator: Evaluator, _macro: unknown, scope: unknown) {
        const { program, meter } = job as NonNullable<typeof job>;
        return withMeter(evaluator, meter).run(program.ast, scope);
      },
    };
  });
  const entry = environment.parse("metered(0)");
  isSetUp = true;

  return {
    parse: (source) => environment.parse(source),
    run(program, variables, meter) {
      job = { program, meter };
      try {
        return entry(variables);
      } finally {
        job = undefined;
        // CEL goes on after an error if the answer does not depend on it. A budget that was passed must still show.
        meter.spend(0);
      }
    },
  };
}

function withMeter(evaluator: Evaluator, { spend, patterns }: Meter): Evaluator {
  const { run }: Evaluator = Object.getPrototypeOf(evaluator);
  /** Operands are evaluated first, to learn the price, and wait here for the library to ask for them. */
  const ready = new Map<ASTNode, unknown>();
  evaluator.run = (node, scope) => {
    const known = ready.get(node);
    if (ready.delete(node)) return known;
    const operands = operandsOf(node);
    const values = operands.map((operand) => evaluator.run(operand, scope));
    payFor(node, values, spend);
    const [text] = values;
    const pattern = patterns.get(node);
    if (pattern && typeof text === "string")
      return pattern({ text, charge: (places) => spend(places / PLACES_PER_STEP) });
    for (const [index, operand] of operands.entries()) ready.set(operand, values[index]);
    try {
      return run.call(evaluator, node, scope);
    } catch (error) {
      spend(ERROR_STEPS);
      throw error;
    }
  };
  return evaluator;
}
