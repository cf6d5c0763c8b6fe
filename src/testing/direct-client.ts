import type { ApiServer } from "../apiserver/api-server.ts";
import type { Kind } from "../kube/kind.ts";
import { answerDirectly } from "../relay/run/direct.ts";
import { createClient } from "../runtime/client/client.ts";
import { type ClientSession, createSession } from "../runtime/client/session.ts";
import type { Client } from "../runtime/client/types.ts";
import { createTransport } from "../runtime/run/transport.ts";

/** The controllers' client, straight to the API server, with no budget and no namespace of its own. */
export function directClient(api: ApiServer, kinds: readonly Kind[] = []): Client {
  return createClient(directSession(api, kinds, "outrigger-test"));
}

export function directSession(api: ApiServer, kinds: readonly Kind[], fieldManager: string): ClientSession {
  const { signal } = new AbortController();
  const transport = createTransport(answerDirectly(api, { sources: [], formerManagers: [] }), signal, {
    budget: Number.POSITIVE_INFINITY,
  });
  const session = createSession({ transport, fieldManager: { name: fieldManager, formerly: [] }, kinds });
  // Outside a run, what was seen earlier says nothing about the object now.
  return { ...session, lastSeen: () => undefined };
}
