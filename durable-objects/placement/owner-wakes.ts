import { deepEqual } from "../../src/kube/object.ts";
import type { Member } from "../../src/placements/model/members.ts";
import type { Rollout } from "../../src/placements/model/rollout.ts";

const SHORTEST_MS = 100;
const LONGEST_MS = 10_000;
const LONGEST_RETRY_MS = 300_000;

/**
 * When a placement may next wake its owner. The gap doubles while news keeps coming, so a rollout over a thousand
 * clusters wakes the owner a few times. This lives in memory: after an eviction the next wake-up is simply at once.
 */
export class OwnerWakes {
  nextAt = 0;
  #gapMs = 0;

  woke(now: number): void {
    const quiet = now > this.nextAt + this.#gapMs;
    this.#gapMs = quiet ? SHORTEST_MS : Math.min(LONGEST_MS, 2 * this.#gapMs);
    this.nextAt = now + this.#gapMs;
  }

  /** The owner's cluster is away. A relay that merely reconnects runs nothing by itself, so this has to go on trying. */
  failed(now: number): void {
    this.#gapMs = Math.min(LONGEST_RETRY_MS, Math.max(1000, 2 * this.#gapMs));
    this.nextAt = now + this.#gapMs;
  }

  /** The rollout has ended or halted, which is worth hearing of at once. */
  hurry(): void {
    this.nextAt = 0;
  }
}

/** Whether an owner would see a difference. */
export function isNews(before: Rollout, after: Rollout): boolean {
  const visible = ({ id, wave, selected, removeAt, revision, health, message, away, statuses }: Member) => [
    id,
    wave,
    selected,
    removeAt,
    revision,
    health,
    message,
    away,
    statuses,
  ];
  return (
    before.completed !== after.completed ||
    before.paused !== after.paused ||
    after.members.changesSince(before.members).some((one) => {
      return !deepEqual(one.before && visible(one.before), one.after && visible(one.after));
    })
  );
}
