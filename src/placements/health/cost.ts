// What an expression costs, in steps. A Worker's clock stands still while it computes, so time cannot be the measure.
// Each operation is paid for before it is done, by the size of its operands, so nothing large is ever built.
import type { ASTNode } from "@marcbachmann/cel-js";

export class TooCostly extends Error {}

/** Takes steps from a budget. Throws `TooCostly` if there are too few. */
export type Spend = (steps: number) => void;

const CHARACTERS_PER_STEP = 16;
const LOOPS = ["all", "exists", "exists_one", "filter", "map"];
/** These evaluate their own arguments, and only some of them. */
const LAZY = ["has", "bind", "or", "orValue", "&&", "||", "?:", ".", ".?"];
/** In the worst case, their work is the product of their operands' lengths. */
const PRODUCTS = ["contains", "indexOf", "lastIndexOf", "split", "join"];
/** Finding a time zone is slow. */
const TIME_ZONE_STEPS = 1000;

/** The function that a node calls, or else its operator. */
export function nameOf(node: ASTNode): string {
  return node.op === "call" || node.op === "rcall" ? node.args[0] : node.op;
}

export function childrenOf({ op, args }: ASTNode): ASTNode[] {
  if (op === "value") return [];
  return [args].flat(2).filter((part): part is ASTNode => typeof part === "object" && part !== null && "op" in part);
}

/** The children that are always evaluated, once, before the node does its own work. */
export function operandsOf(node: ASTNode): ASTNode[] {
  const name = nameOf(node);
  // The library's own nodes, of which it builds loops, have none.
  if (LAZY.includes(name) || name.startsWith("accu")) return [];
  return node.op === "rcall" && LOOPS.includes(name) ? [node.args[1]] : childrenOf(node);
}

export function payFor(node: ASTNode, operands: readonly unknown[], spend: Spend): void {
  const name = nameOf(node);
  const [first, second] = operands;
  spend(1);
  if (node.op === "rcall" && LOOPS.includes(name)) spend(lengthOf(first));
  else if (name === "[]" || name === "[?]") payToRead(second, spend);
  else if (name === "in" && second instanceof Map) payToRead(first, spend);
  else if (name === "size") spend(lengthOf(first) / CHARACTERS_PER_STEP);
  else for (const operand of operands) payToRead(operand, spend);

  if (PRODUCTS.includes(name)) spend((lengthOf(first) * lengthOf(second)) / (name === "join" ? 16 : 256));
  // The library reads a duration with a pattern that backtracks.
  if (name === "duration") spend(lengthOf(first) ** 3 / 256);
  if (first instanceof Date && name.startsWith("get") && second !== undefined) spend(TIME_ZONE_STEPS);
}

/** It pays as it goes, since a list that holds another many times over can be far larger than it looks. */
function payToRead(value: unknown, spend: Spend): void {
  const parts = partsOf(value);
  spend(parts ? parts.length : lengthOf(value) / CHARACTERS_PER_STEP);
  for (const part of parts ?? []) payToRead(part, spend);
}

function partsOf(value: unknown): unknown[] | undefined {
  if (Array.isArray(value)) return value;
  if (value instanceof Map) return [...value.values()];
  return value && typeof value === "object" && !(value instanceof Uint8Array) ? Object.values(value) : undefined;
}

function lengthOf(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return value.length;
  return value instanceof Map ? value.size : (partsOf(value)?.length ?? 0);
}
