import { DurableObject } from "cloudflare:workers";
import type { Page, Remark } from "../../src/backup/protocol/parts.ts";
import { isClosed, openHub, readHub, writeHub } from "../../src/backup/storage/hub.ts";
import { messageOf } from "../../src/kube/errors.ts";
import type { HubAnswer } from "../../src/placements/model/members.ts";
import type { Terms } from "../../src/placements/model/terms.ts";
import { PLACEMENT_CONTROLLER } from "../../src/placements/protocol/names.ts";
import type { Rehearsal } from "../../src/placements/protocol/rehearsal.ts";
import type { Passed } from "../../src/protocol/calls.ts";
import { acceptsGeneration, ClusterRecord, type Relays } from "../../src/protocol/cluster.ts";
import type { ClusterValues } from "../../src/protocol/cluster-values.ts";
import type { FailingKey } from "../../src/protocol/evidence.ts";
import { encodeFrame } from "../../src/protocol/frames.ts";
import { covers } from "../../src/protocol/pauses.ts";
import type { Key, RunId } from "../../src/protocol/run.ts";
import {
  deriveCredential,
  GENERATION_HEADER,
  parseCredential,
  sameSecret,
  signChallenge,
} from "../../src/protocol/signing.ts";
import { type TimingBinding, timingOf } from "../../src/protocol/timing.ts";
import { CLOSE, type FromHub, type Hello, type Question } from "../../src/protocol/tunnel.ts";
import { mismatchOf, OWN_VERSIONS } from "../../src/protocol/versions.ts";
import { Assignments, type HubOrder } from "../placement/assignments.ts";
import { ValueReaders } from "../placement/values.ts";
import { reconcilerName } from "../reconciler/name.ts";
import { STORAGE_FORMAT } from "../storage-format.ts";
import { Election } from "./election.ts";
import { FailingKeys } from "./failing-keys.ts";
import { keptTextsOf } from "./kept-texts.ts";
import { type RelaySocket, RelaySockets } from "./sockets.ts";

type HubBindings = TimingBinding & { OUTRIGGER_SECRET: string };

/** Of the failing keys that a new relay is told of, this many come with their error. More would delay heartbeats. */
const ERRORS_HANDED_OVER = 200;

