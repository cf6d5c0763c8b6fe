import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

export interface JsonRequest {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: unknown;
}

export interface JsonReply {
  status: number;
  headers?: Record<string, string>;
  body?: unknown;
}

export interface JsonServer {
  origin: string;
  stop(): Promise<void>;
}

/** Serves JSON on a free loopback port. A handler that gives no reply drops the connection. */
export async function serveJson(
  handle: (request: JsonRequest) => JsonReply | undefined | Promise<JsonReply | undefined>,
): Promise<JsonServer> {
  const server = createServer(async (request, response) => {
    const { method = "GET", url = "/", headers } = request;
    let reply: JsonReply | undefined;
    try {
      const body = await text(request);
      reply = await handle({ method, url: new URL(url, origin), headers, body: body ? JSON.parse(body) : undefined });
    } catch (error) {
      reply = { status: 500, body: { error: { message: String(error) } } };
    }
    if (!reply) return void response.destroy();
    // No connection is reused, so none can be closed just as a client picks it up.
    response.writeHead(reply.status, { "Content-Type": "application/json", Connection: "close", ...reply.headers });
    response.end(JSON.stringify(reply.body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    origin,
    async stop() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}
