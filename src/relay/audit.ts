import { formatRunId } from "../protocol/run.ts";
import type { RelayState, Run } from "./state.ts";

/** One line for the cluster's owner, saying who did what. It holds names, and never content. */
export function audit(
  { options, log }: RelayState,
  { id, key }: Run,
  action: string,
  fields: Record<string, unknown>,
): void {
  if (options.audit)
    log("info", "audit", { action, controller: key.workload.spec.name, key: key.id, run: formatRunId(id), ...fields });
}
