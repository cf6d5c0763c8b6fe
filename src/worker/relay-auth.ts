import { type Bindings, hubOf } from "../../durable-objects/bindings.ts";
import { acceptsGeneration, ClusterId, type ClusterRecord } from "../protocol/cluster.ts";
import { TIMING } from "../protocol/limits.ts";
import {
  type Credential,
  deriveCredential,
  GENERATION_HEADER,
  parseCredential,
  signatureProblem,
} from "../protocol/signing.ts";
import { refuse } from "./http.ts";

interface Known {
  /** The Worker's secret, from which the credential came. */
  secret: string;
  credential: Credential;
  record: ClusterRecord | undefined;
  until: number;
}

/** By cluster and generation. Only a correctly signed request adds to it. */
const known = new Map<string, Known>();
const MAX_KNOWN = 5000;

/**
 * Checks a relay's signature and then, so that a forged request touches no Durable Object, that its credential has
 * not been revoked. `revision` gives the newest revision that the relay has heard of, once the body is trusted.
 */
export async function authenticateRelay(
  env: Bindings,
  request: Request,
  id: string,
  body: () => Promise<string>,
  revision: () => number = () => 0,
): Promise<ClusterRecord> {
  const header = (name: string): string | undefined => request.headers.get(name) ?? undefined;
  const generation = header(GENERATION_HEADER) ?? "";
  if (!/^\d{1,15}$/.test(generation) || !ClusterId.safeParse(id).success) refuse(401, "the request is not signed");

  const name = `${id}/${generation}`;
  const secret = env.OUTRIGGER_SECRET;
  let entry = known.get(name)?.secret === secret ? known.get(name) : undefined;
  const credential =
    entry?.credential ?? (await parseCredential(await deriveCredential(secret, id, Number(generation))));
  const problem = await signatureProblem(credential.key, header, body);
  if (problem) refuse(401, problem);

  if (!entry || entry.until < Date.now() || (entry.record && entry.record.revision < revision())) {
    const until = Date.now() + TIMING.clusterCache;
    entry = { secret, credential, until, record: (await hubOf(env, { id }).describe())?.record };
    if (known.size >= MAX_KNOWN) known.clear();
    known.set(name, entry);
  }
  const { record } = entry;
  if (!record) refuse(401, `cluster ${id} is not enrolled`);
  if (!acceptsGeneration(record, credential.generation, Date.now())) refuse(401, "this credential has been revoked");
  return record;
}
