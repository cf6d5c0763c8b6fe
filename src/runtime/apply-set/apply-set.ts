/**
 * `client.applySet`. It writes each object into the set's record before it applies that object, and takes it out only
 * once it is gone or let go, so a run that is cut short anywhere leaves nothing that a later run would not find.
 */
import { ApiError } from "../../kube/errors.ts";
import { stringifyJson } from "../../kube/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ClientSession } from "../client/session.ts";
import { applyMember } from "./apply-member.ts";
import { assess } from "./assess.ts";
import { findRecord } from "./find-record.ts";
import { isHook } from "./hooks/annotations.ts";
import { Hooks } from "./hooks/hooks.ts";
import { applyJob, lacksTtl } from "./jobs.ts";
import { locate, locateNewKinds } from "./locate.ts";
import type { LocatedManifest } from "./manifest.ts";
import { identitiesOf, identityOf, type ObjectManifest, type ObjectRef, setMistakes } from "./manifest.ts";
import { inStages } from "./order.ts";
import { Pruning } from "./pruning.ts";
import { attempt, conclude } from "./results.ts";
import type { SetRun } from "./run.ts";
import { SetView } from "./set-view.ts";
import { type Prints, printing, SettledMembers } from "./settled.ts";
import { CONFIG_MAP, StaleRecord, StoredRecord } from "./stored-record.ts";
import { isJob } from "./tasks.ts";
import type { AppliedObject, AppliedSet, ApplySetOptions } from "./types.ts";

/** How often a set begins again because somebody else has written its record. */
const PASSES = 3;

export async function applySet(
  session: ClientSession,
  name: string,
  objects: readonly ObjectManifest[],
  given: ApplySetOptions = {},
): Promise<AppliedSet> {
  const options = { ...given, namespace: given.namespace ?? session.namespace };
  const recordNamespace = options.recordNamespace ?? options.namespace;
  if (!recordNamespace)
    throw new TypeError(`the set ${name} needs a \`namespace\` or \`recordNamespace\` for its record`);
  checkArguments(name, objects, options.namespace);
  const runsHooks = !options.order || options.order.hooks !== undefined;
  const { hooks = [], manifests = [] } = Object.groupBy(objects, (one) =>
    runsHooks && isHook(one) ? "hooks" : "manifests",
  );
  const sizes: number[] = [];
  const prints: Prints = new Map();
  const print = printing(prints, session, options, hooks);
  for (const manifest of manifests) {
    const text = stringifyJson(manifest);
    sizes.push(text.length);
    await print(manifest, text);
  }
  // The replies to the applies are as large as the objects, and are kept until the run ends.
  const size = sizes.reduce((sum, one) => sum + one, 0);
  if (session.memory?.take(size) === false) await session.memory.wait(size);

  const view = new SetView(session);
  let { set, copy } = await findRecord(view, name, recordNamespace, options);
  const settled = new SettledMembers(session, view, set, prints);
  for (let pass = 1; ; pass++) {
    const record = new StoredRecord(session, set, copy, options.order);
    const write: ClientSession["write"] = (one) => record.confirm().then(() => session.write(one));
    try {
      const run = { session: { ...session, write }, view, settled, set, options, manifests };
      return await converge(run, record, hooks, sizes);
    } catch (error) {
      if (!(error instanceof StaleRecord)) throw error;
      if (pass === PASSES) throw new ApiError({ code: 409, reason: "Conflict", message: error.message });
      [copy] = await session.read(CONFIG_MAP, { namespace: set.record.namespace, name: set.record.name }, true);
    }
  }
}

