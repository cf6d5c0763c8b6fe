// The Worker's half of `outrigger doctor --platform`.
//
// A probe is a POST to the relay's own route, with `?probe=` and a token. It goes there so that a firewall or a proxy
// treats it as it treats the relay's batches, whatever rules it has for that path. No probe reaches the cluster's API.
import { type Context, Hono } from "hono";
import * as z from "zod";
import { type Bindings, hubOf, reconcilerOf } from "../../../durable-objects/bindings.ts";
import type { ClusterView } from "../../protocol/admin/views.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ProbeAnswers } from "../../protocol/probes.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow, requireRule } from "../access/allow.ts";
import { type AppEnv, refuse } from "../http.ts";
import { streamAnswers } from "../relays/answer-stream.ts";
import { ask, findCluster } from "./hubs.ts";
import { checked, declared } from "./input.ts";

const MAX_WAIT_MS = 45_000;
const ROUND_TRIPS = 5;
const whole = (most: number) => z.coerce.number().int().min(0).max(most);

const ProbeQuery = z.discriminatedUnion("probe", [
  z.object({ probe: z.literal("round-trip") }),
  z.object({
    probe: z.literal("runs"),
    first: whole(LIMITS.batchItems),
    count: whole(LIMITS.batchItems),
    until: whole(Number.MAX_SAFE_INTEGER),
  }),
  z.object({ probe: z.literal("stream"), ms: whole(MAX_WAIT_MS) }),
  z.object({ probe: z.literal("body") }),
  z.object({ probe: z.literal("alarm"), ms: whole(MAX_WAIT_MS) }),
]);

const isProbe = (c: Context<AppEnv>): boolean => c.req.query("probe") !== undefined;

/** Mount it before the relay's routes, to which it leaves every request that is no probe. */
export function probeRoutes(registry: Registry) {
  // A probe changes nothing, but costs as much as a batch of runs.
  const rule = allow("reconcile", { only: isProbe });
  return new Hono<AppEnv>().post(
    "/v1/clusters/:id/events",
    rule,
    declared<"query", z.infer<typeof ProbeQuery>>(),
    async (c, next) =>
      isProbe(c) ? answerProbe(c, await findCluster(c.env, registry, c.req.param("id"))) : requireRule(c, next),
  );
}

async function answerProbe(c: Context<AppEnv>, cluster: ClusterView): Promise<Response> {
  const query = checked(ProbeQuery, c.req.query());
  // No controller's name has a space, so these objects are no key's.
  const objectFor = (name: string | number) => reconcilerOf(c.env, cluster, `${cluster.id}/platform probe//${name}`);
  switch (query.probe) {
    case "round-trip":
      return c.json(await timeRoundTrips(c.env, cluster));
    case "runs": {
      const until = Math.min(query.until, Date.now() + MAX_WAIT_MS);
      const runs = Array.from({ length: query.count }, (_, i) => objectFor(query.first + i).probeHold(until));
      const started = (await Promise.all(runs)).filter(Boolean).length;
      return c.json({ started, now: Date.now() } satisfies ProbeAnswers["runs"]);
    }
    case "stream":
      return streamAnswers([{}, scheduler.wait(query.ms).then(() => ({}))]);
    case "body":
      return c.json({ bytes: await lengthOf(c.req.raw) } satisfies ProbeAnswers["body"]);
    case "alarm":
      return c.json({
        lateMs: await objectFor(crypto.randomUUID()).probeAlarm(query.ms),
      } satisfies ProbeAnswers["alarm"]);
  }
}

async function timeRoundTrips(env: Bindings, cluster: ClusterView): Promise<ProbeAnswers["round-trip"]> {
  async function median(call: () => Promise<unknown>): Promise<number> {
    const times: number[] = [];
    while (times.length < ROUND_TRIPS) {
      const startedAt = Date.now();
      await call();
      times.push(Date.now() - startedAt);
    }
    return times.sort((a, b) => a - b)[Math.floor(ROUND_TRIPS / 2)] ?? 0;
  }
  const hubMs = await median(() => hubOf(env, cluster).describe());
  const throughHubMs = await median(() => ask(env, cluster, { about: "nothing" }));
  return { hubMs, relayMs: Math.max(0, throughHubMs - hubMs) };
}

async function lengthOf(request: Request): Promise<number> {
  let bytes = 0;
  for await (const chunk of request.body ?? []) {
    bytes += chunk.length;
    if (bytes > LIMITS.bodyBytes) refuse(413, `the body is over ${LIMITS.bodyBytes} bytes`);
  }
  return bytes;
}
