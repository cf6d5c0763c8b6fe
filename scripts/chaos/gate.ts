import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Agent, request as forward } from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { ControlPlane } from "../../src/testing/index.ts";
import { passOn } from "./pass-on.ts";
import { patiently } from "./patience.ts";
import type { Writers } from "./writers.ts";

/** A load balancer between a cluster's relays and its API server. */
export interface Gate {
  readonly url: string;
  /** What the API server itself answered, as evidence that the faults bite. */
  readonly seen: { expiredWatches: number; rejectedTokens: number; unservedKinds: number };
  /** Answers the next requests with 429, and resolves when it has. */
  throttle(requests: number): Promise<void>;
  /** Ends every watch, and lets none begin until `work` is done. If that gives a version, older ones have expired. */
  blind(work: () => Promise<number | undefined>): Promise<void>;
  close(): void;
}

export async function startGate({ url, ca }: ControlPlane, writers: Writers): Promise<Gate> {
  const agent = new Agent({ ca, keepAlive: true });
  const watches = new Set<() => void>();
  const seen = { expiredWatches: 0, rejectedTokens: 0, unservedKinds: 0 };
  let throttled = 0;
  let blindness: Promise<void> | undefined;
  let oldestVersion = 0;

  function refuse(response: ServerResponse, code: number, reason: string, headers = {}): void {
    response
      .writeHead(code, headers)
      .end(JSON.stringify({ kind: "Status", code, reason, message: `a staged ${code}` }));
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, headers } = request;
    const body = await buffer(request);
    const isWatch = request.url?.includes("watch=true");
    if (throttled > 0) {
      throttled--;
      return refuse(response, 429, "TooManyRequests", { "retry-after": "1" });
    }
    while (isWatch && blindness) await blindness;
    const version = /resourceVersion=(\d+)/.exec(request.url ?? "")?.[1];
    if (isWatch && Number(version) < oldestVersion) return refuse(response, 410, "Expired");
    if (isWatch && response.destroyed) return;

    const answered = writers.begin(body.toString());
    const upstream = forward(url + request.url, { method, headers, agent }, (reply) => {
      answered();
      if (reply.statusCode === 401) seen.rejectedTokens++;
      if (reply.statusCode === 404 && /\/parcels(\?|$)/.test(request.url ?? "")) seen.unservedKinds++;
      response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      if (isWatch) reply.on("data", (chunk: Buffer) => chunk.includes('"code":410') && seen.expiredWatches++);
      passOn(reply, response);
    });
    upstream.on("error", (error: NodeJS.ErrnoException) => {
      answered();
      if (error.code === "ECONNREFUSED") refuse(response, 503, "ServiceUnavailable");
      else response.destroy();
    });
    upstream.end(body);
    // A write goes on when its sender has died. Only a watch is ended.
    if (!isWatch) return;
    const end = (): void => void upstream.destroy();
    watches.add(end);
    response.on("close", () => watches.delete(end) && !response.writableFinished && end());
  }

  const server = createServer({ keepAliveTimeout: 0 }, (request, response) =>
    handle(request, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    seen,
    async throttle(requests) {
      throttled += requests;
      await patiently("requests to throttle", () => throttled === 0);
    },
    async blind(work) {
      const { promise, resolve } = Promise.withResolvers<void>();
      blindness = promise;
      for (const end of watches) end();
      try {
        oldestVersion = (await work()) ?? oldestVersion;
      } finally {
        blindness = undefined;
        resolve();
      }
    },
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}
