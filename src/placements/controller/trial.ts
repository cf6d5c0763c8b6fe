/** Applies a placement to one cluster as a dry run. It is no key's run: the Worker calls the relay, and stores nothing. */
import { abridged, messageOf } from "../../kube/errors.ts";
import { lastAppliedAt } from "../../kube/health.ts";
import type { KubeObject } from "../../kube/object.ts";
import { RECORD_PREFIX } from "../../protocol/apply-set.ts";
import type { Passed } from "../../protocol/calls.ts";
import type { ClusterValues } from "../../protocol/cluster-values.ts";
import { SecretValues } from "../../protocol/secret-values.ts";
import { isHook } from "../../runtime/apply-set/hooks/annotations.ts";
import { identityOf, type ObjectManifest, type ObjectRef } from "../../runtime/apply-set/manifest.ts";
import { PART_OF } from "../../runtime/apply-set/membership.ts";
import { type AppliedObject, ApplySetError, type ApplySetOptions } from "../../runtime/apply-set/types.ts";
import { createClient } from "../../runtime/client/client.ts";
import { type ClientSession, createSession, type Write } from "../../runtime/client/session.ts";
import { createTransport } from "../../runtime/run/transport.ts";
import type { Order } from "../model/host.ts";
import { type Content, render } from "../model/render.ts";
import type { Finding } from "../model/validation.ts";
import type { RecordPlace } from "../protocol/assignments.ts";
import { setNameOf } from "../protocol/names.ts";
import { placementController } from "./controller.ts";
import { optionsToApply } from "./options.ts";

/** Within the minute that the command line waits for an answer. */
const DEADLINE_MS = 40_000;
const MESSAGE_LENGTH = 1000;

export interface Trial {
  assignment: string;
  order: Order & { to: "apply" };
  content: Content;
  values: ClusterValues;
  /** Identifies this Worker. */
  worker: string;
  /** Carries a message of calls to a relay that sends every write as a dry run. */
  send(message: string): Promise<Passed>;
}

/** What the writes that the cluster accepted would have done. */
interface Effects {
  applied: ObjectManifest[];
  /** The identities of those that differ. What cannot be compared, such as a Secret, is applied in any case. */
  changed: Set<string>;
  /** By identity. */
  dropped: Map<string, Finding>;
}

export interface Tried extends Effects {
  session: ClientSession;
  options: ApplySetOptions & RecordPlace;
  members: ObjectManifest[];
  hooks: ObjectManifest[];
  /** One for each member, and then the dropped objects that are still there. */
  objects: AppliedObject[];
}

/** Gives what `judge` makes of the dry run, or why that failed. Messages are cut short, and hold no Secret's value. */
export async function runTrial<Item extends { message?: string | undefined }>(
  trial: Trial,
  overrides: Pick<ApplySetOptions, "health">,
  judge: (tried: Tried) => Item[] | Promise<Item[]>,
  deadlineMs = DEADLINE_MS,
): Promise<{ items: Item[]; error?: string }> {
  const secrets = new SecretValues();
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`it did not finish within ${deadlineMs / 1000} s`)), deadlineMs);
  const transport = createTransport(trial.send, late.signal, { secrets });
  const brief = (text: string): string => abridged(secrets.redact(text), MESSAGE_LENGTH);
  try {
    const session = createSession({ transport, secrets, fieldManager: placementController.fieldManager });
    const items = await judge(await tryOut(trial, session, overrides));
    return { items: items.map((one) => ({ ...one, message: one.message && brief(one.message) })) };
  } catch (error) {
    return { items: [], error: brief(messageOf(error)) };
  } finally {
    clearTimeout(timer);
    late.abort();
  }
}

async function tryOut(
  { assignment, order, content, values, worker }: Trial,
  session: ClientSession,
  overrides: Pick<ApplySetOptions, "health">,
): Promise<Tried> {
  const place = JSON.parse((await session.transport.call({ op: "confirm" })).body) as RecordPlace;
  const { hooks = [], members = [] } = Object.groupBy(render(content, { ...order.cluster, values }), (object) =>
    content.hooks && isHook(object) ? "hooks" : "members",
  );
  const effects: Effects = { applied: [], changed: new Set(), dropped: new Map() };
  const setName = setNameOf(assignment);
  const options = { ...optionsToApply(order, content, { place, worker, rehearsal: true }), ...place, ...overrides };
  const { objects } = await createClient({ ...session, write: noting(session, setName, effects) })
    .applySet(setName, members, options)
    .catch((error: unknown) => {
      if (error instanceof ApplySetError) return error.set;
      throw error;
    });
  return { ...effects, session, options, members, hooks, objects };
}

/** A session's `write`, which notes what each write would have done. */
function noting(session: ClientSession, setName: string, effects: Effects): ClientSession["write"] {
  const { applied, changed, dropped } = effects;
  let record: KubeObject | undefined;
  return async (write: Write) => {
    const { verb, kind, key, body, before } = write;
    const ref: ObjectRef = {
      apiVersion: kind.apiVersion,
      kind: kind.kind,
      namespace: key.namespace,
      name: key.name ?? "",
    };
    // A second write of the record would build on the first, which has not happened.
    if (ref.kind === "ConfigMap" && ref.name === RECORD_PREFIX + setName) {
      record ??= await session.write(write);
      return record;
    }
    const reply = await session.write(write);
    const holder = (body as Partial<KubeObject>).metadata?.labels?.[PART_OF];
    const note = (outcome: Finding["outcome"]) => dropped.set(identityOf(ref), { ...ref, outcome });
    if (verb === "apply") {
      applied.push(body as ObjectManifest);
      // The API server keeps the time of the last apply if this one changes nothing.
      if (!before || lastAppliedAt(reply) !== lastAppliedAt(before)) changed.add(identityOf(ref));
    }
    if (verb === "merge" && holder !== undefined) note(holder === null ? "kept" : "handed over");
    if (verb !== "delete") return reply;
    note("deleted");
    // It counts as gone, or its finalizers would keep the others from being tried.
    return {} as KubeObject;
  };
}
