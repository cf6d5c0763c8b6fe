/** What a cluster would refuse, delete or keep if it were given a revision. */
import { isApiError } from "../../kube/errors.ts";
import { valuesAt } from "../../kube/object.ts";
import { groupOf } from "../../kube/owner.ts";
import { groupKindOf, identitiesOf, identityOf, type ObjectManifest } from "../../runtime/apply-set/manifest.ts";
import { DEFINITION, isGuard } from "../../runtime/apply-set/order.ts";
import type { AppliedObject } from "../../runtime/apply-set/types.ts";
import type { Content } from "../model/render.ts";
import type { Finding, Validation } from "../model/validation.ts";
import { runTrial, type Trial, type Tried } from "./trial.ts";

export async function validate(trial: Trial, deadlineMs?: number): Promise<Validation> {
  // Nothing starts in a dry run, and dropped objects get their turn only beside healthy ones.
  const health = () => ({ health: "healthy" }) as const;
  const { items, ...failure } = await runTrial(trial, { health }, (one) => findingsIn(one, trial.content), deadlineMs);
  return { cluster: trial.order.cluster.id, ...failure, findings: items };
}

function findingsIn({ applied, dropped, members, hooks, objects }: Tried, content: Content): Finding[] {
  const findings = new Map(dropped);
  const coming = [...applied, ...hooks];
  const dropsGuard = [...dropped.values()].some((one) => isGuard(one) && one.outcome === "deleted");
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
