import { ignoring, isApiError } from "../../kube/errors.ts";
import { resource } from "../../kube/kind.ts";
import { deepEqual } from "../../kube/object.ts";
import { apply } from "../client/apply.ts";
import { type ClientSession, NO_SUCH_VERSION } from "../client/session.ts";
import { identityOf, type ObjectRef } from "./manifest.ts";
import { checkClaim, type SetIdentity } from "./membership.ts";
import { noteIn, type RecordedRef, type RecordObject, type Runs, recordedIn, recordOf, runsIn } from "./record.ts";
import type { SetOrder } from "./types.ts";

export const CONFIG_MAP = resource<RecordObject>("", "v1", "ConfigMap", "configmaps", true);

/** The copy of the record that a pass began with is out of date, and so is all that it concluded from it. */
export class StaleRecord extends Error {
  override readonly name = "StaleRecord";
}

/** A set's record in the cluster. Each write names the version before it, so no two writers build on one copy. */
export class StoredRecord {
  /** What the record listed when it was opened. */
  readonly objects: RecordedRef[];
  /** The note that it had then. */
  readonly note: string | undefined;
  /** The next write stores whatever this has been changed to. */
  readonly runs: Runs;
  #listed: readonly ObjectRef[];
  readonly #session: ClientSession;
  readonly #set: SetIdentity;
  readonly #order: SetOrder | undefined;
  #copy: RecordObject | undefined;
  #confirmed: Promise<void> | undefined;
  /** What this pass last stored. It asks again at each stage, mostly for the same. */
  #stored: object | undefined;

  /** Throws whatever the order's `admit` throws. */
  constructor(session: ClientSession, set: SetIdentity, copy: RecordObject | undefined, order: SetOrder | undefined) {
    if (copy) checkClaim(copy, set.record, set, false);
    order?.admit(noteIn(copy));
    this.objects = recordedIn(set, copy);
    this.note = noteIn(copy);
    this.runs = runsIn(set, copy);
    this.#listed = this.objects;
    this.#session = session;
    this.#set = set;
    this.#order = order;
    this.#copy = copy;
  }

  /** Writes nothing if the record says this already. It is deleted once it has neither objects nor hooks. */
  async write(objects: readonly ObjectRef[]): Promise<void> {
    const before = this.#copy;
    this.#listed = objects;
    try {
      this.#copy = await (objects.length > 0 || this.runs.hooks ? this.#store(objects) : this.#delete());
    } catch (error) {
      throw isApiError(error, "Conflict") ? new StaleRecord(error.message) : error;
    }
    if (this.#copy !== before) this.#confirmed = Promise.resolve();
  }

  /** Stores a change to `runs`. */
  save(): Promise<void> {
    return this.write(this.#listed);
  }

  /** Resolves once the API server has shown that the order was admitted, and hooks were chosen, on the newest record. */
  async confirm(): Promise<void> {
    if (!this.#order && !this.runs.hooks) return;
    this.#confirmed ??= this.#session.peek(CONFIG_MAP, this.#set.record).then((live) => {
      if (live?.metadata.resourceVersion === this.#copy?.metadata.resourceVersion) return;
      throw new StaleRecord(`the record of the set ${this.#set.fullName} has changed`);
    });
    await this.#confirmed;
  }

  async #store(objects: readonly ObjectRef[]): Promise<RecordObject> {
    const copy = this.#copy;
    const known = new Map(this.objects.map((ref) => [identityOf(ref), ref]));
    const listed = objects.map((ref) => {
      const { since } = known.get(identityOf(ref)) ?? { since: this.#order?.revision };
      return { ...ref, since };
    });
    const body = recordOf(this.#set, listed, this.#order?.note ?? noteIn(copy), this.runs);
    if (copy && deepEqual(body, this.#stored)) return copy;
    const metadata = { ...body.metadata, resourceVersion: copy?.metadata.resourceVersion ?? NO_SUCH_VERSION };
    const stored = await apply(startingFrom(this.#session, copy), CONFIG_MAP, { ...body, metadata }, {});
    this.#stored = body;
    return stored;
  }

  async #delete(): Promise<undefined> {
    if (!this.#copy) return;
    const { namespace, name, uid, resourceVersion } = this.#copy.metadata;
    const body = { preconditions: { uid, resourceVersion } };
    const write = { verb: "delete", kind: CONFIG_MAP, key: { namespace, name }, body } as const;
    await this.#session.write(write).catch(ignoring("NotFound"));
  }
}

function startingFrom(session: ClientSession, copy: RecordObject | undefined): ClientSession {
  return {
    ...session,
    read: async (kind, query, live) => (live ? session.read(kind, query, live) : copy ? [copy] : []),
  };
}
