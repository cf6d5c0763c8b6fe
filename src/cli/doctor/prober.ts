import type { InferRequestType } from "hono/client";
import { STREAM_TYPE } from "../../protocol/batch.ts";
import type { ProbeAnswers } from "../../protocol/probes.ts";
import { VERSION } from "../../protocol/versions.ts";
import { type AdminClient, parseObject, Refusal, v1 } from "../admin/client.ts";

const events = v1.clusters[":id"].events.$post;
type Probe = InferRequestType<typeof events>["query"];

/** Sends requests that look like a relay's batches, to the route that takes those. */
export interface Prober {
  ask<P extends keyof ProbeAnswers>(query: Probe & { probe: P }, body?: string): Promise<ProbeAnswers[P]>;
  /** Asks for two lines that are `gapMs` apart, and gives the time until the first arrives. */
  timeFirstLine(gapMs: number): Promise<number>;
}

/** Something in front of the Worker answered in its place. */
export class GatewayRefusal extends Error {
  constructor({ status, headers }: Response) {
    // Cloudflare's security log finds a request by its ray.
    const clues = ["cf-ray", "cf-mitigated"].flatMap((name) =>
      headers.has(name) ? `${name}: ${headers.get(name)}` : [],
    );
    super(`something in front of the Worker answered ${status}${clues.length > 0 ? ` (${clues.join(", ")})` : ""}`);
  }
}

export function createProber(client: AdminClient, id: string): Prober {
  const headers = {
    "content-type": STREAM_TYPE,
    "accept-encoding": "identity",
    "user-agent": `outrigger-relay/${VERSION}`,
    "cloudflare-workers-version-key": id,
  };
  const post = (query: Probe, body = ""): Promise<Response> =>
    client.send(events, { param: { id }, query }, body, headers);

  async function jsonOf(response: Response): Promise<unknown> {
    const json = parseObject(await response.text());
    if (response.status === 200 && json) return json;
    throw typeof json?.error === "string" ? new Refusal(response.status, json) : new GatewayRefusal(response);
  }

  return {
    ask: async (query, body) => (await jsonOf(await post(query, body))) as never,

    async timeFirstLine(gapMs) {
      const startedAt = performance.now();
      const response = await post({ probe: "stream", ms: gapMs });
      if (response.status !== 200 || response.headers.get("content-type") !== STREAM_TYPE) {
        await jsonOf(response);
        throw new GatewayRefusal(response);
      }
      // Blank lines only keep the connection alive. Leaving the loop ends the request.
      for await (const chunk of response.body ?? [])
        if (Buffer.from(chunk).includes("{}")) return performance.now() - startedAt;
      throw new Error("the response ended with no line in it");
    },
  };
}
