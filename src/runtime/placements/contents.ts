import { parseJson } from "../../kube/json.ts";
import { PLACEMENT_LIMITS } from "../../protocol/placements.ts";
import type { Context } from "../context.ts";
import type { Content } from "./render.ts";

/** Parsed revisions by their digest, oldest first. The keys of many clusters share an isolate, and its 128 MB. */
const contents = new Map<string, { content: Content; size: number }>();

export async function contentOf(_context: Context, digest: string, load: () => Promise<string>): Promise<Content> {
  const cached = contents.get(digest);
  if (cached) return cached.content;
  const text = await load();
  const entry = contents.get(digest) ?? { content: parseJson(text) as Content, size: text.length };
  contents.set(digest, entry);
  let size = [...contents.values()].reduce((sum, one) => sum + one.size, 0);
  for (const [oldest, one] of contents) {
    if (size <= PLACEMENT_LIMITS.size) break;
    contents.delete(oldest);
    size -= one.size;
  }
  return entry.content;
}
