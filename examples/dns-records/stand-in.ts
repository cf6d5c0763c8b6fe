import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

/** The DNS API of the recipe, on loopback. It refuses a hostname with a space, and rate-limits `busy.example.com`. */
export async function startDnsApi(token: string) {
  const records = new Map<string, { hostname: string; address: string }>();
  // Idle connections stay open, because a request fails if Node closes its connection just as the Worker reuses it.
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const id = request.url?.replace("/records/", "") ?? "";
    const body = await text(request);
    const answer = (status: number, value = {}) => void response.writeHead(status).end(JSON.stringify(value));
    if (request.headers.authorization !== `Bearer ${token}`) return answer(401);
    if (request.method === "GET") return answer(records.has(id) ? 200 : 404, records.get(id));
    if (request.method === "DELETE") return answer(records.delete(id) ? 200 : 404);
    const record = JSON.parse(body);
    if (record.hostname.includes(" ")) return answer(422);
    if (record.hostname === "busy.example.com") return answer(429);
    records.set(id, record);
    answer(200);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    records,
    stop: () => server.close().closeAllConnections(),
  };
}