async function converge(
  run: SetRun,
  record: StoredRecord,
  hookManifests: readonly ObjectManifest[],
  sizes: readonly number[],
): Promise<AppliedSet> {
  const { manifests, options } = run;
  let located = await Promise.all(manifests.map((manifest) => locate(run, manifest)));
  const wanted = (): ObjectRef[] => located.flatMap((item) => ("ref" in item ? item.ref : []));
  // An object that could not be located is still wanted.
  const named = identitiesOf(manifests, options.namespace);
  const staying = record.objects.filter((ref) => named.has(identityOf(ref)));
  const dropped = record.objects.filter((ref) => !named.has(identityOf(ref)));
  const pruning = new Pruning(run, dropped, hookManifests);
  const members = located.filter((item) => "ref" in item);
  const hooks = new Hooks(run, record, hookManifests, members);

  let awaited = await hooks.begin(pruning);
  if (awaited.length > 0) return conclude(awaited);
  await record.write([...record.objects, ...wanted()]);
  await pruning.releaseHooks();
  // What an undone revision added may refuse the hooks too. Otherwise a hook that fails leaves everything as it was.
  if (hooks.rollsBack) await pruning.removeGuards();
  awaited = await hooks.before();
  if (awaited.length > 0) return conclude(awaited);
  await pruning.removeGuards();

  const applied: AppliedObject[] = [];
  for (const [number, stage] of inStages([...manifests.entries()], ([, manifest]) => manifest).entries()) {
    if (number === 1) {
      located = await locateNewKinds(run, manifests, located, Object.values(applied));
      await record.write([...record.objects, ...wanted()]);
    }
    for (const batch of inBatches(stage, ([index]) => sizes[index] ?? 0)) {
      await Promise.all(
        batch.map(async ([index]) => {
          applied[index] = await applyOne(run, record, located[index] as LocatedManifest | AppliedObject);
        }),
      );
    }
  }
  await startTimesToLive(run, record, located, applied);

  const assessed = await assess(run, applied);
  for (const [at, item] of located.entries()) {
    if ("ref" in item) run.settled.note(item, applied[at] as AppliedObject, assessed.objects[at] as AppliedObject);
  }
  const objects = await finish(run, assessed.objects, hooks, pruning);
  await record.write([...staying, ...wanted(), ...pruning.lingering]);
  return conclude([...objects, ...pruning.lingering], assessed.recheckAfterMs);
}

function applyOne(
  run: SetRun,
  record: StoredRecord,
  item: LocatedManifest | AppliedObject,
): Promise<AppliedObject> | AppliedObject {
  if (!("ref" in item)) return item;
  return attempt(item.ref, () =>
    isJob(item.ref)
      ? applyJob(run, item, record.runs.jobs)
      : run.settled.unlessSettled(item, run.session, (session) => applyMember({ ...run, session }, item)),
  );
}

/** A Job may go only once the record says how it has ended. */
async function startTimesToLive(
  run: SetRun,
  record: StoredRecord,
  located: readonly (LocatedManifest | AppliedObject)[],
  applied: AppliedObject[],
): Promise<void> {
  const due = [...located.entries()].filter(
    ([at, item]) => "ref" in item && lacksTtl(item, applied[at] as AppliedObject),
  );
  if (due.length > 0) await record.save();
  await Promise.all(
    due.map(async ([at, item]) => {
      applied[at] = await applyOne(run, record, item);
    }),
  );
}

/** Runs the later hooks and removes what was dropped, as far as the objects allow. A hook that is awaited comes first. */
async function finish(run: SetRun, applied: AppliedObject[], hooks: Hooks, pruning: Pruning): Promise<AppliedObject[]> {
  const isHealthy = applied.every(({ health }) => health === "healthy");
  const objects = isHealthy ? applied : await pruning.removeBlockers(applied, run.manifests);
  if (hooks.followDeletion) await pruning.removeAll({ sparesHolders: true });
  // As in Helm, these do not wait for health, since a workload may be waiting for them.
  const mayFollow = !applied.some(({ error }) => error) && !(hooks.followDeletion && pruning.lingering.length > 0);
  const awaited = mayFollow ? await hooks.after() : [];
  // Until what is new works, what it replaces may still be needed.
  if (!isHealthy || !mayFollow || awaited.length > 0) {
    await pruning.postpone();
    return [...awaited, ...objects];
  }
  await pruning.removeAll();
  return [...(pruning.lingering.length === 0 ? await hooks.test() : []), ...objects];
}

/** A write is copied many times on its way, so large objects are not all sent at once. */
function inBatches<T>(items: readonly T[], sizeOf: (item: T) => number): T[][] {
  const batches: T[][] = [];
  let room = 0;
  for (const item of items) {
    if (sizeOf(item) > room) {
      batches.push([]);
      room = LIMITS.batchTarget;
    }
    batches.at(-1)?.push(item);
    room -= sizeOf(item);
  }
  return batches;
}

function checkArguments(name: string, manifests: readonly ObjectManifest[], namespace: string | undefined): void {
  if (!/^(?=.{1,200}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/.test(name)) {
    throw new TypeError(`"${name}" cannot name a set: use up to 200 lower-case letters, digits, - and .`);
  }
  for (const [index, manifest] of manifests.entries()) {
    if (![manifest?.apiVersion, manifest?.kind, manifest?.metadata?.name].every((part) => typeof part === "string")) {
      throw new TypeError(`object ${index} of the set ${name} needs an apiVersion, a kind and a metadata.name`);
    }
  }
  const [mistake] = setMistakes(manifests, namespace);
  if (mistake) throw new (mistake.index === undefined ? RangeError : TypeError)(`the set ${name}: ${mistake.message}`);
}
