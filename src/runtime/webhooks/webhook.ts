import type { MutatingWebhook, WebhookClientConfig } from "../../kube/api-types.ts";
import type { Kind } from "../../kube/kind.ts";
import type { Selector } from "../../kube/selector.ts";
import type { Context } from "../declare/context.ts";

/** What every webhook's handler is given. */
export type WebhookContext = Pick<Context, "cluster" | "env" | "log">;

/** Where a cluster's API server finds a webhook, and what it must never send there. */
export interface WebhookEndpoint {
  clientConfig: WebhookClientConfig;
  skippedNamespaces: readonly string[];
}

/** A webhook's part of what is applied to a cluster. */
export type Registration =
  { type: "Validating" | "Mutating"; entry: MutatingWebhook } | { type: "Conversion"; manifest: object };

/**
 * A checked webhook, ready for `createOperator`. It carries the code that serves it, so a Worker with no webhooks
 * bundles none of that.
 */
export interface Webhook {
  readonly name: string;
  /** @internal */
  readonly clusters?: Selector | undefined;
  /** @internal Those that a conversion webhook converts between. */
  readonly versions?: readonly Kind[];
  /** @internal */
  register(endpoint: WebhookEndpoint): Registration;
  /** @internal Answers a review, as JSON text. Throws if the handler fails, which leaves it to `failurePolicy`. */
  review(body: string, context: WebhookContext): Promise<string>;
}

export function webhooksByName(webhooks: readonly Webhook[]): ReadonlyMap<string, Webhook> {
  const byName = new Map<string, Webhook>();
  for (const webhook of webhooks) {
    if (typeof webhook?.review !== "function") {
      throw new TypeError("`webhooks` takes what defineValidatingWebhook and its siblings return");
    }
    if (byName.has(webhook.name)) throw new TypeError(`two webhooks are named "${webhook.name}"`);
    byName.set(webhook.name, webhook);
  }
  return byName;
}
