import { ApiError } from "../../kube/errors.ts";
import { parseJson } from "../../kube/json.ts";
import type { KubeObject } from "../../kube/object.ts";
import { type NamedOwner, OWNER_IN_DOUBT, type ReadCall, type Reply } from "../../protocol/calls.ts";
import type { Frame } from "../../protocol/frames.ts";

export type Read = (call: ReadCall) => Promise<Frame<Reply>>;

/** Asks the API server about the owners that one run's creates name. The run decides what a doubt means. */
export class OwnerChecks {
  /** Creates that are made together share a read. */
  readonly #underWay = new Map<string, Promise<boolean>>();

  /** Rejects unless each owner exists and is not being deleted. */
  async confirm(owners: readonly NamedOwner[], read: Read): Promise<void> {
    const alive = await Promise.all(owners.map((owner) => this.#underWay.get(owner.uid) ?? this.#isAlive(owner, read)));
    if (alive.includes(false))
      throw new ApiError({ code: 409, reason: OWNER_IN_DOUBT, message: "an owner may be gone" });
  }

  #isAlive({ query, uid }: NamedOwner, read: Read): Promise<boolean> {
    const answer = read({ op: "read", query, live: true, whole: true })
      .then(({ body }) => {
        const metadata = body ? (parseJson(body) as KubeObject).metadata : undefined;
        return metadata?.uid === uid && !metadata.deletionTimestamp;
      })
      .catch(() => false)
      .finally(() => this.#underWay.delete(uid));
    this.#underWay.set(uid, answer);
    return answer;
  }
}