/** One for each cluster. It holds the cluster's record, picks its active relay, and passes messages to that one. */
export class ClusterHub extends DurableObject<HubBindings> {
  readonly #timing = timingOf(this.env);
  readonly #sockets = new RelaySockets(this.ctx);
  #election = new Election(this.ctx.storage.kv, this.#sockets, this.#timing);
  readonly #failing = new FailingKeys(this.ctx.storage.kv);
  readonly #assignments = new Assignments(this.ctx.storage.kv, (placements) =>
    this.#sockets.tell(this.#sockets.greeted(), { placements }),
  );
  readonly #readers = new ValueReaders(this.ctx.storage.kv, this.#assignments);
  #record = ClusterRecord.optional().parse(this.ctx.storage.kv.get("cluster"));

  describe(): (Relays & { record: ClusterRecord }) | undefined {
    return this.#record && { record: this.#record, ...this.#election.describe() };
  }

  /** Stores the record unless it has changed since `basedOn`, its revision then, or 0 for a new cluster. */
  async put(next: Omit<ClusterRecord, "revision">, basedOn: number): Promise<ClusterRecord | undefined> {
    if (basedOn !== (this.#record?.revision ?? 0)) return undefined;
    const record = ClusterRecord.parse({ ...next, revision: basedOn === 0 ? Date.now() : basedOn + 1 });
    const rebound = this.#record?.uid !== undefined && this.#record.uid !== record.uid;
    this.#readers.changed(this.#record?.values, record.values);
    this.#record = record;
    this.ctx.storage.kv.put("cluster", { version: STORAGE_FORMAT, ...record });
    for (const one of rebound ? this.#sockets.all() : [])
      this.#sockets.close(one, CLOSE.refused, "the cluster was rebound");
    this.#closeRevoked();
    this.#sockets.tell(this.#sockets.all(), { revision: record.revision });
    await this.#armForNextEnd(record);
    return record;
  }

  async remove(): Promise<void> {
    this.#record = undefined;
    this.#election.reset();
    this.#closeRevoked();
    this.#failing.reset();
    await this.ctx.storage.deleteAll();
  }

  backUp(after?: string): Page {
    const { id = "", locationHint } = this.#record ?? {};
    const keys = after === undefined ? this.#failing.list().map((key) => reconcilerName(id, key)) : [];
    return { ...readHub(this.ctx.storage.kv, after), keys, near: locationHint };
  }

  /** A cluster that is in use is left as it is. */
  async restore(id: string, rows: string): Promise<{ record?: ClusterRecord | undefined; remarks: Remark[] }> {
    const { kv } = this.ctx.storage;
    if (this.#record && !isClosed(kv)) return { remarks: [{ about: "kept cluster", name: id }] };
    const remarks = writeHub(kv, id, rows);
    this.#record = ClusterRecord.optional().parse(kv.get("cluster"));
    this.#election = new Election(kv, this.#sockets, this.#timing);
    if (this.#record) await this.#armForNextEnd(this.#record);
    return { record: this.#record, remarks };
  }

  /** Lets relays in after a restore. Gives whether there is such a cluster. */
  open(): boolean {
    openHub(this.ctx.storage.kv);
    return this.#record !== undefined;
  }

  noteFailing(key: Key, error: string): void {
    if (this.#record) this.#failing.add(key, error);
  }

  noteRecovered(key: Key): void {
    this.#failing.remove(key);
  }

  failingKeys(): FailingKey[] {
    return this.#failing.list();
  }

  /** The overlap of a rotation has ended, or a pause has. */
  override async alarm(): Promise<void> {
    this.#closeRevoked();
    const record = this.#record;
    if (!record) return;
    const paused = record.paused.filter(({ until }) => until === undefined || until > Date.now());
    if (paused.length < record.paused.length) await this.put({ ...record, paused }, record.revision);
    else await this.#armForNextEnd(record);
  }

  async #armForNextEnd({ previous, paused }: ClusterRecord): Promise<void> {
    const ends = paused.flatMap(({ until }) => until ?? []);
    if (previous && previous.until > Date.now()) ends.push(previous.until);
    if (ends.length > 0) await this.ctx.storage.setAlarm(Math.min(...ends));
  }

  /**
   * Notes that a placement concerns this cluster, and says whether a relay is there to act on it. With `mustRun` its key
   * runs now. It also runs when a relay that was away returns, which is how the placement hears of that.
   */
  assign(order: HubOrder, mustRun: boolean): HubAnswer {
    if (!this.#record) return { presence: "away" };
    const { isPresent } = this.#election;
    if (mustRun || !isPresent || !this.#assignments.find(order.name)) this.#assignments.renew(order);
    const key = { controller: PLACEMENT_CONTROLLER, name: order.name };
    return { presence: isPresent ? "connected" : "away", pause: this.#record.paused.find((one) => covers(one, key)) };
  }

  isConnected(): boolean {
    return this.#election.isPresent;
  }

  /** The cluster has carried out an order to remove a placement. */
  unassign(name: string, stamp: number): void {
    this.#assignments.delete(name, stamp);
    this.#readers.tidy(name);
  }

  /** The assignment runs again when one of these values changes. */
  readValues(name: string, stamp: number, keys: string[]): ClusterValues {
    return this.#readers.read(this.#record?.values, { name, stamp }, keys);
  }

  keepDeleteHooks(name: string, text: string): void {
    this.#assignments.keepDeleteHooks(name, text);
  }

  deleteHooks(name: string): string | undefined {
    return this.#assignments.deleteHooksOf(name);
  }

  dependentsOf(name: string): string[] {
    return this.#assignments.dependentsOf(name);
  }

  pendingRemoval(name: string): Terms | undefined {
    return this.#assignments.removalOf(name);
  }

  cancelRemoval(name: string, stamp: number): void {
    this.#assignments.cancelRemoval(name, stamp);
  }

  /** Passes on the calls of a run. Never retried: a write may have happened. */
  async call(run: RunId | Rehearsal, calls: string): Promise<Passed> {
    const kept = keptTextsOf(this.ctx.id.toString());
    const message = (id: string): string =>
      encodeFrame({ calls: { id, run, texts: kept.id } } satisfies FromHub) + calls;
    const passed = await this.#sockets.exchange(this.#election.active, message, this.#timing.call);
    if ("failure" in passed) return passed;
    const text = kept.expand(passed.text);
    return text === undefined ? { failure: "unanswered" } : { text };
  }

  async ask(question: Question, timeoutMs: number = this.#timing.call): Promise<Passed | { failure: "removed" }> {
    if (!this.#record) return { failure: "removed" };
    const message = (id: string): string => encodeFrame({ ask: { id, question } } satisfies FromHub);
    return this.#sockets.exchange(this.#election.active, message, timeoutMs);
  }

  /** The Worker has checked the request's signature. That could be a replay, hence the challenge. */
  override fetch(request: Request): Response {
    const generation = Number(request.headers.get(GENERATION_HEADER));
    if (!this.#accepts(generation))
      return Response.json({ error: "this credential has been revoked" }, { status: 401 });
    if (isClosed(this.ctx.storage.kv)) {
      const error = "this cluster is being restored; if `outrigger restore` was interrupted, run it again";
      return Response.json({ error }, { status: 503 });
    }
    return this.#sockets.accept(generation, this.#election.active);
  }

  override async webSocketMessage(socket: WebSocket, text: string | ArrayBuffer): Promise<void> {
    try {
      const message = this.#sockets.receive(socket, typeof text === "string" ? text : "");
      if (!message) return;
      const { from, hello, claim, release } = message;
      if (!from.relay) return await this.#greet(from, hello);
      if (claim) this.#claim(from, from.relay.instance);
      if (release) this.#election.release(from);
    } catch (error) {
      this.#sockets.close({ socket }, CLOSE.malformed, messageOf(error));
      this.#election.noteIfAbsent();
    }
  }

  override webSocketClose(socket: WebSocket): void {
    this.#sockets.close({ socket }, 1000, "closed");
    this.#election.noteClosed();
  }

  override webSocketError(socket: WebSocket): void {
    this.webSocketClose(socket);
  }

  async #greet(from: RelaySocket, hello: Hello | undefined): Promise<void> {
    const refuse = (reason: string): void => this.#sockets.close(from, CLOSE.refused, reason);
    if (!hello) return refuse("the challenge was not answered");
    const text = await deriveCredential(this.env.OUTRIGGER_SECRET, this.#record?.id ?? "", from.generation);
    const expected = await signChallenge(await parseCredential(text), from.nonce);
    // It may have closed meanwhile. It must then not become the active relay, nor bind a cluster that was just rebound.
    if (from.socket.readyState !== WebSocket.OPEN) return;
    const record = this.#record;
    const { signature, clusterUid, instance, version, protocol } = hello;
    if (!record || !sameSecret(signature, expected) || !this.#accepts(from.generation))
      return refuse("the challenge was not met");
    if (record.uid !== undefined && record.uid !== clusterUid)
      return refuse("this credential belongs to another cluster; if it was rebuilt, run `outrigger cluster rebind`");
    const mismatch = mismatchOf("relay", hello, OWN_VERSIONS);
    if (mismatch) {
      this.#election.noteTurnedAway({ version, protocol });
      return refuse(mismatch.message);
    }
    this.#sockets.admit(from, { instance, version });
    this.#sockets.tell([from], { placements: { complete: true, set: this.#assignments.list() } });
    if (record.uid === undefined) await this.put({ ...record, uid: clusterUid }, record.revision);
    else this.#sockets.tell([from], { revision: record.revision });
    this.#claim(from, instance);
  }

  /** The winner is told which keys are failing, since a pause may keep it from finding out. */
  #claim(from: RelaySocket, instance: string): void {
    if (!this.#election.claim(from, instance)) return;
    const keys = this.#failing.list().map(({ error, ...key }, i) => (i < ERRORS_HANDED_OVER ? { ...key, error } : key));
    if (keys.length > 0) void this.ask({ about: "failing", keys });
  }

  #accepts(generation: number): boolean {
    return this.#record !== undefined && acceptsGeneration(this.#record, generation, Date.now());
  }

  #closeRevoked(): void {
    for (const one of this.#sockets.all()) {
      if (!this.#accepts(one.generation)) this.#sockets.close(one, CLOSE.refused, "this credential has been revoked");
    }
    this.#election.noteIfAbsent();
  }
}
