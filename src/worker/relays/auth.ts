import type { Context } from "hono";
import { remember } from "../../common/remember.ts";
import { acceptsGeneration, ClusterId, type ClusterRecord } from "../../protocol/cluster.ts";
import {
  type Credential,
  deriveCredential,
  GENERATION_HEADER,
  parseCredential,
  signatureProblem,
} from "../../protocol/signing.ts";
import { type AppEnv, refuse } from "../http.ts";
import { cachedRecord } from "../record-cache.ts";

/** By cluster and generation, each with the Worker's secret that it came from. Only a correct signature adds one. */
const derived = new Map<string, { secret: string; credential: Credential }>();
const MAX_DERIVED = 5000;

/**
 * Checks a relay's signature and then, so that a forged request touches no Durable Object, that its credential has
 * not been revoked. `revision` gives the newest revision that the relay has heard of, once the body is trusted.
 */
export async function authenticateRelay(
  { env, req }: Context<AppEnv, "/:id">,
  body: () => Promise<string>,
  revision?: () => number,
): Promise<ClusterRecord> {
  const id = req.param("id");
  const generation = req.header(GENERATION_HEADER) ?? "";
  if (!/^\d{1,15}$/.test(generation) || !ClusterId.safeParse(id).success) refuse(401, "the request is not signed");

  const name = `${id}/${generation}`;
  const secret = env.OUTRIGGER_SECRET;
  const known = derived.get(name);
  const credential =
    known?.secret === secret
      ? known.credential
      : await parseCredential(await deriveCredential(secret, id, Number(generation)));
  const problem = await signatureProblem(credential.key, req.raw.headers, body);
  if (problem) refuse(401, problem);
  remember(derived, name, { secret, credential }, MAX_DERIVED);

  const record = await cachedRecord(env, id, credential.generation, revision);
  if (!record) refuse(401, `cluster ${id} is not enrolled`);
  if (!acceptsGeneration(record, credential.generation, Date.now())) refuse(401, "this credential has been revoked");
  return record;
}
