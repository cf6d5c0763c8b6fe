import * as z from "zod";
import {
  type Client,
  deepEqual,
  defineController,
  metadataOf,
  parseDuration,
  removeCondition,
  requeueAfter,
  schemas,
  setCondition,
  watch,
} from "../../index.ts";
import { Namespace } from "../../kinds.ts";
import { belongsTo, childKey, createChild, hasMachinesOf, parentsOf, repairLink } from "./child.ts";
import { Child, type Entry, type NamespaceProgress, Parent } from "./kinds.ts";

const INVALID_NAMESPACE = "InvalidNamespace";
const OUTDATED_PLAN = "OutdatedPlan";
const NAMESPACE_NAME = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const NamespaceMetadata = metadataOf(Namespace);

/** What became of one entry, as far as it got. */
interface Outcome {
  /** False if its Namespace could not be read. */
  validated: boolean;
  /** Why it is invalid. */
  problem?: string;
  /** How its child falls short of it. */
  outdated?: string;
  /** Its item of `status.namespaces`. */
  progress?: NamespaceProgress;
  error?: unknown;
}

/** Gives each namespace of a multi-namespace plan a plan of its own, and gathers their progress on the parent. */
export const kubevirtMigration = defineController({
  name: "kubevirt-multinamespace-storage-migplan-controller",
  for: Parent,
  watches: [watch(Child, { map: parentsOf })],
  reads: [NamespaceMetadata],
  rbac: [{ kind: Child, verbs: ["create", "patch"] }],
  // One run does all there is to do, so the echo of its status would only double the bill.
  ignoreOwnWrites: true,
  settings: z.strictObject({ recheckInterval: schemas.duration().default("10s") }),

  async reconcile(parent, { client, settings }) {
    // Side by side, so that the entries share their round trips to the cluster.
    const outcomes = await Promise.all((parent.spec?.namespaces ?? []).map((entry) => handle(client, parent, entry)));

    const status = gather(parent, outcomes);
    if (!deepEqual(status, withoutEmptyLists(parent.status ?? {}))) await client.updateStatus(parent, status);

    const failed = outcomes.find(({ error }) => error);
    if (failed) throw failed.error;
    const interval = parseDuration(settings.recheckInterval);
    return interval > 0 && outcomes.some(({ problem }) => problem) ? requeueAfter(interval) : undefined;
  },
});

/** Never throws: one entry's failure must not hold up the others, or the status. */
async function handle(client: Client, parent: Parent, entry: Entry): Promise<Outcome> {
  const { name } = entry;
  if (!NAMESPACE_NAME.test(name)) return { validated: true, problem: `namespace ${name} not found` };

  const outcome: Outcome = { validated: false, progress: parent.status?.namespaces?.find((p) => p.name === name) };
  try {
    outcome.problem = await problemWith(client, entry);
    outcome.validated = true;

    let child = await client.get(Child, childKey(parent, name));
    if (!child) outcome.progress = undefined;
    if (!child && !outcome.problem) child = await createChild(client, parent, entry);
    if (child && !belongsTo(child, parent, entry)) {
      outcome.progress = undefined;
      outcome.problem ??= `namespace ${name} has a plan ${child.metadata.name} that was not made for this one: delete it`;
    } else if (child) {
      if (!hasMachinesOf(child, entry)) {
        outcome.outdated = `the plan ${child.metadata.name} has other virtualMachines than namespace ${name} asks for: delete it`;
      }
      outcome.progress = { ...withoutEmptyLists(child.status ?? {}), name };
      await repairLink(client, parent, child);
    }
  } catch (error) {
    outcome.error = error;
  }
  return outcome;
}

async function problemWith(client: Client, { name, virtualMachines }: Entry): Promise<string | undefined> {
  if (!virtualMachines) return `namespace ${name} has no plan`;
  const namespace = await client.get(NamespaceMetadata, name);
  if (!namespace) return `namespace ${name} not found`;
  return namespace.metadata.deletionTimestamp ? `namespace ${name} is being deleted` : undefined;
}

function gather({ status }: Parent, outcomes: Outcome[]): NonNullable<Parent["status"]> {
  const namespaces = outcomes.flatMap(({ progress }) => progress ?? []).sort((a, b) => (a.name < b.name ? -1 : 1));
  let conditions = status?.conditions;
  const report = (type: string, finding: "problem" | "outdated") => {
    const sentences = outcomes.map((outcome) => outcome[finding]);
    const message = sentences.filter(Boolean).join("; ");
    conditions = message
      ? setCondition(
          conditions,
          { type, status: "True", category: "", message },
          { movesWith: ["category", "reason", "message"] },
        )
      : removeCondition(conditions, type);
  };
  if (outcomes.every(({ validated }) => validated)) report(INVALID_NAMESPACE, "problem");
  if (outcomes.every(({ error }) => !error)) report(OUTDATED_PLAN, "outdated");
  return withoutEmptyLists({ ...status, namespaces, conditions });
}

function withoutEmptyLists<T extends object>(fields: T): Partial<T> {
  const kept = Object.entries(fields).filter(([, value]) => !Array.isArray(value) || value.length > 0);
  return Object.fromEntries(kept) as Partial<T>;
}
