// What injectors, operators and cloud providers write into webhook configurations, APIServices and CRDs.
import { deepEqual, isRecord, own } from "../../../kube/object.ts";
import { groupKindOf, type ObjectManifest } from "../manifest.ts";
import { DEFINITION } from "../order.ts";
import { below, type Path, type Spot, spotsAt } from "./spots.ts";

const IN_WEBHOOK = ["clientConfig", "caBundle"];
const CA_BUNDLES: Readonly<Record<string, Path>> = {
  "MutatingWebhookConfiguration.admissionregistration.k8s.io": ["webhooks", "*", ...IN_WEBHOOK],
  "ValidatingWebhookConfiguration.admissionregistration.k8s.io": ["webhooks", "*", ...IN_WEBHOOK],
  "APIService.apiregistration.k8s.io": ["spec", "caBundle"],
  [DEFINITION]: ["spec", "conversion", "webhook", ...IN_WEBHOOK],
};
const ASKS_FOR_INJECTION = /^(cert-manager\.io\/inject-|service\.(alpha|beta)\.openshift\.io\/inject-cabundle$)/;

/** Whether a `caBundle` is given, and holds no certificate. */
function isPlaceholder(bundle: unknown): boolean {
  try {
    return typeof bundle === "string" && !atob(bundle).includes("-----BEGIN");
  } catch {
    return true;
  }
}

function bundlesIn(root: Spot): Spot[] {
  const path = own(CA_BUNDLES, groupKindOf(root.wanted as ObjectManifest));
  return path ? spotsAt(root, path) : [];
}

/** The stored CA bundles that the manifest has no say in. */
export function injectedBundles(root: Spot): Path[] {
  const { annotations } = (root.wanted as ObjectManifest).metadata;
  const asks = Object.entries(annotations ?? {}).some(
    ([key, value]) => ASKS_FOR_INJECTION.test(key) && value !== "false",
  );
  return bundlesIn(root).flatMap(({ path, wanted, live }) => (live && (asks || isPlaceholder(wanted)) ? [path] : []));
}

/** The API server does not serve a CRD's kind while its bundle is a placeholder. */
export function unusableBundles(root: Spot): Path[] {
  if (groupKindOf(root.wanted as ObjectManifest) !== DEFINITION) return [];
  return bundlesIn(root).flatMap(({ path, wanted, live }) => (!live && isPlaceholder(wanted) ? [path] : []));
}

function webhooksIn(root: Spot): Spot[] {
  const [first] = own(CA_BUNDLES, groupKindOf(root.wanted as ObjectManifest)) ?? [];
  return first === "webhooks" ? spotsAt(root, ["webhooks", "*"]) : [];
}

/** Whoever injects a webhook's CA may then switch the webhook on, as istiod and the patch Jobs of some charts do. */
export function failurePolicies(root: Spot): { policy: Spot; bundle: Spot }[] {
  return webhooksIn(root).map((webhook) => ({
    policy: below(webhook, "failurePolicy"),
    bundle: IN_WEBHOOK.reduce(below, webhook),
  }));
}

function termsOf(selector: unknown): Record<string, unknown>[] {
  return isRecord(selector) && Array.isArray(selector.matchExpressions)
    ? selector.matchExpressions.filter(isRecord)
    : [];
}

/** The selectors to which AKS has added terms, each as it should be: the manifest's, with those terms. */
export function selectorsOnAks(root: Spot): { path: Path; selector: object; isStored: boolean }[] {
  const selectors = webhooksIn(root).flatMap((hook) => [
    below(hook, "namespaceSelector"),
    below(hook, "objectSelector"),
  ]);
  return selectors.flatMap((spot) => {
    const { wanted, live, owned } = spot;
    if (!isRecord(wanted) || !isRecord(live)) return [];
    const [given, stored] = [termsOf(wanted), termsOf(live)];
    const isAzure = ({ key }: Record<string, unknown>): boolean => String(key).startsWith("kubernetes.azure.com/");
    // Charts use `control-plane` too, and a revision must be able to drop their term.
    const mayBeAks = !owned || stored.some(isAzure);
    const added = stored.filter(
      (term) =>
        (isAzure(term) || (mayBeAks && term.key === "control-plane")) &&
        (term.operator === "NotIn" || term.operator === "DoesNotExist") &&
        !given.some((one) => deepEqual(one, term)),
    );
    if (added.length === 0) return [];
    const rest = stored.filter((term) => !added.includes(term));
    const isStored = deepEqual(given, rest) && deepEqual(wanted.matchLabels ?? {}, live.matchLabels ?? {});
    return [{ path: spot.path, selector: { ...wanted, matchExpressions: [...given, ...added] }, isStored }];
  });
}
