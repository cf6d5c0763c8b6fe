import { isApiError } from "../kube/errors.ts";

/**
 * Repeats `attempt` while it fails with a conflict, `times` in all. It should read what it writes: after a write,
 * even a failed one, the run's reads of that kind are live.
 */
export async function retryOnConflict<T>(attempt: () => Promise<T>, times = 5): Promise<T> {
  for (let tried = 1; ; tried++) {
    try {
      return await attempt();
    } catch (error) {
      if (tried >= times || !isApiError(error, "Conflict")) throw error;
    }
  }
}
