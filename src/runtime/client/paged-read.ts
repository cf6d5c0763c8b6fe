import type { ReadCall } from "../../protocol/calls.ts";
import { textsOf } from "../../protocol/frames.ts";
import type { MemoryShare } from "../run/memory-budget.ts";
import type { Transport } from "../run/transport.ts";

/**
 * Makes a read, and gives the text of each object. The size of an answer is known only once it has come. If the isolate
 * has no room for it, it is dropped, and asked for again when there is: runs that waited with their first pages in
 * hand would fill the isolate by themselves.
 */
export async function readPages(transport: Transport, call: ReadCall, memory?: MemoryShare): Promise<string[]> {
  let reserved = 0;
  for (;;) {
    const attempt = await readIfRoom(transport, call, memory, reserved);
    if ("texts" in attempt) return attempt.texts;
    await memory?.wait(attempt.needs);
    reserved = attempt.needs ?? 0;
  }
}

/** `needs` is the size of the whole answer, if its last page was seen. `reserved` has been taken for it already. */
async function readIfRoom(
  transport: Transport,
  call: ReadCall,
  memory: MemoryShare | undefined,
  reserved: number,
): Promise<{ texts: string[] } | { needs: number | undefined }> {
  const pages: string[] = [];
  let size = 0;
  let taken = reserved;
  let kept = 0;
  let cursor: number | undefined;
  try {
    do {
      const { head, body } = await transport.call({ ...call, cursor });
      cursor = head.cursor;
      size += body.length;
      if (size > taken) {
        if (memory?.take(size - taken) === false) return { needs: cursor === undefined ? size : undefined };
        taken = size;
      }
      pages.push(body);
    } while (cursor !== undefined);
    kept = size;
    return { texts: pages.flatMap(textsOf) };
  } finally {
    if (taken > kept) memory?.giveBack(taken - kept);
  }
}
