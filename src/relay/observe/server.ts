import { once } from "node:events";
import { createServer, type Server } from "node:http";

export interface Probes {
  metrics(): Promise<string>;
  /** Whether the relay is ready, and its role or the reason why it is not. */
  readiness(): { ready: boolean; text: string };
}

/** Serves probes and metrics. It takes no commands, since the relay only dials out. */
export async function serve(probes: Probes, { host, port }: { host: string; port: number }): Promise<Server> {
  const server = createServer((request, response) => {
    const answer = (status: number, text: string): void => {
      response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(text);
    };
    const path = request.url?.split("?")[0];
    if (path === "/healthz") return answer(200, "ok\n");
    if (path === "/metrics") {
      return probes.metrics().then(
        (text) => answer(200, text),
        () => answer(500, "no metrics\n"),
      );
    }
    if (path !== "/readyz") return answer(404, "try /healthz, /readyz or /metrics\n");
    const { ready, text } = probes.readiness();
    return answer(ready ? 200 : 503, `${text}\n`);
  });
  await once(server.listen(port, host), "listening");
  return server;
}
