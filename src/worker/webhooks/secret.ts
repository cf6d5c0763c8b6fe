import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import { acceptsGeneration, type ClusterRecord } from "../../protocol/cluster.ts";
import { deriveSecret, sameSecret } from "../../protocol/signing.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { findCluster, updateCluster } from "../admin/hubs.ts";
import { refuse } from "../http.ts";
import { cachedRecord } from "../record-cache.ts";

// An API server can be given no header, query or password for a webhook, so the secret is the end of the URL's path.
// It has a generation of its own: were it the relay's, rotating that credential would cut off the API server, and
// with `failurePolicy: Fail` stop the cluster's writes.

/** One for each webhook of each cluster, as the API server quotes the URL to its users when a call fails. */
export async function webhookSecret(env: Bindings, id: string, webhook: string, generation: number): Promise<string> {
  const secret = await deriveSecret(env.OUTRIGGER_SECRET, "webhook", id, webhook, generation);
  return `${generation}.${secret.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}

/** Gives a cluster with a generation for its secrets, which is new if it had none or `overlapMs` is given. */
export async function withGeneration(
  env: Bindings,
  registry: Registry,
  id: string,
  overlapMs: number | undefined,
): Promise<ClusterRecord> {
  const cluster = await findCluster(env, registry, id);
  if (cluster.webhooks && overlapMs === undefined) return cluster;
  const generation = await fleetOf(env).nextGeneration();
  return updateCluster(env, registry, id, ({ webhooks: current }) => {
    if (!current) return { webhooks: { generation } };
    if (overlapMs === undefined) return {};
    return { webhooks: { generation, previous: { generation: current.generation, until: Date.now() + overlapMs } } };
  });
}

/** Checks the secret and then, so that a forged request touches no Durable Object, that it has not been revoked. */
export async function authenticateApiServer(
  env: Bindings,
  { id, name, secret }: Record<"id" | "name" | "secret", string>,
): Promise<ClusterRecord> {
  const generation = Number.parseInt(secret, 10);
  if (!sameSecret(secret, await webhookSecret(env, id, name, generation))) refuse(401, "the URL's secret is wrong");

  const record = await cachedRecord(env, id, generation);
  if (record?.webhooks && acceptsGeneration(record.webhooks, generation, Date.now())) return record;
  return refuse(401, "the URL's secret has been revoked");
}
