// Whose a webhook configuration is. Every Worker labels its own alike, so only the URLs in them tell Workers apart.
import { resource } from "../../kube/kind.ts";

export const WEBHOOK_KINDS = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"].map((kind) =>
  resource("admissionregistration.k8s.io", "v1", kind, `${kind.toLowerCase()}s`, false),
);

export interface WebhookConfiguration {
  metadata: { name: string };
  webhooks?: { clientConfig?: { url?: string } }[];
}

/** What a registered webhook calls. The secret at the end of its URL is left out, so that this can be printed. */
export interface Callee {
  address: string | undefined;
  cluster: string | undefined;
  webhook: string | undefined;
}

function calleesOf({ webhooks = [] }: WebhookConfiguration): Callee[] {
  return webhooks.map(({ clientConfig }) => {
    const [, address, cluster, webhook] =
      /^(.+)\/v1\/clusters\/([^/]+)\/webhooks\/([^/]+)\/[^/]+$/.exec(clientConfig?.url ?? "") ?? [];
    return { address: address && plainAddress(address), cluster, webhook };
  });
}

/** One spelling for a Worker's address. */
export function plainAddress(url: string): string {
  return (URL.parse(url)?.href ?? url).replace(/\/+$/, "");
}

export function addressesOf(configurations: readonly WebhookConfiguration[]): string[] {
  return [...new Set(configurations.flatMap(calleesOf).map(({ address }) => address ?? "no Worker"))];
}

/**
 * `own` are the configurations in which every webhook is ours. `outrigger webhooks` prints two of one name, of which one
 * may be empty, and that one goes with the other. `others` are the rest, if they have a webhook.
 */
export function byOwner<T extends WebhookConfiguration>(
  all: readonly T[],
  isOurs: (callee: Callee) => boolean,
): Record<"own" | "others", T[]> {
  const byName = Map.groupBy(all, ({ metadata }) => metadata.name);
  const own = all.filter((one) => {
    const callees = (one.webhooks?.length ? [one] : (byName.get(one.metadata.name) ?? [])).flatMap(calleesOf);
    return callees.length > 0 && callees.every(isOurs);
  });
  return { own, others: all.filter((one) => one.webhooks?.length && !own.includes(one)) };
}
