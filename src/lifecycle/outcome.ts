import { awaitChange, messageOf, type Result, requeueAfter, TerminalError } from "../index.ts";

/** How a step ended. */
export interface StepOutcome {
  readonly messages: readonly string[];
  readonly errors: readonly unknown[];
  /** Milliseconds until the next run, or 0 for no timer. */
  readonly delay: number;
}

export const DONE: StepOutcome = { messages: [], errors: [], delay: 0 };

export function wait(message: string, delay = 0): StepOutcome {
  return { ...DONE, messages: [message], delay };
}

/** A delay alone does not block. */
export function blocks({ messages, errors }: StepOutcome): boolean {
  return messages.length + errors.length > 0;
}

export function merge(...outcomes: StepOutcome[]): StepOutcome {
  const delays = outcomes.map(({ delay }) => delay).filter((delay) => delay > 0);
  return {
    messages: outcomes.flatMap(({ messages }) => messages),
    errors: outcomes.flatMap(({ errors }) => errors),
    delay: delays.length > 0 ? Math.min(...delays) : 0,
  };
}

/** Carries an outcome out of a step that cannot give its value. */
export class Blocked extends Error {
  readonly outcome: StepOutcome;

  constructor(outcome: StepOutcome) {
    super([...outcome.messages, ...outcome.errors.map(messageOf)].join("\n"));
    this.outcome = outcome;
  }
}

/** A terminal error that no edit of the spec can cure. Any other is reported as `InvalidConfiguration`. */
export class UnrecoverableError extends TerminalError {}

/** Runs a step, and turns whatever it throws into an outcome. */
export async function attempt<T>(step: () => Promise<T>): Promise<T | StepOutcome> {
  try {
    return await step();
  } catch (error) {
    return error instanceof Blocked ? error.outcome : { ...DONE, errors: [error] };
  }
}

export function terminalError({ errors }: StepOutcome): TerminalError | undefined {
  return errors.find((error) => error instanceof TerminalError);
}

export function errorText({ errors }: StepOutcome): string {
  return errors.map(messageOf).join("\n");
}

/** Ends a run as its outcome asks. It never releases a finalizer. */
export function conclude(outcome: StepOutcome): Result {
  const { errors, delay } = outcome;
  if (errors.length > 0)
    throw terminalError(outcome) ?? (errors.length > 1 ? new Error(errorText(outcome)) : errors[0]);
  return delay > 0 ? requeueAfter(delay) : awaitChange();
}

/** The waits of a lifecycle. Clients match on their text. */
export function waitsFor(system: string) {
  return {
    importMatch: wait(`Waiting for ${system} resource to be created externally`, 15_000),
    readiness: wait(`Waiting for ${system} resource to be ready`, 15_000),
    deletion: wait(`Waiting for ${system} resource to be deleted`, 1000),
    refresh: wait("Resource status will be refreshed", 1000),
    recreation: wait(`${system} resource was deleted externally; will recreate on next reconcile`, 1000),
  };
}
