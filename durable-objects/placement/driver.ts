import type { Standing } from "../../src/placements/model/advance.ts";
import { decide } from "../../src/placements/model/changes.ts";
import { describePlacement } from "../../src/placements/model/describe.ts";
import type { Rollout } from "../../src/placements/model/rollout.ts";
import type { PlacementState } from "../../src/placements/model/state.ts";
import type { PlacementPhase, PlacementStatus } from "../../src/placements/model/status.ts";
import { type TimingBinding, timingOf } from "../../src/protocol/timing.ts";
import type { HubBinding } from "../hub/binding.ts";
import { Alarm } from "./alarm.ts";
import { Followers } from "./followers.ts";
import { isNews, OwnerWakes } from "./owner-wakes.ts";
import { PlacementSender } from "./sender.ts";
import { PlacementStorage } from "./storage.ts";

/** Keeps a placement moving: takes each new state through the decisions, stores it, and does what is due from the alarm. */
export class Driver {
  readonly name: string;
  readonly storage: PlacementStorage;
  readonly sender: PlacementSender;
  readonly followers = new Followers();
  readonly #probeMs: number;
  readonly #wakes = new OwnerWakes();
  readonly #alarm: Alarm;
  #standing: Standing | undefined;

  constructor(name: string, storage: DurableObjectStorage, env: HubBinding & TimingBinding) {
    this.name = name;
    this.storage = new PlacementStorage(storage);
    this.sender = new PlacementSender(env, name);
    this.#probeMs = timingOf(env).probe;
    this.#alarm = new Alarm(storage);
  }

  get state(): PlacementState | undefined {
    return this.storage.state;
  }

  get phase(): PlacementPhase | undefined {
    // After a restart only `status` knows, and it may undo a halt.
    return (this.#standing ?? this.status())?.phase;
  }

  status(): PlacementStatus | undefined {
    const { state } = this;
    const status = state && this.describe(state);
    // A deadline can pass a moment before the alarm rings, and a halt that is about to be undone must not be seen.
    const mayUndo = status?.phase === "halted" && state?.rollout.strategy?.onFailure === "undo";
    return mayUndo ? this.describe(this.commit(state)) : status;
  }

  describe(state: PlacementState): PlacementStatus {
    return describePlacement(this.name, state, Date.now());
  }

  /** With no `change`, it makes only the decisions that are due. */
  change(change: (rollout: Rollout) => Rollout = (rollout) => rollout): void {
    const { state } = this;
    if (state) this.commit({ ...state, rollout: change(state.rollout) });
  }

  /** Advances the rollout, stores what has changed and sets the alarm for whatever comes next. */
  commit(given: PlacementState, { ownerKnows = false } = {}): PlacementState {
    const now = Date.now();
    const last = this.state;
    const { state: decided, standing } = decide(given, this.storage.read, now, this.#probeMs);
    const { rollout } = decided;
    const moved = this.#standing !== undefined && this.#standing.phase !== standing.phase;
    const news =
      !ownerKnows && given.owner.by === "controller" && last !== undefined && (moved || isNews(last.rollout, rollout));
    const state = { ...decided, ownerBehind: given.ownerBehind || news };
    this.storage.write(state);
    this.#standing = standing;
    if (moved && (standing.phase === "complete" || standing.phase === "halted")) this.#wakes.hurry();
    this.followers.tell({ revision: rollout.current, phase: standing.phase });

    let due = isOver(rollout) ? now : (standing.wakeAt ?? Number.POSITIVE_INFINITY);
    if (state.ownerBehind) due = Math.min(due, this.#wakes.nextAt);
    due = Math.min(due, this.sender.nextAt(rollout, now));
    this.#alarm.setFor(Math.max(due, now));
    return state;
  }

  /** Does the alarm's work. Calls `onEnd` just before a deleted placement's rows go. */
  async ring(onEnd: () => void): Promise<void> {
    try {
      await this.#alarm.ring(async () => {
        this.change();
        if (this.state) await this.sender.send(this.state, (answered) => this.change(answered));
        await this.#wakeOwner();
      });
    } finally {
      this.change();
    }
    const { state } = this;
    if (!state || !isOver(state.rollout)) return;
    this.#alarm.setFor(Number.POSITIVE_INFINITY);
    onEnd();
    await this.storage.clear();
    this.followers.tell(undefined);
    // The owner looks again by itself if this does not reach it.
    await this.sender.wake(state.owner);
  }

  async #wakeOwner(): Promise<void> {
    const { state } = this;
    if (!state?.ownerBehind || Date.now() < this.#wakes.nextAt || isOver(state.rollout)) return;
    const reached = await this.sender.wake(state.owner);
    if (reached) this.#wakes.woke(Date.now());
    else this.#wakes.failed(Date.now());
    const after = this.state;
    if (after && reached && !isNews(state.rollout, after.rollout)) this.storage.write({ ...after, ownerBehind: false });
  }
}

function isOver({ deleting, members }: Rollout): boolean {
  return deleting && members.size === 0;
}
