/** Applies a placement to one cluster as a dry run. It is no key's run: the Worker calls the relay, and stores nothing. */
import { abridged, isApiError, messageOf } from "../../kube/errors.ts";
import { type KubeObject, valuesAt } from "../../kube/object.ts";
import { groupOf } from "../../kube/owner.ts";
import { RECORD_PREFIX } from "../../protocol/apply-set.ts";
import type { Passed } from "../../protocol/calls.ts";
import type { ClusterValues } from "../../protocol/cluster-values.ts";
import { SecretValues } from "../../protocol/secret-values.ts";
import { isHook } from "../../runtime/apply-set/hooks/annotations.ts";
import {
  groupKindOf,
  identitiesOf,
  identityOf,
  type ObjectManifest,
  type ObjectRef,
} from "../../runtime/apply-set/manifest.ts";
import { PART_OF } from "../../runtime/apply-set/membership.ts";
import { DEFINITION, isGuard } from "../../runtime/apply-set/order.ts";
import { type AppliedObject, ApplySetError } from "../../runtime/apply-set/types.ts";
import { createClient } from "../../runtime/client/client.ts";
import { type ClientSession, createSession, type Write } from "../../runtime/client/session.ts";
import { createTransport } from "../../runtime/run/transport.ts";
import type { Order } from "../model/host.ts";
import { type Content, render } from "../model/render.ts";
import type { Finding, Validation } from "../model/validation.ts";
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
  /** By identity. */
  dropped: Map<string, Finding>;
}

export async function validate(trial: Trial, deadlineMs = DEADLINE_MS): Promise<Validation> {
  const cluster = trial.order.cluster.id;
  const secrets = new SecretValues();
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`it did not finish within ${deadlineMs / 1000} s`)), deadlineMs);
  const transport = createTransport(trial.send, late.signal, { secrets });
  const brief = (text: string): string => abridged(secrets.redact(text), MESSAGE_LENGTH);
  try {
    const session = createSession({ transport, secrets, fieldManager: placementController.fieldManager });
    const findings = await tryOut(trial, session);
    return { cluster, findings: findings.map((one) => ({ ...one, message: one.message && brief(one.message) })) };
  } catch (error) {
    return { cluster, error: brief(messageOf(error)), findings: [] };
  } finally {
    clearTimeout(timer);
    late.abort();
  }
}

async function tryOut(
  { assignment, order, content, values, worker }: Trial,
  session: ClientSession,
): Promise<Finding[]> {
  const place = JSON.parse((await session.transport.call({ op: "confirm" })).body) as RecordPlace;
  const { hooks = [], members = [] } = Object.groupBy(render(content, { ...order.cluster, values }), (object) =>
    content.hooks && isHook(object) ? "hooks" : "members",
  );
  const effects: Effects = { applied: [], dropped: new Map() };
  const setName = setNameOf(assignment);
  const { objects } = await createClient({ ...session, write: noting(session, setName, effects) })
    .applySet(setName, members, {
      ...optionsToApply(order, content, { place, worker, rehearsal: true }),
      // Nothing starts in a dry run, and dropped objects get their turn only beside healthy ones.
      health: () => ({ health: "healthy" }),
    })
    .catch((error: unknown) => {
      if (error instanceof ApplySetError) return error.set;
      throw error;
    });

  // An apply set lists the wanted objects first, and then the dropped ones that are still there.
  const findings = new Map(effects.dropped);
  const coming = [...effects.applied, ...hooks];
  const dropsGuard = [...effects.dropped.values()].some((one) => isGuard(one) && one.outcome === "deleted");
  for (const [index, object] of objects.entries()) {
    const { apiVersion, kind, namespace, name, error, message } = object;
    const ref = { apiVersion, kind, namespace, name };
    const note = (outcome: Finding["outcome"], message?: string) =>
      findings.set(identityOf(ref), { ...ref, outcome, message });
    const excuse = error && (excuseFor(object, coming, dropsGuard) ?? fromDependency(object, content));
    if (error) note(excuse ? "unchecked" : "refused", excuse ?? message);
    else if (index >= members.length) note("deleted");
    else if (findings.get(identityOf(ref))?.outcome === "deleted") note("replaced");
  }
  // A member that becomes a hook is let go. The apply set was not shown the hooks, so it took that one for dropped.
  for (const identity of identitiesOf(hooks, content.namespace))
    if (findings.get(identity)?.outcome === "deleted") findings.delete(identity);
  return [...findings.values()];
}

/** A session's `write`, which notes what each write would have done. */
function noting(session: ClientSession, setName: string, { applied, dropped }: Effects): ClientSession["write"] {
  let record: KubeObject | undefined;
  return async (write: Write) => {
    const { verb, kind, key, body } = write;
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
    if (verb === "apply") applied.push(body as ObjectManifest);
    if (verb === "merge" && holder !== undefined) note(holder === null ? "kept" : "handed over");
    if (verb !== "delete") return reply;
    note("deleted");
    // It counts as gone, or its finalizers would keep the others from being tried.
    return {} as KubeObject;
  };
}

/** A dependency is often applied together with the placement that needs it. */
function fromDependency({ error }: AppliedObject, { dependsOn }: Content): string | undefined {
  const isMissing = dependsOn && isApiError(error, "NotServed", "NotFound");
  return isMissing ? `its kind or Namespace is missing, and may come with ${dependsOn.join(" or ")}` : undefined;
}

/** Why a refusal says nothing about the real rollout, in which `coming` is applied and dropped objects do go. */
function excuseFor(object: AppliedObject, coming: readonly ObjectManifest[], dropsGuard: boolean): string | undefined {
  const { error, message = "" } = object;
  const defines = (one: ObjectManifest): boolean =>
    groupKindOf(one) === DEFINITION &&
    valuesAt(one, "spec.group").includes(groupOf(object.apiVersion)) &&
    valuesAt(one, "spec.names.kind").includes(object.kind);
  const isAboutSchema = isApiError(error, "NotServed", "Invalid", "Unknown");
  if (isAboutSchema && coming.some(defines)) return "this change brings its CRD, or changes it";
  const holds = (one: ObjectManifest): boolean =>
    groupKindOf(one) === "Namespace" && one.metadata.name === object.namespace;
  if (isApiError(error, "NotFound") && coming.some(holds)) return "this change creates its Namespace";
  // As when a Pod names a new ServiceAccount, or a binding a new Role.
  const [, missing] = /"([^"]+)" not found|with name (\S+) was found/.exec(message)?.filter(Boolean) ?? [];
  const needed = coming.find((one) => one.metadata.name === missing && groupKindOf(one) !== "Namespace");
  if (needed && !isApiError(error, "Invalid")) return `it needs ${missing}, which this change creates`;
  if (message.includes(" was in its way: ")) return message;
  const isByGuard = /admission webhook|failed calling webhook|ValidatingAdmissionPolicy/.test(message);
  return dropsGuard && isByGuard
    ? `this change first deletes a webhook or policy, and until then: ${message}`
    : undefined;
}
