import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { Bindings } from "../../durable-objects/bindings.ts";

export type AppEnv = { Bindings: Bindings };

/** Ends a request with `{"error": message}`. */
export function refuse(status: ContentfulStatusCode, message: string): never {
  throw new HTTPException(status, { message });
}

/** The body as text, refused as soon as it passes the limit. */
export async function readBody(request: Request, limit: number): Promise<string> {
  const tooLarge = (): never => refuse(413, `the body is over ${limit} bytes`);
  const declared = request.headers.get("content-length");
  if (declared !== null) return Number(declared) <= limit ? request.text() : tooLarge();
  const decoder = new TextDecoder();
  let text = "";
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > limit) tooLarge();
    text += decoder.decode(chunk, { stream: true });
  }
  return text + decoder.decode();
}
