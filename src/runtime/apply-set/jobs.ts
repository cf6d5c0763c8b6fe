/** A set's ordinary Jobs. One that has finished is not made again, and one whose template has changed is replaced. */
import { ApiError, ignoring, isApiError } from "../../kube/errors.ts";
import { stringifyJson } from "../../kube/json.ts";
import { type KubeObject, own } from "../../kube/object.ts";
import { type ClientSession, NO_SUCH_VERSION } from "../client/session.ts";
import { applyMember } from "./apply-member.ts";
import { DELETING, deleteObject } from "./deletion.ts";
import type { LocatedManifest } from "./manifest.ts";
import { identityOf } from "./manifest.ts";
import { digestOf } from "./membership.ts";
import type { FinishedJob, Runs } from "./record.ts";
import type { SetRun } from "./run.ts";
import { isAtWork, isJob, outcomeOf, ttlOf, withoutTtl } from "./tasks.ts";
import type { AppliedObject } from "./types.ts";

/** Stands for the API server's refusal to change a field that a Job keeps for life. */
const IMMUTABLE = Symbol();

/** On a Job: a digest of the template that it was made from, which admission may have changed since. */
const TEMPLATE = "outrigger.dev/job-template";

/** Applies a Job, and notes its outcome in `jobs`. Only a later call, which finds that note, sets its time to live. */
export async function applyJob(run: SetRun, given: LocatedManifest, jobs: Runs["jobs"]): Promise<AppliedObject> {
  const { kind, ref } = given;
  const id = identityOf(ref);
  const attempt = run.options.order?.attempt ?? 0;
  const { metadata, spec } = given.manifest;
  const template = await digestOf(stringifyJson((spec as { template?: unknown } | null)?.template ?? null));
  const annotations = { ...metadata.annotations, [TEMPLATE]: template };
  const manifest = { ...given.manifest, metadata: { ...metadata, annotations } };
  const member = await run.view.member(kind, ref, run.set);
  const noted = jobs[id]?.template === template ? jobs[id] : undefined;

  // A Job with no time to live does not go by itself, so deleting one that has failed asks for a new try too.
  const isRetried =
    noted?.failure !== undefined && (attempt > noted.attempt || (!member && ttlOf(manifest) === undefined));
  if (noted && !isRetried) {
    if (!member || member.metadata.deletionTimestamp) return { ...ref, ...verdictOf(noted) };
    const applied = await applyTo(member, withoutCreating(run), { ...given, manifest }).catch(ignoring("NotFound"));
    if (applied !== IMMUTABLE) return applied ?? { ...ref, ...verdictOf(noted) };
  }
  // One with another uid is the new try, made by a run that was cut short.
  if (isRetried && member && member.metadata.uid === noted.uid && !(await deleteObject(run, kind, member))) {
    return { ...ref, health: "progressing", message: DELETING };
  }

  const applied = await applyOrReplace(member, run, { ...given, manifest: withoutTtl(manifest) });
  if (!applied.live) return applied;
  await run.view.learn(kind, ref, run.set, applied.live);
  const outcome = outcomeOf(applied.live);
  const failure = outcome === "failed" ? (applied.message ?? "it has failed") : undefined;
  if (outcome) jobs[id] = { template, uid: applied.live.metadata.uid, attempt, failure };
  else delete jobs[id];
  return applied;
}

/** Whether a Job has been seen to end, and waits for its time to live. */
export function lacksTtl({ manifest, ref }: LocatedManifest, { live }: AppliedObject): boolean {
  return isJob(ref) && ttlOf(manifest) !== undefined && !!live && !!outcomeOf(live) && ttlOf(live) === undefined;
}

function verdictOf({ failure }: FinishedJob): Pick<AppliedObject, "health" | "message"> {
  return failure === undefined ? { health: "healthy" } : { health: "failed", message: failure };
}

/**
 * If `old` was made from this manifest's template, its template is not sent again. Admission may have changed it, and
 * the API server's refusal to change it back would have the Job replaced again and again.
 */
async function applyTo(
  old: KubeObject | undefined,
  run: SetRun,
  item: LocatedManifest,
): Promise<AppliedObject | typeof IMMUTABLE> {
  const isSame = own(old?.metadata.annotations, TEMPLATE) === item.manifest.metadata.annotations?.[TEMPLATE];
  const ignore = [...(run.options.ignore ?? []), { target: { kind: item.ref.kind }, paths: ["/spec/template"] }];
  try {
    return await applyMember(isSame ? { ...run, options: { ...run.options, ignore } } : run, item);
  } catch (error) {
    if (isApiError(error, "Invalid") && error.message.includes("field is immutable")) return IMMUTABLE;
    throw error;
  }
}

/** The cache may still show a Job whose time to live has run out. */
function withoutCreating(run: SetRun): SetRun {
  const write: ClientSession["write"] = async (one) => {
    if ((one.body as Partial<KubeObject>).metadata?.resourceVersion !== NO_SUCH_VERSION) return run.session.write(one);
    throw new ApiError({ code: 404, reason: "NotFound", message: "the Job has gone" });
  };
  return { ...run, session: { ...run.session, write } };
}

async function applyOrReplace(
  member: KubeObject | undefined,
  run: SetRun,
  item: LocatedManifest,
): Promise<AppliedObject> {
  const { kind, ref } = item;
  const applied = await applyTo(member, run, item);
  if (applied !== IMMUTABLE) return applied;
  const [old] = await run.session.read(kind, { namespace: ref.namespace, name: ref.name }, true);
  // The cache had yet to show this one.
  if (old && old.metadata.uid !== member?.metadata.uid) return applyOrReplace(old, run, item);
  if (old && (await isAtWork(run.view, old)))
    return {
      ...ref,
      health: "progressing",
      message: "it is replaced once its Pods have ended; delete it if they never will",
    };
  const hasGone = !old || (await deleteObject(run, kind, old));
  // In a dry run the old one is still there.
  const made = hasGone ? await applyTo(undefined, run, item) : IMMUTABLE;
  return made === IMMUTABLE ? { ...ref, health: "progressing", message: "it is being replaced" } : made;
}
