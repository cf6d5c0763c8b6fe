import { type Context, continueNow, isApiError, messageOf, type Result } from "../../../index.ts";

/** Small enough that a wave begun just before the budget runs low still ends within it. */
const LARGEST_WAVE = 60;

/** Ends a pass that has nearly spent its budget. It is no failure: the next pass carries on. */
export class OutOfBudget extends Error {
  override readonly name = "OutOfBudget";
}

/** Runs steps, and asks for the next pass at once if they run out of budget. */
export async function withinBudget(steps: () => Promise<Result | undefined>): Promise<Result | undefined> {
  try {
    return await steps();
  } catch (error) {
    if (error instanceof OutOfBudget) return continueNow();
    throw error;
  }
}

/** Whether an error ends a pass without being its failure: the budget is spent, or the set is being deleted. */
export function isInterruption(error: unknown): boolean {
  return error instanceof OutOfBudget || isApiError(error, "OwnerDeleted");
}

/**
 * Acts on the items in concurrent waves of 1, 2, 4 and so on, whose calls share tunnel messages. A failure does not
 * stop later waves, and is thrown at the end.
 */
export async function inWaves<T>(
  { budget }: Pick<Context, "budget">,
  items: readonly T[],
  act: (item: T) => Promise<unknown>,
): Promise<void> {
  const errors: unknown[] = [];
  for (let start = 0, size = 1; start < items.length; start += size, size = Math.min(2 * size, LARGEST_WAVE)) {
    if (budget.low) throw joined([...errors, new OutOfBudget()]);
    const results = await Promise.allSettled(items.slice(start, start + size).map(async (item) => act(item)));
    for (const result of results) if (result.status === "rejected") errors.push(result.reason);
  }
  if (errors.length > 0) throw joined(errors);
}

/** Runs the steps in turn, each even if an earlier one failed, and throws the failures at the end. */
export async function despiteFailures(...steps: (() => Promise<unknown>)[]): Promise<void> {
  const errors: unknown[] = [];
  for (const step of steps) {
    try {
      await step();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw joined(errors);
}

/** Real failures outrank `OutOfBudget`, so that a set whose every write fails backs off instead of spinning. */
function joined(errors: unknown[]): unknown {
  // The runtime ends the run quietly only if it gets this error itself.
  const ownerDeleted = errors.find((error) => isApiError(error, "OwnerDeleted"));
  if (ownerDeleted) return ownerDeleted;
  const failures = errors
    .flatMap((error) => (error instanceof AggregateError ? error.errors : [error]))
    .filter((error) => !(error instanceof OutOfBudget));
  if (failures.length <= 1) return failures[0] ?? errors[0];
  const shown = [...new Set(failures.map(messageOf))].slice(0, 3);
  return new AggregateError(failures, `${failures.length} failures: ${shown.join("; ")}`);
}
