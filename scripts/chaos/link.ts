import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { WebSocket, WebSocketServer } from "ws";
import { PING, PONG } from "../../src/protocol/tunnel.ts";
import { passOn } from "./pass-on.ts";
import { patiently } from "./patience.ts";

export type LinkFault = "cut" | "half-open" | "pings-only";

/** A gateway in front of the Worker, which understands the relays' requests and tunnels. */
export interface Link {
  readonly url: string;
  /** Strikes the active relay's tunnel, and resolves once that relay has given it up. */
  upset(fault: LinkFault, withWebhooks: boolean): Promise<void>;
  /** Answers 403 to every batch that holds this text, as a firewall would, until the result is lifted. */
  refuse(text: string): Refusal;
  /** Waits for an active tunnel, calls `strike`, and resolves once a relay is active on a tunnel opened since. */
  untilReplaced(strike: () => void): Promise<void>;
  close(): void;
}

export interface Refusal {
  text: string;
  batches: number;
  lift(): void;
}

interface Tunnel {
  relay: WebSocket;
  hub: WebSocket;
  active: boolean;
  fault?: LinkFault;
}

/** How long the hub is left believing in a half-open socket. */
const LINGER_MS = 20_000;

export async function startLink(workerUrl: string): Promise<Link> {
  const tunnels = new Set<Tunnel>();
  const webhooks = new Set<{ destroy(): void }>();
  const sockets = new WebSocketServer({ noServer: true });

  const refusals = new Set<Refusal>();
  // An older one may be a connection that died in silence, whose end has not got here.
  const activeTunnel = (): Tunnel | undefined => [...tunnels].findLast(({ active }) => active);

  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const { method, headers } = request;
    const body = await buffer(request).catch(() => undefined);
    if (!body) return;
    const matching = [...refusals].filter(({ text }) => body.includes(text));
    for (const refusal of matching) refusal.batches++;
    if (matching.length > 0) return void response.writeHead(403, { "content-type": "text/html" }).end("Blocked");
    const upstream = forward(workerUrl + request.url, { method, headers }, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers);
      passOn(reply, response);
    });
    upstream.on("error", () => response.destroy());
    webhooks.add(response);
    response.on("close", () => {
      webhooks.delete(response);
      if (!response.writableFinished) upstream.destroy();
    });
    upstream.end(body);
  });

  server.on("upgrade", (request, socket, head) => {
    const signed = Object.entries(request.headers).filter(([name]) => /^(webhook|outrigger)-/.test(name));
    const hub = new WebSocket(workerUrl + request.url, {
      headers: Object.fromEntries(signed) as Record<string, string>,
    });
    const refuse = (): void => void socket.destroy();
    socket.on("error", () => {});
    hub.on("error", () => {}).on("close", refuse);
    hub.on("open", () =>
      sockets.handleUpgrade(request, socket, head, (relay) => {
        hub.off("close", refuse);
        join({ relay, hub, active: false });
      }),
    );
  });

  function join(tunnel: Tunnel): void {
    const { relay, hub } = tunnel;
    tunnels.add(tunnel);
    const pass = (to: WebSocket, text: string): void => {
      const heartbeat = text === PING || text === PONG;
      if (!tunnel.fault || (tunnel.fault === "pings-only" && heartbeat)) to.send(text, () => {});
    };
    relay.on("error", () => {}).on("message", (data) => pass(hub, String(data)));
    hub.on("message", (data) => {
      // Only the active relay sends heartbeats.
      tunnel.active ||= String(data) === PONG;
      pass(relay, String(data));
    });
    relay.on("close", () => {
      tunnels.delete(tunnel);
      setTimeout(() => hub.terminate(), tunnel.fault === "half-open" ? LINGER_MS : 0).unref();
    });
    hub.on("close", () => tunnel.fault === "half-open" || relay.terminate());
  }

  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async upset(fault, withWebhooks) {
      const tunnel = await patiently("a tunnel", activeTunnel);
      tunnel.fault = fault;
      if (fault === "cut") tunnel.relay.terminate();
      if (withWebhooks) for (const webhook of webhooks) webhook.destroy();
      await patiently(`the relay to give up a tunnel that is ${fault}`, () => !tunnels.has(tunnel));
    },
    refuse(text) {
      const refusal: Refusal = { text, batches: 0, lift: () => refusals.delete(refusal) };
      refusals.add(refusal);
      return refusal;
    },
    async untilReplaced(strike) {
      await patiently("a tunnel", activeTunnel);
      const old = new Set(tunnels);
      strike();
      await patiently("a new tunnel", () => [...tunnels].some((tunnel) => tunnel.active && !old.has(tunnel)));
    },
    close: () => server.close().closeAllConnections(),
  };
}
