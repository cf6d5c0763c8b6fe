import { deepEqual, TerminalError } from "../index.ts";
import type { Actuator, DeleteActuator, Matches } from "./contract.ts";
import { attempt, Blocked, DONE, merge, type StepOutcome, UnrecoverableError, wait, waitsFor } from "./outcome.ts";
import { type CreateNote, createNoteOf, isManaged, leavesAlone } from "./ownership.ts";
import type { Recorded } from "./status.ts";

/** One run, as the two passes see it. */
export interface LifecycleRun<Resource> extends Recorded {
  readonly system: string;
  readonly finalizer: string;
  /** The resource, once a pass has obtained it. Status reports it however the pass ends. */
  resource?: Resource | undefined;
  /** Writes the id of a resource to status at once, or clears it. */
  record(resource: Resource | undefined, adopted?: boolean): Promise<void>;
  /** Notes on the object that it is about to create its resource. */
  noteCreate(): Promise<void>;
  dropNote(): Promise<void>;
  /** Whether an error from `create` shows that nothing was made. */
  createdNothing(error: unknown): boolean;
  /** An actuator for the spec as it was when a create was noted. */
  connectAsNoted(note: CreateNote): Promise<DeleteActuator<Resource>>;
}

interface Obtained<Resource> {
  resource: Resource;
  /** It was there already, with no record that the object made it. */
  found?: boolean;
}

/** Gets or creates the resource, records its id, and brings it in line with the spec. */
export async function normalPass<Resource>(
  run: LifecycleRun<Resource>,
  actuator: Actuator<Resource>,
): Promise<StepOutcome> {
  const { resource, found = false } = await getOrCreate(run, actuator);
  if (!resource) throw new Error("the actuator's `create` gave no resource");
  run.resource = resource;
  if (!run.id) await run.record(resource, found && isManaged(run.object));
  await run.dropNote();
  if (!isManaged(run.object) || leavesAlone(run.object)) return DONE;

  const outcomes: StepOutcome[] = [];
  for (const update of actuator.updaters ?? []) {
    outcomes.push(await attempt(async () => ((await update(resource)) ? waitsFor(run.system).refresh : DONE)));
  }
  return merge(...outcomes);
}

async function getOrCreate<Resource>(
  run: LifecycleRun<Resource>,
  actuator: Actuator<Resource>,
): Promise<Obtained<Resource>> {
  const { system, object, id } = run;
  const { spec } = object;
  if (id) {
    const resource = await actuator.get(id);
    if (resource) return { resource };
    if (!isManaged(object)) throw new UnrecoverableError(`resource has been deleted from ${system}`);
    await run.dropNote();
    await run.record(undefined);
    throw new Blocked(waitsFor(system).recreation);
  }
  if (spec.import?.id) {
    const resource = await actuator.get(spec.import.id);
    if (!resource) throw new UnrecoverableError(`referenced resource does not exist in ${system}`);
    return { resource, found: true };
  }
  if (spec.import?.filter) {
    if (!actuator.listForImport)
      throw new TerminalError(`this ${object.kind} can be imported by id, but not by filter`);
    const resource = await atMostOne(actuator.listForImport(), system, "import");
    if (!resource) throw new Blocked(waitsFor(system).importMatch);
    return { resource, found: true };
  }
  if (!isManaged(object)) throw new TerminalError("Not creating unmanaged resource");
  return findOrCreate(run, actuator);
}

async function findOrCreate<Resource>(
  run: LifecycleRun<Resource>,
  actuator: Actuator<Resource>,
): Promise<Obtained<Resource>> {
  const note = createNoteOf(run.object);
  if (note) {
    const own = await findNoted(run, actuator, note);
    if (own) return { resource: own };
    // The note stays even if this create is refused, which may be because the earlier one has landed after all.
    if (isOfThisSpec(run, note)) return { resource: await actuator.create() };
    await run.dropNote();
  }

  const resource = await atMostOne(actuator.listForAdoption(), run.system, "adoption");
  if (resource) return { resource, found: true };
  await run.noteCreate();
  try {
    return { resource: await actuator.create() };
  } catch (error) {
    // Otherwise a namesake that somebody makes while we are refused, for lack of quota say, would pass for ours.
    if (run.createdNothing(error)) await run.dropNote();
    throw error;
  }
}

function isOfThisSpec({ object }: Recorded, note: CreateNote): boolean {
  return deepEqual(note.resource, object.spec.resource);
}

/** What the noted create made, if anything. */
async function findNoted<Resource>(
  run: LifecycleRun<Resource>,
  actuator: DeleteActuator<Resource>,
  note: CreateNote,
): Promise<Resource | undefined> {
  const searcher = isOfThisSpec(run, note) ? actuator : await run.connectAsNoted(note);
  return atMostOne(searcher.listForAdoption(), run.system, "adoption");
}

/** Deletes the resource if it is ours to delete, and says "release" once nothing is left to do. */
export async function deletionPass<Resource>(
  run: LifecycleRun<Resource>,
  actuator: DeleteActuator<Resource>,
): Promise<StepOutcome | "release"> {
  const { system, object, id } = run;
  const others = object.metadata.finalizers?.filter((finalizer) => finalizer !== run.finalizer) ?? [];
  const keepsResource = !isManaged(object) || leavesAlone(object) || object.spec.managedOptions?.onDelete === "detach";
  if (keepsResource && others.length === 0) return "release";
  if (id) run.resource = await actuator.get(id);

  // Going last is what lets a guard on the object protect the resource too.
  if (others.length > 0) return merge(...others.map((other) => wait(`Waiting for finalizer ${other} to be removed`)));

  const note = createNoteOf(object);
  if (!id && note) run.resource = await findNoted(run, actuator, note);
  if (!run.resource) return "release";
  await actuator.delete(run.resource);
  return waitsFor(system).deletion;
}

async function atMostOne<Resource>(
  matches: Matches<Resource>,
  system: string,
  purpose: "import" | "adoption",
): Promise<Resource | undefined> {
  let only: Resource | undefined;
  for await (const match of await matches) {
    if (only) throw new TerminalError(`found more than one matching ${system} resource during ${purpose}`);
    only = match;
  }
  return only;
}
