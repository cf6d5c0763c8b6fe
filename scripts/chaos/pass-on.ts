import type { Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";

/** Streams a reply to a caller whom a fault may already have cut off, which would make the callback form throw. */
export function passOn(reply: Readable, response: Writable): void {
  pipeline(reply, response).catch(() => reply.destroy());
}
