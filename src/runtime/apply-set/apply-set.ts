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
import { locate, locateNewKinds } from "./locate.ts";
import { identityOf, type ObjectManifest, type ObjectRef, refTo, setMistakes } from "./manifest.ts";
import { inStages } from "./order.ts";
import { Pruning } from "./pruning.ts";
import { attempt, conclude } from "./results.ts";
import type { LocatedManifest, SetRun } from "./run.ts";
import { SetView } from "./set-view.ts";
import { CONFIG_MAP, StaleRecord, StoredRecord } from "./stored-record.ts";
import type { AppliedObject, AppliedSet, ApplySetOptions } from "./types.ts";

/** How often a set begins again because somebody else has written its record. */
const PASSES = 3;

export async function applySet(
  session: ClientSession,
  name: string,
  manifests: readonly ObjectManifest[],
  given: ApplySetOptions = {},
): Promise<AppliedSet> {
  const options = { ...given, namespace: given.namespace ?? session.namespace };
  const recordNamespace = options.recordNamespace ?? options.namespace;
  if (!recordNamespace)
    throw new TypeError(`the set ${name} needs a \`namespace\` or \`recordNamespace\` for its record`);
  checkArguments(name, manifests, options.namespace);
  const sizes = manifests.map((manifest) => stringifyJson(manifest).length);
  // The replies to the applies are as large as the objects, and are kept until the run ends.
  const size = sizes.reduce((sum, one) => sum + one, 0);
  if (session.memory?.take(size) === false) await session.memory.wait(size);

  const view = new SetView(session);
  let { set, copy } = await findRecord(view, name, recordNamespace, options);
  for (let pass = 1; ; pass++) {
    const record = new StoredRecord(session, set, copy, options.order);
    const write: ClientSession["write"] = (one) => record.confirm().then(() => session.write(one));
    try {
      return await converge(
        { session: { ...session, write }, view, set, options, manifests },
        record,
        manifests,
        sizes,
      );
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
  manifests: readonly ObjectManifest[],
  sizes: readonly number[],
): Promise<AppliedSet> {
  let located = await Promise.all(manifests.map((manifest) => locate(run, manifest)));
  const wanted = (): ObjectRef[] => located.flatMap((item) => ("ref" in item ? item.ref : []));
  // An object that could not be located is still wanted, and nothing says whether it has a namespace.
  const refs = manifests.map((manifest) => refTo(manifest, run.options.namespace));
  const named = new Set(refs.flatMap((ref) => [identityOf(ref), identityOf({ ...ref, namespace: undefined })]));
  const staying = record.objects.filter((ref) => named.has(identityOf(ref)));
  const dropped = record.objects.filter((ref) => !named.has(identityOf(ref)));

  await record.write([...record.objects, ...wanted()]);
  const pruning = new Pruning(run, dropped, manifests.length === 0);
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
          const item = located[index] as LocatedManifest | AppliedObject;
          applied[index] = "ref" in item ? await attempt(item.ref, () => applyMember(run, item)) : item;
        }),
      );
    }
  }

  const assessed = await assess(run, applied);
  let { objects } = assessed;
  // Until what is new works, what it replaces may still be needed.
  if (objects.every(({ health }) => health === "healthy")) await pruning.removeAll();
  else objects = await pruning.removeBlockers(objects, manifests);
  const { lingering } = pruning;
  await record.write([...staying, ...wanted(), ...lingering]);
  return conclude([...objects, ...lingering], assessed.recheckAfterMs);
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
