import { Hono } from "hono";
import * as z from "zod";
import { parseDuration } from "../../kube/duration.ts";
import { messageOf } from "../../kube/errors.ts";
import { schemas } from "../../kube/schemas.ts";
import type { WebhookObject } from "../../protocol/admin/views.ts";
import { ProtocolError } from "../../protocol/frames.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { createLogger } from "../../runtime/observe/reporting.ts";
import { REGISTER_AGAIN, type Registration, type Webhook } from "../../runtime/webhooks/webhook.ts";
import { allow } from "../access/allow.ts";
import { body, DnsLabel } from "../admin/input.ts";
import { type AppEnv, readBody, refuse } from "../http.ts";
import { authenticateApiServer, webhookSecret, withGeneration } from "./secret.ts";
import { countReview } from "./tally.ts";

const Wanted = z.strictObject({
  url: z
    .url({ protocol: /^https$/, error: "an API server calls only https URLs" })
    .regex(/^[^?#@]*$/, "an API server takes no query, fragment or user in a URL"),
  /** By default the relay's namespace, as `join` has it, so that a second Worker does not replace the first one's. */
  name: DnsLabel.optional(),
  relayNamespace: DnsLabel.default("outrigger"),
  caBundle: z.base64().optional(),
  /** Replaces the secrets, and keeps the old ones working for this long. */
  rotate: z.strictObject({ overlap: schemas.duration().default("24h") }).optional(),
});

export function webhookRoutes(registry: Registry, webhooks: ReadonlyMap<string, Webhook>) {
  return new Hono<AppEnv>()
    .post("/v1/clusters/:id/webhooks/:name/:secret", allow("signed"), async (c) => {
      const startedAt = Date.now();
      const { id, labels } = await authenticateApiServer(c.env, c.req.param());
      const name = c.req.param("name");
      // Failures are plain text, which the API server passes on to its user.
      const webhook = webhooks.get(name);
      if (!webhook) return c.text(`the Worker has no webhook ${name}: ${REGISTER_AGAIN}`, 500);
      const review = await readBody(c, LIMITS.bodyBytes);
      const log = createLogger({ cluster: id, webhook: name });
      let code = 500;
      try {
        const answer = await webhook.review(review, { cluster: { id, labels }, env: c.env, log });
        code = 200;
        return c.body(answer, 200, { "content-type": "application/json" });
      } catch (error) {
        if (error instanceof ProtocolError) throw error;
        log.error("webhook failed", { error, stack: error instanceof Error ? error.stack : undefined });
        return c.text(messageOf(error).slice(0, LIMITS.errorLength), 500);
      } finally {
        c.executionCtx.waitUntil(countReview(c.env, id, { webhook: name, code, durationMs: Date.now() - startedAt }));
      }
    })

    .get("/v1/webhooks", allow("read", { filtered: true }), (c) =>
      c.json({ webhooks: [...webhooks.keys()].map((name) => ({ name })) }),
    )

    .post("/v1/clusters/:id/webhooks", allow("enrol", { audit: "webhooks" }), body(Wanted), async (c) => {
      const { url, name, relayNamespace, caBundle, rotate } = c.req.valid("json");
      if (rotate) c.set("audit", { detail: `rotate, with an overlap of ${rotate.overlap}` });
      const overlapMs = rotate && parseDuration(rotate.overlap);
      const { id, labels, webhooks: issued } = await withGeneration(c.env, registry, c.req.param("id"), overlapMs);
      if (!issued) refuse(409, `cluster ${id} has just been enrolled anew: try again`);

      const skippedNamespaces = [...new Set(["kube-system", relayNamespace])];
      const registrations: Registration[] = [];
      for (const webhook of webhooks.values()) {
        const secret = await webhookSecret(c.env, id, webhook.name, issued.generation);
        const address = `${url.replace(/\/+$/, "")}/v1/clusters/${id}/webhooks/${webhook.name}/${secret}`;
        const registration = webhook.register({ clientConfig: { url: address, caBundle }, skippedNamespaces, labels });
        if (registration) registrations.push(registration);
      }
      return c.json({ items: manifestsOf(name ?? relayNamespace, registrations) });
    });
}

/** Has both configurations even if one is empty, so that applying them withdraws a webhook that is gone. */
function manifestsOf(name: string, registrations: Registration[]): WebhookObject[] {
  const configurations = (["Mutating", "Validating"] as const).map((type) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: `${type}WebhookConfiguration`,
    metadata: { name, labels: { "app.kubernetes.io/managed-by": "outrigger" } },
    webhooks: registrations.flatMap((one) => (one.type === type ? [one.entry] : [])),
  }));
  return [
    ...registrations.flatMap((one) => (one.type === "Conversion" ? [one.manifest as WebhookObject] : [])),
    ...configurations,
  ];
}
