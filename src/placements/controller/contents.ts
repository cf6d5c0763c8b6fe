import { remember } from "../../common/remember.ts";
import { parseJson } from "../../kube/json.ts";
import { createMemoryBudget, type MemoryShare } from "../../runtime/run/memory-budget.ts";
import type { Content } from "../model/render.ts";
import { PLACEMENT_LIMITS } from "../protocol/names.ts";

interface Entry {
  content: Content;
  size: number;
}

/** Parsed revisions by their digest, oldest first. The keys of many clusters share an isolate, and its 128 MB. */
const contents = new Map<string, Entry>();
/** A revision's size is known only once it has come, so each load counts as the largest, and few are under way at once. */
const loads = createMemoryBudget();

/**
 * A revision's content, which is counted against the run, as what it renders from it can be as large. `source` is the
 * text, or a way to fetch it.
 */
export async function contentOf(
  { memory, signal }: { memory: MemoryShare; signal: AbortSignal },
  digest: string,
  source: string | (() => Promise<string>),
): Promise<Content> {
  const entryOf = async (): Promise<Entry> =>
    contents.get(digest) ?? (typeof source === "string" ? parsed(digest, source) : load(digest, source, signal));
  // A run that waits must not hold on to the content, which the cache may drop in the meantime.
  const contentOrSize = await entryOf().then(({ content, size }) => (memory.take(size) ? content : size));
  if (typeof contentOrSize !== "number") return contentOrSize;
  await memory.wait(contentOrSize);
  signal.throwIfAborted();
  return (await entryOf()).content;
}

async function load(digest: string, fetchText: () => Promise<string>, signal: AbortSignal): Promise<Entry> {
  const share = loads.open();
  signal.addEventListener("abort", share.close);
  try {
    await share.wait(PLACEMENT_LIMITS.size);
    signal.throwIfAborted();
    return contents.get(digest) ?? parsed(digest, await fetchText());
  } finally {
    share.close();
  }
}

function parsed(digest: string, text: string): Entry {
  const entry = contents.get(digest) ?? { content: parseJson(text) as Content, size: text.length };
  remember(contents, digest, entry, PLACEMENT_LIMITS.size, ({ size }) => size);
  return entry;
}
