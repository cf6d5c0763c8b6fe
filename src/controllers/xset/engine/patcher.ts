import { deepEqual } from "../../../index.ts";
import type { SyncedPass } from "./synced-pass.ts";
import { inWaves } from "./waves.ts";

/** The template patcher comes from the present set and not from a revision, so it needs no rollout and no leave. */
export async function patchTargets(pass: SyncedPass): Promise<void> {
  const patch = pass.adapter.templatePatcher(pass.set);
  if (!patch) return;
  const behind = pass.live.filter(({ target }) => {
    const patched = structuredClone(target);
    patch(patched);
    return !deepEqual(patched, target);
  });
  await inWaves(pass, behind, (member) => member.edit(patch));
}
