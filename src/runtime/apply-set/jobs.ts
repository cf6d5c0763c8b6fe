/** A set's ordinary Jobs. One that has finished is not made again, and one whose template has changed is replaced. */
import { ApiError, isApiError } from "../../kube/errors.ts";
import { stringifyJson } from "../../kube/json.ts";
import type { KubeObject } from "../../kube/object.ts";
import { type ClientSession, NO_SUCH_VERSION } from "../client/session.ts";
import { applyMember } from "./apply-member.ts";
import { DELETING, deleteObject } from "./deletion.ts";
import { identityOf } from "./manifest.ts";
import { digestOf } from "./membership.ts";
import type { FinishedJob, Runs } from "./record.ts";
import type { LocatedManifest, SetRun } from "./run.ts";
import { isAtWork, outcomeOf, ttlOf, withoutTtl } from "./tasks.ts";
import type { AppliedObject } from "./types.ts";

/** Stands for the API server's refusal to change a field that a Job keeps for life. */
const IMMUTABLE = Symbol();

/** Notes in `jobs` how it has ended. */
export async function applyJob(run: SetRun, item: LocatedManifest, jobs: Runs["jobs"]): Promise<AppliedObject> {
  const { manifest, kind, ref } = item;
  const id = identityOf(ref);
  const attempt = run.options.order?.attempt ?? 0;
  const template = await digestOf(stringifyJson((manifest.spec as { template?: unknown } | null)?.template ?? null));
  const member = await run.view.member(kind, ref, run.set);
  const noted = jobs[id]?.template === template ? jobs[id] : undefined;

  // A Job with no time to live does not go by itself, so deleting one that has failed asks for a new try too.
  const isRetried =
    noted?.failure !== undefined && (attempt > noted.attempt || (!member && ttlOf(manifest) === undefined));
  if (noted && !isRetried) {
    const stays = member && !member.metadata.deletionTimestamp;
    const applied = stays ? await applyMember(withoutCreating(run), item).catch(unlessGone) : undefined;
    if (applied && applied !== IMMUTABLE) return applied;
    if (!applied) return { ...ref, ...verdictOf(noted) };
  }
  if (isRetried && member && outcomeOf(member) === "failed" && !(await deleteObject(run, kind, member))) {
    return { ...ref, health: "progressing", message: DELETING };
  }

  const applied = await applyOrReplace(run, { ...item, manifest: withoutTtl(manifest) });
  const outcome = applied.live && outcomeOf(applied.live);
  if (!outcome) {
    if (applied.live) delete jobs[id];
    return applied;
  }
  jobs[id] = { template, attempt, failure: outcome === "failed" ? (applied.message ?? "it has failed") : undefined };
  // The next pass finds that in the record, and gives the Job its time to live.
  return ttlOf(manifest) === undefined ? applied : { ...applied, recheckAfterMs: 0 };
}

function verdictOf({ failure }: FinishedJob): Pick<AppliedObject, "health" | "message"> {
  return failure === undefined ? { health: "healthy" } : { health: "failed", message: failure };
}

function unlessImmutable(error: unknown): typeof IMMUTABLE {
  if (isApiError(error, "Invalid") && error.message.includes("field is immutable")) return IMMUTABLE;
  throw error;
}

function unlessGone(error: unknown): typeof IMMUTABLE | undefined {
  return isApiError(error, "NotFound") ? undefined : unlessImmutable(error);
}

/** The cache may still show a Job whose time to live has run out. */
function withoutCreating(run: SetRun): SetRun {
  const write: ClientSession["write"] = async (one) => {
    if ((one.body as Partial<KubeObject>).metadata?.resourceVersion !== NO_SUCH_VERSION) return run.session.write(one);
    throw new ApiError({ code: 404, reason: "NotFound", message: "the Job has gone" });
  };
  return { ...run, session: { ...run.session, write } };
}

async function applyOrReplace(run: SetRun, item: LocatedManifest): Promise<AppliedObject> {
  const { kind, ref } = item;
  const applied = await applyMember(run, item).catch(unlessImmutable);
  if (applied !== IMMUTABLE) return applied;
  const [old] = await run.session.read(kind, { namespace: ref.namespace, name: ref.name }, true);
  if (old && isAtWork(old))
    return { ...ref, health: "progressing", message: "it is replaced once its Pods have ended" };
  const hasGone = !old || (await deleteObject(run, kind, old));
  // In a dry run the old one is still there.
  const made = hasGone ? await applyMember(run, item).catch(unlessImmutable) : IMMUTABLE;
  return made === IMMUTABLE ? { ...ref, health: "progressing", message: "it is being replaced" } : made;
}
