import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";
import { WebSocket, WebSocketServer } from "ws";
import { PING, PONG } from "../../src/protocol/tunnel.ts";
import { passOn } from "./pass-on.ts";
import { eventually } from "./patience.ts";

export type LinkFault = "cut" | "half-open" | "pings-only";

/** The network between a cluster's relays and the Worker. */
export interface Link {
  readonly url: string;
  /** Strikes the active relay's tunnel, and resolves once that relay has given it up. */
  upset(fault: LinkFault, withWebhooks: boolean): Promise<void>;
  close(): void;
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

  const server = createServer((request, response) => {
    const { method, headers } = request;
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
    request.pipe(upstream);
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
      const tunnel = await eventually("a tunnel", () => [...tunnels].find(({ active }) => active));
      tunnel.fault = fault;
      if (fault === "cut") tunnel.relay.terminate();
      if (withWebhooks) for (const webhook of webhooks) webhook.destroy();
      await eventually(`the relay to give up a tunnel that is ${fault}`, () => !tunnels.has(tunnel));
    },
    close: () => server.close().closeAllConnections(),
  };
}
