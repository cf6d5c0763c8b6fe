import * as z from "zod";
import {
  ApiError,
  type Client,
  defineController,
  findCondition,
  isApiError,
  messageOf,
  parseDuration,
  removeCondition,
  requeueAfter,
  retryOnConflict,
  schemas,
  setCondition,
  timestamp,
  type WatchEvent,
  watch,
} from "../../index.ts";
import { type Condition, Seed, Shoot } from "./kinds.ts";
import { judge, type Verdict } from "./verdict.ts";

const READY_FOR_MIGRATION = "ReadyForMigration";

/** Tells the agent of a Shoot's Seed, which may not read other Seeds, whether the Shoot's destination is fit. */
export const gardenerMigration = defineController({
  name: "shoot-migration",
  for: watch(Shoot, { filter: needsAttention }),
  reads: [Seed],
  concurrency: 5,
  timeout: "3m",
  settings: z.strictObject({ recheckInterval: schemas.duration().default("5s") }),

  reconcile: (_shoot, { client, key, settings }) =>
    retryOnConflict(async () => {
      // Free the first time, and fresh after a conflict.
      const shoot = await client.get(Shoot, key).catch(explain("error retrieving object from store"));
      if (!shoot) return;
      const move = pendingMove(shoot);
      if (!move) return removeConstraint(client, shoot);

      const source = await readSeed(client, "source", move.from);
      const destination = await readSeed(client, "destination", move.to).catch(async (error) => {
        // The constraint names no Seed, so the verdict on an earlier destination would pass for one on this.
        await removeConstraint(client, shoot);
        throw error;
      });
      await setConstraint(client, shoot, judge(source, destination));

      const interval = parseDuration(settings.recheckInterval);
      return interval > 0 && !destination.metadata.deletionTimestamp ? requeueAfter(interval) : undefined;
    }),
});

function needsAttention({ type, object, old }: WatchEvent<Shoot>): boolean {
  if (type === "delete") return false;
  if (isLeftover(object)) return true;
  if (old && (old.spec?.seedName ?? "") !== (object.spec?.seedName ?? "")) return true;
  return !!pendingMove(object) && !(old && pendingMove(old));
}

function pendingMove({ spec, status }: Shoot): { from: string; to: string } | undefined {
  const from = status?.seedName;
  const to = spec?.seedName;
  return from && to && from !== to ? { from, to } : undefined;
}

/** The constraint is there although no move is under way. */
function isLeftover(shoot: Shoot): boolean {
  return !!constraintOf(shoot) && shoot.status?.lastOperation?.type !== "Migrate";
}

function constraintOf(shoot: Shoot): Condition | undefined {
  return findCondition(shoot.status?.constraints, READY_FOR_MIGRATION);
}

async function readSeed(client: Client, role: string, name: string): Promise<Seed> {
  const failure = `failed reading ${role} seed ${name}`;
  const seed = await client.get(Seed, name).catch(explain(failure));
  if (!seed) throw new Error(`${failure}: not found`);
  return seed;
}

async function setConstraint(client: Client, shoot: Shoot, verdict: Verdict): Promise<void> {
  const stored = constraintOf(shoot);
  const sameWords = stored?.reason === verdict.reason && stored.message === verdict.message;
  if (sameWords && stored.status === verdict.status) return;
  const lastUpdateTime = (sameWords && !stored.codes?.length && stored.lastUpdateTime) || timestamp();
  const wanted = { type: READY_FOR_MIGRATION, ...verdict, lastUpdateTime };
  await writeConstraints(client, shoot, setCondition(shoot.status?.constraints, wanted));
}

async function removeConstraint(client: Client, shoot: Shoot): Promise<undefined> {
  if (!constraintOf(shoot)) return;
  await writeConstraints(client, shoot, removeCondition(shoot.status?.constraints, READY_FOR_MIGRATION));
}

/** A merge patch replaces the whole list. Without the version it would erase what another writer had just added. */
async function writeConstraints(client: Client, shoot: Shoot, constraints: Condition[]): Promise<void> {
  const patch = {
    metadata: { resourceVersion: shoot.metadata.resourceVersion },
    status: { constraints: constraints.length > 0 ? constraints : null },
  };
  await client
    .patch(Shoot, shoot, patch, { subresource: "status" })
    .catch(explain("failed patching shoot constraints"));
}

/** Says which step failed. An `ApiError` stays one, so that a conflict is still retried. */
function explain(step: string): (error: unknown) => never {
  return (error) => {
    const message = `${step}: ${messageOf(error)}`;
    throw isApiError(error) ? new ApiError({ ...error, message }) : new Error(message);
  };
}
