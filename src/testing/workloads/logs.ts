import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { Pod } from "../../kinds.ts";
import { messageOf } from "../../kube/errors.ts";
import type { Client } from "../../runtime/client/types.ts";
import { readServingCertificate } from "../credentials.ts";

export type PodLog = (pod: Pod, container: string) => string | undefined;

/** Serves the route of a kubelet that the API server calls for `pods/log`, on loopback. */
export async function serveLogs(
  client: Client,
  directory: string,
  log: PodLog | undefined,
): Promise<{ port: number; stop(): void }> {
  async function answer({ pathname, searchParams }: URL): Promise<[status: number, body: string | Buffer]> {
    const [, route, namespace, name = "", container = ""] = pathname.split("/");
    if (route !== "containerLogs") return [404, "The stand-in kubelet runs no containers, and serves only logs."];
    const pod = await client.get(Pod, { namespace, name });
    if (!pod) return [404, `There is no Pod ${namespace}/${name}.`];
    const lines = (log?.(pod, container) ?? "").split(/(?<=\n)/);
    const limit = (parameter: string) => Number(searchParams.get(parameter) ?? Number.POSITIVE_INFINITY);
    const tail = lines.slice(Math.max(0, lines.length - limit("tailLines")));
    return [200, Buffer.from(tail.join("")).subarray(0, limit("limitBytes"))];
  }

  const server = createServer(await readServingCertificate(directory), (request, response) => {
    answer(new URL(request.url ?? "/", "https://127.0.0.1")).then(
      ([status, body]) => response.writeHead(status).end(body),
      (error) => response.writeHead(500).end(messageOf(error)),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { port: (server.address() as AddressInfo).port, stop: () => server.close().closeAllConnections() };
}
