import { KeptTexts, REUSED_SIZE } from "../../src/protocol/reused-texts.ts";

/** For all the hubs in one isolate, in characters. */
const ISOLATE_SIZE = 2 * REUSED_SIZE;
const MAX_HUBS = 1000;

/** By hub, the least recently used first. They are kept here because a hub's own memory goes whenever it hibernates. */
const byHub = new Map<string, KeptTexts>();

/** The texts that a hub keeps for its relay. Those of other hubs are dropped if the isolate has no room for them. */
export function keptTextsOf(hub: string): KeptTexts {
  const texts = byHub.get(hub) ?? new KeptTexts();
  byHub.delete(hub);
  let others = 0;
  for (const { size } of byHub.values()) others += size;
  for (const [name, oldest] of byHub) {
    if (others <= ISOLATE_SIZE - REUSED_SIZE && byHub.size < MAX_HUBS) break;
    others -= oldest.size;
    // A call that is in flight may still hold these texts and needs them, so they are left to the garbage collector.
    byHub.delete(name);
  }
  byHub.set(hub, texts);
  return texts;
}
