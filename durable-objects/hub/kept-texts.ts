import { remember } from "../../src/common/remember.ts";
import { KeptTexts, REUSED_SIZE } from "../../src/protocol/reused-texts.ts";

/** For all the hubs in one isolate, in characters. */
const ISOLATE_SIZE = 2 * REUSED_SIZE;
/** Even a hub that keeps nothing counts for this much, which bounds the number of hubs. */
const LEAST_SIZE = REUSED_SIZE / 1000;

/** By hub, the least recently used first. They are kept here because a hub's own memory goes whenever it hibernates. */
const byHub = new Map<string, KeptTexts>();

/** The texts that a hub keeps for its relay. Those of other hubs are dropped if the isolate has no room for them. */
export function keptTextsOf(hub: string): KeptTexts {
  const texts = byHub.get(hub) ?? new KeptTexts();
  // This hub's texts count at their largest, since they are about to grow. Texts that are dropped are not emptied,
  // because a call in flight may still need them.
  remember(byHub, hub, texts, ISOLATE_SIZE, (one) => (one === texts ? REUSED_SIZE : Math.max(one.size, LEAST_SIZE)));
  return texts;
}
