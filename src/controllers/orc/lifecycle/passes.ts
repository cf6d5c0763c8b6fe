import { TerminalError } from "../../../index.ts";
import type { Actuator, DeleteActuator, LifecycleObject, Matches } from "./contract.ts";
import { attempt, Blocked, DONE, merge, type StepOutcome, UnrecoverableError, wait, waitsFor } from "./outcome.ts";
import type { Recorded } from "./status.ts";

/** One run, as the two passes see it. */
export interface LifecycleRun<Resource> extends Recorded {
  readonly system: string;
  readonly finalizer: string;
  /** The resource, once a pass has obtained it. Status reports it however the pass ends. */
  resource?: Resource | undefined;
  /** Writes the id of a resource to status at once, or clears it. */
  record(resource: Resource | undefined): Promise<void>;
}

const isManaged = ({ spec }: LifecycleObject): boolean => spec.managementPolicy !== "unmanaged";

/** Gets or creates the resource, records its id, and brings it in line with the spec. */
export async function normalPass<Resource>(
  run: LifecycleRun<Resource>,
  actuator: Actuator<Resource>,
): Promise<StepOutcome> {
  const resource = await getOrCreate(run, actuator);
  if (!resource) throw new Error("the actuator's `create` gave no resource");
  run.resource = resource;
  if (!run.id) await run.record(resource);
  if (!isManaged(run.object)) return DONE;

  const outcomes: StepOutcome[] = [];
  for (const update of actuator.updaters ?? []) {
    outcomes.push(await attempt(async () => ((await update(resource)) ? waitsFor(run.system).refresh : DONE)));
  }
  return merge(...outcomes);
}

async function getOrCreate<Resource>(run: LifecycleRun<Resource>, actuator: Actuator<Resource>): Promise<Resource> {
  const { system, object, id } = run;
  const { spec } = object;
  if (id) {
    const resource = await actuator.get(id);
    if (resource) return resource;
    if (!isManaged(object)) throw new UnrecoverableError(`resource has been deleted from ${system}`);
    await run.record(undefined);
    throw new Blocked(waitsFor(system).recreation);
  }
  if (spec.import?.id) {
    const resource = await actuator.get(spec.import.id);
    if (!resource) throw new UnrecoverableError(`referenced resource does not exist in ${system}`);
    return resource;
  }
  if (spec.import?.filter) {
    if (!actuator.listForImport)
      throw new TerminalError(`this ${object.kind} can be imported by id, but not by filter`);
    const resource = await atMostOne(actuator.listForImport(), system, "import");
    if (!resource) throw new Blocked(waitsFor(system).importMatch);
    return resource;
  }
  if (!isManaged(object)) throw new TerminalError("Not creating unmanaged resource");
  return (await atMostOne(actuator.listForAdoption(), system, "adoption")) ?? (await actuator.create());
}

/** Deletes the resource if it is ours to delete, and says "release" once nothing is left to do. */
export async function deletionPass<Resource>(
  run: LifecycleRun<Resource>,
  actuator: DeleteActuator<Resource>,
): Promise<StepOutcome | "release"> {
  const { system, object, id } = run;
  const others = object.metadata.finalizers?.filter((finalizer) => finalizer !== run.finalizer) ?? [];
  const keepsResource = !isManaged(object) || object.spec.managedOptions?.onDelete === "detach";
  if (keepsResource && others.length === 0) return "release";
  if (id) run.resource = await actuator.get(id);

  // Going last is what lets a guard on the object protect the resource too.
  if (others.length > 0) return merge(...others.map((other) => wait(`Waiting for finalizer ${other} to be removed`)));

  if (!id) run.resource = await atMostOne(actuator.listForAdoption(), system, "adoption");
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
