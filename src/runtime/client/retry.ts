import { isApiError } from "../../kube/errors.ts";

/**
 * Repeats `attempt` while it fails with a conflict, `times` in all. Let it read the object again each time:
 * after a write, even a failed one, the run reads that kind from the API server.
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
