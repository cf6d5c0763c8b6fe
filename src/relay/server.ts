import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { RelayState } from "./state.ts";

/** Probes and metrics. It takes no commands: the relay only dials out. */
export async function serve(state: RelayState, { host, port }: { host: string; port: number }): Promise<Server> {
  const server = createServer(async (request, response) => {
    const answer = (status: number, text: string): void => {
      response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(text);
    };
    const path = request.url?.split("?")[0];
    if (path === "/healthz") return answer(200, "ok\n");
    if (path === "/metrics")
      return state.metrics.text().then(
        (text) => answer(200, text),
        () => answer(500, "no metrics\n"),
      );
    if (path !== "/readyz") return answer(404, "try /healthz, /readyz or /metrics\n");
    // A standby is ready too, or a rolling update would never proceed.
    if (state.stopping) return answer(503, "stopping\n");
    if (!state.tunnel.connected || !state.manifest)
      return answer(503, `${state.tunnel.problem ?? state.webhook.problem ?? "connecting to the Worker"}\n`);
    return answer(200, state.epoch === undefined ? "standby\n" : "active\n");
  });
  await once(server.listen(port, host), "listening");
  return server;
}
