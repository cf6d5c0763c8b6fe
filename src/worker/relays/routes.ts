import { Hono } from "hono";
import { type Bindings, fleetOf, hubOf, reconcilerName, reconcilerOf } from "../../../durable-objects/bindings.ts";
import { messageOf } from "../../kube/errors.ts";
import { type Answer, BatchHead, BatchItem } from "../../protocol/batch.ts";
import type { ClusterRecord } from "../../protocol/cluster.ts";
import { decodeFrame, linesOf } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { isPathSegment } from "../../protocol/query.ts";
import type { Ack, Delivery } from "../../protocol/run.ts";
import { TUNNEL_BODY } from "../../protocol/signing.ts";
import { mismatchOf, OWN_VERSIONS } from "../../protocol/versions.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { runMapping } from "../../runtime/run/mapping.ts";
import { allow } from "../access/allow.ts";
import { finalizersInUse } from "../admin/hubs.ts";
import { type AppEnv, readBody, refuse } from "../http.ts";
import { streamAnswers } from "./answer-stream.ts";
import { authenticateRelay } from "./auth.ts";

const encoder = new TextEncoder();

export function relayRoutes(registry: Registry) {
  const routes = new Hono<AppEnv>().get("/v1/clusters/:id/tunnel", allow("signed"), async (c) => {
    const cluster = await authenticateRelay(c, async () => TUNNEL_BODY);
    if (c.req.header("upgrade")?.toLowerCase() !== "websocket") refuse(426, "the tunnel is a WebSocket");
    return hubOf(c.env, cluster).fetch(c.req.raw);
  });

  // This one is left out of the type, since the command posts only probes to its path.
  routes.post("/v1/clusters/:id/events", allow("signed"), async (c) => {
    let text = "";
    const body = async (): Promise<string> => {
      text = await readBody(c, LIMITS.bodyBytes);
      return text;
    };
    const head = (): BatchHead => decodeFrame(BatchHead, text.slice(0, Math.max(0, text.indexOf("\n")))).head;
    const cluster = await authenticateRelay(c, body, () => head().revision ?? 0);
    const { protocol, code, revision, origins } = head();
    const mismatch = mismatchOf("relay", { protocol }, OWN_VERSIONS);
    // A relay tries again soon after a 503, and only every few minutes after a 409.
    if (mismatch) refuse(mismatch.workerIsBehind ? 503 : 409, mismatch.message);
    const lines = linesOf(text).slice(1);
    if (lines.length > LIMITS.batchItems) refuse(413, `a batch may hold ${LIMITS.batchItems} items`);

    if (code !== registry.code(c.env) || revision !== cluster.revision) {
      const manifest = registry.manifest(c.env, cluster);
      const uses = finalizersInUse(manifest);
      if (uses.length > 0) c.executionCtx.waitUntil(fleetOf(c.env).rememberFinalizers(cluster.id, uses));
      return streamAnswers([{ manifest }]);
    }

    const batch = { env: c.env, registry, cluster, origins };
    return streamAnswers(lines.map(async (line, item) => ({ item, ...(await answerItem(batch, line)) })));
  });

  return routes;
}

interface Batch {
  env: Bindings;
  registry: Registry;
  cluster: ClusterRecord;
  origins: string[];
}

/** Never throws, so that one bad item harms no other. */
async function answerItem(batch: Batch, line: string): Promise<Answer> {
  try {
    const { head, body } = decodeFrame(BatchItem, line);
    if (head.delivery) return { ack: await deliver(batch, head.delivery, body) };
    if (!head.mapping) throw new Error("the item is neither a delivery nor a mapping");
    const found = batch.registry.find(batch.env, batch.cluster, head.mapping.controller);
    return found ? { mapped: runMapping(found.controller, head.mapping, body) } : {};
  } catch (error) {
    const fault = (error as { overloaded?: boolean } | undefined)?.overloaded ? "overloaded" : undefined;
    return { ack: { outcome: "lost", error: messageOf(error).slice(0, LIMITS.errorLength), fault } };
  }
}

async function deliver({ env, cluster, origins }: Batch, delivery: Delivery, snapshot: string): Promise<Ack> {
  const { controller, namespace = "-", name } = delivery.key;
  const objectName = reconcilerName(cluster.id, delivery.key);
  if (![controller, namespace, name].every(isPathSegment))
    return { outcome: "terminal", error: "the key is not a valid name" };
  if (encoder.encode(objectName).length > LIMITS.keyBytes) {
    return { outcome: "terminal", error: `the key is over ${LIMITS.keyBytes} bytes` };
  }
  // An epoch is the hub's time of granting it. One from the future would lock the true relay out of this key.
  if (delivery.run.epoch > Date.now() + LIMITS.clockSkewMs) return { outcome: "lost", error: "no hub gave this epoch" };
  const { id, labels, settings } = cluster;
  return reconcilerOf(env, cluster, objectName).run({ delivery, snapshot, origins, cluster: { id, labels, settings } });
}
