import type { Context } from "hono";
import { sha256 } from "hono/utils/crypto";
import { type Bindings, fleetOf } from "../../../durable-objects/bindings.ts";
import type { StoredToken } from "../../../durable-objects/fleet/token-store.ts";
import { meetsAll } from "../../kube/selector.ts";
import { ACTIONS } from "../../protocol/access.ts";
import type { Caller } from "../../protocol/admin/views.ts";
import type { ClusterRecord } from "../../protocol/cluster.ts";
import { deriveSecret, sameSecret } from "../../protocol/signing.ts";
import type { AppEnv } from "../http.ts";

// The two built-in tokens are secrets of the Worker. A named token is `ort_NAME.RANDOM.SEAL`. Its seal lets the Worker
// refuse a forged one without touching Fleet. Fleet holds its digest, so the Worker's secret alone cannot make one.

export const BUILT_IN_TOKENS = ["admin", "read"] as const;
type BuiltIn = (typeof BUILT_IN_TOKENS)[number];

const NAMED_TOKEN = /^(ort_([a-z0-9-]{1,63})\.[\w-]{36})\.(.+)$/;

export function builtInToken(env: Bindings, name: BuiltIn): string | undefined {
  return (name === "admin" ? env.OUTRIGGER_ADMIN_TOKEN : env.OUTRIGGER_READ_TOKEN) || undefined;
}

export function builtInCaller(name: BuiltIn): Caller {
  return { name, actions: name === "admin" ? [...ACTIONS] : ["read"] };
}

export async function mintToken(env: Bindings, name: string): Promise<{ text: string; digest: string }> {
  const claim = `ort_${name}.${crypto.randomUUID()}`;
  const text = `${claim}.${await sealOf(env, claim)}`;
  return { text, digest: await digestOf(text) };
}

/** Who holds the request's bearer token, if it is valid. */
export async function callerOfToken(c: Context<AppEnv>): Promise<Caller | undefined> {
  const [, given = ""] = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "") ?? [];
  const builtIn = BUILT_IN_TOKENS.find((name) => {
    const token = builtInToken(c.env, name);
    return token !== undefined && sameSecret(given, token);
  });
  if (builtIn) return builtInCaller(builtIn);
  const [, claim, name = "", seal = ""] = NAMED_TOKEN.exec(given) ?? [];
  if (!claim || !sameSecret(seal, await sealOf(c.env, claim))) return undefined;
  const digest = await digestOf(given);
  return namedCaller(c.env, name, (stored) => sameSecret(digest, stored.digest));
}

/** Asks Fleet every time, so that revoking a token takes effect at once. */
export async function namedCaller(
  env: Bindings,
  name: string,
  isProved: (stored: StoredToken) => boolean,
): Promise<Caller | undefined> {
  const stored = await fleetOf(env).findToken(name);
  if (!stored || !isProved(stored) || (stored.expiresAt ?? Number.POSITIVE_INFINITY) <= Date.now()) return undefined;
  const { generation, actions, clusters, ids } = stored;
  return { name, generation, actions, clusters, ids };
}

export function coversFleet({ clusters, ids }: Caller): boolean {
  return clusters === undefined && ids === undefined;
}

export function coversCluster({ clusters, ids }: Caller, cluster: Pick<ClusterRecord, "id" | "labels">): boolean {
  return (ids?.includes(cluster.id) ?? true) && meetsAll(clusters, cluster.labels);
}

async function sealOf(env: Bindings, claim: string): Promise<string> {
  return (await digestOf(await deriveSecret(env.OUTRIGGER_SECRET, "token", claim))).slice(0, 32);
}

async function digestOf(text: string): Promise<string> {
  return String(await sha256(text));
}
