import { withDeadline } from "../../src/common/deadline.ts";
import { messageOf } from "../../src/kube/errors.ts";
import { afterSending, type HubAnswer, type Member } from "../../src/placements/model/members.ts";
import { termsFor } from "../../src/placements/model/orders.ts";
import { type PlacementOwner, sourceOf } from "../../src/placements/model/owner.ts";
import { dependenciesIn, findRevision } from "../../src/placements/model/revisions.ts";
import { type Rollout, withEach } from "../../src/placements/model/rollout.ts";
import { counted, counting } from "../../src/placements/model/roster.ts";
import type { PlacementState } from "../../src/placements/model/state.ts";
import { assignmentName } from "../../src/placements/protocol/names.ts";
import { type TimingBinding, timingOf } from "../../src/protocol/timing.ts";
import { createLogger } from "../../src/runtime/observe/reporting.ts";
import { type HubBinding, hubOf } from "../hub/binding.ts";

/** The platform allows an invocation 1,000 subrequests. What is left over is sent by the next alarm. */
const SENDS_PER_ALARM = 200;

const SENDING = counting(({ send }) => send !== undefined);

/** Makes all of a placement's calls to hubs, and remembers which hubs to try again. */
export class PlacementSender {
  readonly #env: HubBinding & TimingBinding;
  readonly #name: string;
  /** The clusters whose hubs are being asked now, and whether each has checked in meanwhile. */
  readonly #sending = new Map<string, { checkedIn: boolean }>();
  /** When to try again the hubs that failed. */
  readonly #retryAt = new Map<string, number>();

  constructor(env: HubBinding & TimingBinding, name: string) {
    this.#env = env;
    this.#name = name;
  }

  noteCheckIn(cluster: string): void {
    const sending = this.#sending.get(cluster);
    if (sending) sending.checkedIn = true;
  }

  /** When the next send is due, or infinity if no member has anything to send. */
  nextAt(rollout: Rollout, now: number): number {
    let due = Number.POSITIVE_INFINITY;
    for (const { id } of counted(rollout, SENDING)) {
      due = Math.min(due, this.#retryAt.get(id) ?? now);
      if (due <= now) break;
    }
    return due;
  }

  /**
   * Sends what is due. The members may change while the hubs answer, so `store` is given a function that applies the
   * hubs' answers to them as they are by then.
   */
  async send(state: PlacementState, store: (answered: (rollout: Rollout) => Rollout) => void): Promise<void> {
    const name = assignmentName(this.#name, sourceOf(state.owner));
    const due = counted(state.rollout, SENDING).filter(({ id }) => (this.#retryAt.get(id) ?? 0) <= Date.now());
    const { hubAnswer, hubRetry } = timingOf(this.#env);
    const answers = new Map<string, HubAnswer & { sent: Member }>();
    await Promise.all(
      due.take(SENDS_PER_ALARM).map(async (sent) => {
        const { id, revision, send } = sent;
        const removal = state.rollout.deleting ? termsFor(state, sent) : undefined;
        const dependsOn = dependenciesIn(findRevision(state.revisions, revision));
        this.#sending.set(id, { checkedIn: false });
        try {
          const answer = hubOf(this.#env, { id }).assign({ name, revision, dependsOn, removal }, send === "order");
          answers.set(id, { ...(await withDeadline(answer, hubAnswer, "it")), sent });
          this.#retryAt.delete(id);
        } catch (error) {
          createLogger({ placement: this.#name, cluster: id }).warn("a hub did not take a placement", {
            error: messageOf(error),
          });
          this.#retryAt.set(id, Date.now() + hubRetry);
        }
      }),
    );
    const answered = (member: Member): Member => {
      const answer = answers.get(member.id);
      if (!answer) return member;
      // A run that began after the hub answered knows better.
      const checkedIn = this.#sending.get(member.id)?.checkedIn;
      return afterSending(member, answer.sent, checkedIn ? { presence: "connected" } : answer, Date.now());
    };
    store((rollout) =>
      withEach(
        rollout,
        [...answers.keys()].flatMap((id) => rollout.members.get(id) ?? []),
        answered,
      ),
    );
    this.#sending.clear();
  }

  /** Has the controller that owns the placement run. Gives `false` if it is worth trying again. */
  async wake(owner: PlacementOwner): Promise<boolean> {
    if (owner.by !== "controller") return true;
    return hubOf(this.#env, { id: owner.cluster })
      .ask({ about: "trigger", key: owner.key, cause: "placement" }, timingOf(this.#env).hubAnswer)
      .then((answer) => "text" in answer || answer.failure === "removed")
      .catch(() => false);
  }
}
