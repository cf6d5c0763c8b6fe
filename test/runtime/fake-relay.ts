import { placementsExtension } from "../../src/placements/extension.ts";
import { cut, encodeFrame, linesOf } from "../../src/protocol/frames.ts";
import { defineController } from "../../src/runtime/declare/controller.ts";
import { resolveSettings } from "../../src/runtime/declare/settings.ts";
import { startRun } from "../../src/runtime/run/run.ts";
import { Widget } from "../fixtures/kinds.ts";

export const widget = {
  apiVersion: Widget.apiVersion,
  kind: "Widget",
  metadata: { namespace: "home", name: "a", uid: "uid-a", resourceVersion: "5" },
};

/**
 * Runs `reconcile` once on `subject`, with no server. `answer(call, body)` plays the relay, and gives `{ head, body }`.
 * Gives the run's report, and the calls that it made as `sent`. A whole controller may stand in place of `reconcile`.
 */
export async function runAlone(
  reconcile,
  { answer, controller: options, settings = {}, subject = widget, ...input } = {},
) {
  const controller = reconcile?.sources
    ? reconcile
    : defineController({ name: "widget", for: Widget, reconcile, ...options });
  const sent = [];
  async function reply(line) {
    const [text, body] = cut(line, "\t");
    const head = JSON.parse(text);
    sent.push(head);
    const frame = await answer?.(head, body);
    return encodeFrame(frame?.head ?? {}, frame?.body);
  }
  const report = await startRun({
    controller,
    delivery: { key: { controller: "widget", namespace: "home", name: "a" }, run: { epoch: 1, count: 1 }, causes: [] },
    snapshot: `${JSON.stringify({ subject: "present", reads: [], applied: [] })}\t${JSON.stringify(subject)}`,
    cluster: { id: "test", labels: {} },
    origins: [],
    settings: resolveSettings(controller, settings),
    env: {},
    log: { info() {}, warn() {}, error() {} },
    send: async (message) => ({ text: (await Promise.all(linesOf(message).map(reply))).join("") }),
    extension: placementsExtension(),
    open: () => ({ kept: {}, attempt: 1 }),
    async save() {},
    ...input,
  }).ended;
  return { ...report, sent };
}
