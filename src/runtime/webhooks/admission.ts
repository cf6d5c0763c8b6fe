import { type Duration, parseDuration } from "../../kube/duration.ts";
import { isSecret, type Kind } from "../../kube/kind.ts";
import type { KubeObject, ObjectMeta } from "../../kube/object.ts";
import { DNS_LABEL } from "../../kube/object.ts";
import { type LabelRequirement, requirementsOf, type Selector } from "../../kube/selector.ts";
import { declaring, need } from "../declare/declaration.ts";
import type { AdmissionContext, Operation } from "./admission-context.ts";
import { type Handler, reviewAdmission } from "./admission-review.ts";
import type { Webhook, WebhookEndpoint } from "./webhook.ts";

export type { AdmissionContext };

/** An object on its way in. Until it is stored it may have no uid, no resourceVersion and, with `generateName`, no name. */
export type Admitted<T> = Omit<T, "metadata"> & { metadata: Partial<ObjectMeta> };

interface AdmissionOptions<T extends KubeObject> {
  /** Appears in the API server's messages. */
  name: string;
  for: Kind<T, KubeObject>;
  /** What the API server does when the Worker is out of reach or the handler throws: refuse the request, or go on. */
  failurePolicy: "Fail" | "Ignore";
  /** Default: `CREATE` and `UPDATE`. */
  operations?: readonly Operation[];
  /** Writes to these are reviewed too. */
  subresources?: readonly ("status" | "ephemeralcontainers" | "resize")[];
  /** Review only objects with these labels. */
  labels?: Selector;
  /** Review only objects whose namespace has these labels. */
  namespaceLabels?: Selector;
  /** CEL conditions that must all hold. The API server checks them, which saves a call. */
  matchConditions?: readonly { name: string; expression: string }[];
  /** Whole seconds, up to 30. Default: 10s. */
  timeout?: Duration;
  /** Register only in clusters with these labels. */
  clusters?: Selector;
  /** Agrees that the data of every matching Secret is sent to the Worker. */
  allowSecrets?: boolean;
}

// biome-ignore lint/suspicious/noConfusingVoidType: lets a handler end without a return statement
type Returned<T> = T | void | Promise<T | void>;

export interface ValidatingOptions<T extends KubeObject> extends AdmissionOptions<T> {
  /** Allows the request unless it calls `deny`. In a delete, `object` is the one being deleted. */
  validate(object: Admitted<T>, context: AdmissionContext<T>): Returned<undefined>;
}

export interface MutatingOptions<T extends KubeObject> extends AdmissionOptions<T> {
  operations?: readonly ("CREATE" | "UPDATE")[];
  /** `IfNeeded` runs it again if a later webhook changes the object. Default: `Never`. */
  reinvocationPolicy?: "Never" | "IfNeeded";
  /** Edits the object, or returns another. It runs before validation, so required fields may still be missing. */
  mutate(object: Admitted<T>, context: AdmissionContext<T>): Returned<Admitted<T>>;
}

/**
 * Declares a webhook that may refuse a request.
 *
 * @example
 * const owned = defineValidatingWebhook({
 *   name: "owned",
 *   for: Deployment,
 *   failurePolicy: "Fail",
 *   validate({ metadata }, { deny }) {
 *     if (!metadata.labels?.team) deny("add a team label");
 *   },
 * });
 */
export function defineValidatingWebhook<T extends KubeObject>(options: ValidatingOptions<T>): Webhook {
  return defineAdmission("Validating", options, options.validate as Handler);
}

/**
 * Declares a webhook that changes objects before they are stored.
 *
 * @example
 * const stamped = defineMutatingWebhook({
 *   name: "stamped",
 *   for: Deployment,
 *   failurePolicy: "Ignore",
 *   mutate({ metadata }, { cluster }) {
 *     metadata.labels = { ...metadata.labels, cluster: cluster.id };
 *   },
 * });
 */
export function defineMutatingWebhook<T extends KubeObject>(options: MutatingOptions<T>): Webhook {
  return defineAdmission("Mutating", options, options.mutate as Handler);
}

type AnyOptions = AdmissionOptions<KubeObject> & { reinvocationPolicy?: string };

function defineAdmission(type: "Validating" | "Mutating", options: AnyOptions, handler: Handler): Webhook {
  const { name, for: kind, clusters } = options;
  declaring(`webhook "${name}"`, () => check(type, options, handler));
  return {
    name,
    clusters,
    register: (endpoint) => ({ type, entry: entryOf(options, endpoint) }),
    review: (body, context) => reviewAdmission({ kind, handler, mutates: type === "Mutating" }, body, context),
  };
}

function check(type: string, options: AnyOptions, handler: Handler): void {
  const { name, for: kind, failurePolicy, operations = ["CREATE"], timeout = "1s" } = options;
  need(DNS_LABEL.test(name ?? ""), "a name is up to 63 lower-case letters, digits and -");
  need(kind?.plural, "`for` must be a kind");
  need(typeof handler === "function", `\`${type === "Mutating" ? "mutate" : "validate"}\` must be a function`);
  need(
    failurePolicy === "Fail" || failurePolicy === "Ignore",
    'set `failurePolicy` to "Fail" or "Ignore": it decides what happens while the Worker cannot be reached',
  );
  need(
    !isSecret(kind) || options.allowSecrets === true,
    "the API server would send the data of Secrets to the Worker; set `allowSecrets: true` if you mean that",
  );
  const possible = type === "Mutating" ? ["CREATE", "UPDATE"] : ["CREATE", "UPDATE", "DELETE"];
  need(
    operations.length > 0 && operations.every((operation) => possible.includes(operation)),
    `\`operations\` must be some of ${possible.join(", ")}`,
  );
  const seconds = parseDuration(timeout) / 1000;
  need(Number.isInteger(seconds) && seconds >= 1 && seconds <= 30, "`timeout` must be whole seconds, from 1s to 30s");
  for (const selector of [options.labels, options.namespaceLabels, options.clusters]) requirementsOf(selector);
}

function entryOf(options: AnyOptions, { clientConfig, skippedNamespaces }: WebhookEndpoint) {
  const { for: kind, operations = ["CREATE", "UPDATE"], subresources = [], labels, matchConditions } = options;
  const skipped = { key: "kubernetes.io/metadata.name", operator: "NotIn", values: skippedNamespaces };
  return {
    // The API server wants three segments.
    name: `${options.name}.webhooks.outrigger`,
    clientConfig,
    rules: [
      {
        apiGroups: [kind.group],
        apiVersions: [kind.version],
        resources: [kind.plural, ...subresources.map((subresource) => `${kind.plural}/${subresource}`)],
        operations: [...operations],
        scope: kind.namespaced ? "Namespaced" : "Cluster",
      },
    ],
    // Requests for the kind's other versions are converted to this one, so none goes unreviewed.
    matchPolicy: "Equivalent",
    namespaceSelector: labelSelector([skipped, ...requirementsOf(options.namespaceLabels)]),
    objectSelector: labels && labelSelector(requirementsOf(labels)),
    matchConditions: matchConditions && [...matchConditions],
    failurePolicy: options.failurePolicy,
    reinvocationPolicy: options.reinvocationPolicy,
    timeoutSeconds: parseDuration(options.timeout ?? "10s") / 1000,
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
  };
}

function labelSelector(requirements: LabelRequirement[]) {
  return { matchExpressions: requirements.map(({ values, ...rest }) => ({ ...rest, values: values && [...values] })) };
}
