import type { Kind } from "../kube/kind.ts";
import type { Call, Reply } from "../protocol/calls.ts";
import type { Frame } from "../protocol/frames.ts";
import { TIMING } from "../protocol/limits.ts";
import type { ApiServer } from "../relay/api-server.ts";
import { answerCalls, readSubresource } from "../relay/calls.ts";
import { readLive } from "../relay/reads.ts";
import { afterItsTurn } from "../relay/run-writes.ts";
import { sendWrite } from "../relay/writes.ts";
import { createClient } from "../runtime/client.ts";
import type { Client } from "../runtime/client-types.ts";
import { createSession } from "../runtime/session.ts";
import { createTransport } from "../runtime/transport.ts";

/** Answers a run's messages from the API server itself, as a relay with no cache would. */
export function answerDirectly(
  api: ApiServer,
  managers: readonly string[] = [],
): (message: string) => Promise<{ text: string }> {
  const ordered = new Map<number, Promise<boolean>>();
  async function answer({ head, body }: Frame<Call>): Promise<Frame<Reply>> {
    if (head.op === "write") {
      return afterItsTurn(ordered, head, async () => ({
        head: {},
        body: (await sendWrite(api, head, body, { timeoutMs: TIMING.write, managers })).text,
      }));
    }
    if (head.op !== "read") return { head: {}, body: "" };
    if (head.subresource !== undefined) return readSubresource(api, head);
    const entries = await readLive(api, head.query, head.whole ? "all" : managers);
    return { head: {}, body: entries.map(({ text }) => text).join("\t") };
  }
  return async (message) => ({ text: await answerCalls(message, answer) });
}

/** The controllers' client, straight to the API server, with no budget and no namespace of its own. */
export function directClient(api: ApiServer, kinds: readonly Kind[] = []): Client {
  const { signal } = new AbortController();
  const transport = createTransport(answerDirectly(api), signal, Number.POSITIVE_INFINITY);
  const session = createSession({ transport, fieldManager: { name: "outrigger-test", formerly: [] }, kinds });
  // Outside a run, what was seen earlier says nothing about the object now.
  return createClient({ ...session, lastSeen: () => undefined });
}
