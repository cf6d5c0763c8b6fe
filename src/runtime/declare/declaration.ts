import { messageOf } from "../../kube/errors.ts";

/** Throws `problem` unless the condition holds. */
export function need(condition: unknown, problem: string): void {
  if (!condition) throw new TypeError(problem);
}

/** Builds something that a user declared, such as a controller. Whatever `build` throws is prefixed with `subject`. */
export function declaring<T>(subject: string, build: () => T): T {
  try {
    return build();
  } catch (error) {
    throw new TypeError(`${subject}: ${messageOf(error)}`);
  }
}
