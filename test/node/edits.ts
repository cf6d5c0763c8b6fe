// A stream of edits to Notes, and the checks that the relays lose none of them and write in turn.

import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
// biome-ignore lint/style/noRestrictedImports: it sets the pace of the edits, and no check depends on it
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { readServingCertificate } from "../../src/testing/credentials.ts";
import { Note } from "../compatibility/operator.ts";
import { eventually } from "../support/eventually.ts";
import { apply, client, directory, kubectl, NODE_IP } from "./node.ts";

/** Between the end of one edit and the next. A gap can seem this much shorter than it was. */
const PAUSE_MS = 200;
/** Edited side by side, so that an event is likely to catch an edit on its way. */
const NOTES = 4;

/**
 * Has the API server tell a webhook of every status that is written to a Note whose name begins with `name`, and from
 * which Pod's token. So the record of who wrote does not rest on what the relays say of themselves.
 */
async function witness(namespace, name) {
  const { cert, key } = await readServingCertificate(directory);
  const pods = [];
  const server = createServer({ cert, key }, async (call, response) => {
    const { request, ...review } = await json(call);
    const [pod] = request.userInfo.extra?.["authentication.kubernetes.io/pod-name"] ?? [];
    if (request.name.startsWith(name) && pod !== pods.at(-1)) pods.push(pod);
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ ...review, response: { uid: request.uid, allowed: true } }));
  });
  await once(server.listen(0, NODE_IP), "listening");
  const webhook = {
    name: "witness.outrigger.dev",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { url: `https://${NODE_IP}:${server.address().port}`, caBundle: cert.toString("base64") },
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    rules: [{ apiGroups: [Note.group], apiVersions: ["*"], operations: ["UPDATE"], resources: ["notes/status"] }],
  };
  const kind = "ValidatingWebhookConfiguration";
  await apply([{ apiVersion: "admissionregistration.k8s.io/v1", kind, metadata: { name }, webhooks: [webhook] }]);
  return {
    pods,
    async stop() {
      await kubectl("delete", kind, name);
      server.close().closeAllConnections();
    },
  };
}

/** A Note whose every edit awaits its own reconcile, so that no later edit can make up for one that is lost. */
function editor(metadata) {
  const reconciled = async () => (await client.get(Note, metadata)).status?.texts;
  const texts = [];
  return {
    /** Gives how long the reconcile took to show. */
    async edit() {
      const text = `${texts.length}`;
      texts.push(text);
      await client.apply(Note, { metadata, spec: { text } });
      const editedAt = performance.now();
      await eventually(reconciled, { message: "an edit was lost" }).toContain(text);
      const waitedMs = performance.now() - editedAt;
      await sleep(PAUSE_MS);
      return waitedMs;
    },
    /** The controller keeps the texts in its store. */
    expectAllStored: async () => expect(await reconciled()).toEqual(texts),
  };
}

/** Edits new Notes from before `event` until after it. Reports the longest wait, and gives the Pods that wrote, in order. */
export async function duringEdits(namespace, event) {
  const prefix = `note-${crypto.randomUUID()}`;
  const { pods, stop } = await witness(namespace, prefix);
  const editors = Array.from({ length: NOTES }, (_, i) => editor({ namespace, name: `${prefix}-${i}` }));
  const waits = [];
  let editing = true;
  async function stream({ edit }) {
    while (editing) waits.push(await edit());
    waits.push(await edit());
  }
  try {
    // The API server takes a moment to call a new webhook.
    for (let i = 0; pods.length === 0 && i < 100; i++) await Promise.all(editors.map(({ edit }) => edit()));
    await Promise.all([...editors.map(stream), event().finally(() => (editing = false))]);
  } finally {
    editing = false;
    await stop();
  }
  for (const { expectAllStored } of editors) await expectAllStored();
  expect(pods, "a relay wrote again after its successor had").toEqual([...new Set(pods)]);
  const seconds = (Math.max(...waits) / 1000).toFixed(1);
  return { writers: pods, report: `the longest gap among ${waits.length} edits was ${seconds} s` };
}
