import { setTimeout as sleep } from "node:timers/promises";
import type { ApiServer } from "../../src/apiserver/api-server.ts";
import { isApiError, type KubeObject, type ObjectOf } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { directClient } from "../../src/testing/direct-client.ts";
import { Parcel, Ticket } from "./controllers.ts";
import type { Findings } from "./findings.ts";
import { patiently } from "./patience.ts";
import { pick, type Random } from "./random.ts";
import type { Uptime } from "./uptime.ts";

export interface Effect {
  cluster: string;
  name: string;
  madeAt: number;
  seenAt: number;
}

/**
 * Makes an edit amid a fault. The object is picked first: while the relays are kept blind no edit takes effect, so a
 * fault that waited for an idle object would last until an edit had been given up for lost.
 */
type Amid<T> = (edit: () => Promise<T>) => Promise<unknown>;

/**
 * The users of one cluster. They edit an object again only once its last edit has taken effect, so a change that is
 * lost cannot be hidden by the next.
 */
export interface Workload {
  /** Every name that has been used. */
  readonly names: readonly string[];
  /** The edits that have taken effect. */
  readonly effects: readonly Effect[];
  /** False while the CRD of Tickets is away. */
  hasTickets: boolean;
  /** Edits until the signal is aborted. */
  flow(signal: AbortSignal): Promise<void>;
  edit(amid?: Amid<void>): Promise<unknown>;
  /** Gives a Parcel a new value. `announce` first gets its name. */
  editValue(announce?: (name: string) => void): Promise<void>;
  /**
   * Holds other edits back, from a backup to its restore, before which `restore` may have some values changed. Every object must then be right
   * again, by the values of the backup.
   */
  acrossRestore(
    backUp: () => Promise<void>,
    restore: (editValues: () => Promise<void>) => Promise<void>,
  ): Promise<void>;
  /** Whether a restore is under way, or has ended since this time. */
  restoredSince(time: number): boolean;
  /** Deletes a Parcel and creates it again. The edit gives the new one's resourceVersion. */
  recreate(amid: Amid<number>): Promise<void>;
  /** Resolves when every edit so far has taken effect or been reported as lost. */
  caughtUp(): Promise<void>;
  /** Checks every object, edited or not, against the Worker's last release. */
  checkAll(release: number): Promise<void>;
  deleteAll(): Promise<void>;
  stop(): void;
}

export interface WorkloadOptions {
  cluster: string;
  api: ApiServer;
  random: Random;
  findings: Findings;
  /** By `uptime`. Faults of the tunnel queue up, and can keep it down for longer than any useful deadline. */
  deadlineMs: number;
  uptime: Uptime;
}

const OBJECTS = 40;
const EDIT_GAP_MS = 250;
const EDITS_LOST_IN_A_RESTORE = 10;
const LOOK_GAP_MS = 700;
const namespace = "default";

export async function startWorkload({
  cluster,
  api,
  random,
  findings,
  deadlineMs,
  uptime,
}: WorkloadOptions): Promise<Workload> {
  const client = directClient(api);
  const names: string[] = [];
  const effects: Effect[] = [];
  /** The value that each living Parcel was last given. */
  const wanted = new Map<string, number>();
  /** Edits that have yet to take effect. The times are absent while one is being made. */
  const pending = new Map<
    string,
    { madeAt?: number; dueAt?: number; counted: boolean; over: PromiseWithResolvers<void> }
  >();
  const generatedFor = new Map<string, string>();
  let release: number | undefined;
  let values = 0;
  let stopped = false;
  let restoring = false;
  let restoredAt = 0;
  const restoredSince = (time: number): boolean => restoring || time < restoredAt;

  const insist = (write: () => Promise<unknown>) => patiently("an edit to be taken", () => write().then(() => true));

  async function change(name: string, make: () => Promise<unknown>, counted = true): Promise<void> {
    const edit = { counted, over: Promise.withResolvers<void>() };
    pending.set(name, edit);
    await make();
    Object.assign(edit, { madeAt: Date.now(), dueAt: uptime.ms() + deadlineMs });
  }

  async function put(name: string): Promise<number> {
    const value = ++values;
    wanted.set(name, value);
    const { metadata } = await patiently("an edit to be taken", () =>
      client.apply(Parcel, { metadata: { namespace, name }, spec: { value } }),
    );
    return Number(metadata.resourceVersion);
  }

  function add(): Promise<void> {
    const name = `p${names.length}`;
    names.push(name);
    return change(name, () => put(name));
  }

  async function remove(name: string): Promise<void> {
    await insist(() => client.delete(Parcel, { namespace, name }));
    wanted.delete(name);
  }

  const idle = (): string[] => [...wanted.keys()].filter((name) => !pending.has(name));

  /** The edit begins in the turn that picks the name, so that no two get the same one. */
  async function changeAny(make: (name: string) => Promise<unknown>): Promise<void> {
    while (restoring || idle().length === 0) await sleep(EDIT_GAP_MS);
    const name = pick(random, idle()) as string;
    await change(name, () => make(name));
  }

  function edit(amid: Amid<void> = (make) => make()): Promise<unknown> {
    const roll = random();
    const make = async (name: string): Promise<void> => {
      if (roll < 0.5) await put(name);
      else if (roll < 0.7) for (let i = 0; i < 3; i++) await put(name);
      else if (roll < 0.8) await insist(() => client.delete(ConfigMap, { namespace, name }));
      else if (roll < 0.88)
        await insist(() => client.patch(ConfigMap, { namespace, name }, { data: { value: "?" } }).catch(unlessGone));
      else await Promise.all([remove(name), add()]);
    };
    return changeAny((name) => amid(() => make(name)));
  }

  function problemOf(name: string, { parcels, tickets, maps }: Awaited<ReturnType<typeof read>>): string | undefined {
    const value = wanted.get(name);
    const [parcel, ticket] = [parcels.get(name), tickets.get(name)];
    if (value === undefined) return ticket && "its Ticket is not released";
    const children = [...maps.values()].filter((map) => ownerOf(map) === parcel?.metadata.uid);
    const isCurrent = (object: ObjectOf<typeof Parcel | typeof Ticket> | undefined): boolean =>
      object?.status?.value === value && (release ?? object.status.release) === object.status.release;
    if (!children.some(({ metadata }) => metadata.generateName)) return "it lacks its generated child";
    if (!children.some(({ data }) => data?.value === String(value))) return `its child does not hold ${value}`;
    if (!isCurrent(parcel)) return `its status is ${JSON.stringify(parcel?.status)}, and its value ${value}`;
    if (self.hasTickets && !isCurrent(ticket)) return `its Ticket has ${JSON.stringify(ticket?.status)}, not ${value}`;
    return undefined;
  }

  async function read() {
    const byName = <T extends KubeObject>(objects: T[]) => new Map(objects.map((one) => [one.metadata.name, one]));
    // Children first, so that one whose owner is not listed afterwards is surely an orphan.
    const maps = byName(await client.list(ConfigMap, { namespace }));
    const parcels = byName(await client.list(Parcel, { namespace }));
    return { maps, parcels, tickets: byName(self.hasTickets ? await client.list(Ticket, { namespace }) : []) };
  }

  async function look(): Promise<void> {
    const startedAt = Date.now();
    const startedAtUptime = uptime.ms();
    const world = await read();
    // What was read around a restore may belong to the history that is lost.
    if (restoredSince(startedAt)) return;
    const { maps, parcels, tickets } = world;
    for (const map of maps.values()) {
      const { name, generateName } = map.metadata;
      const first = generatedFor.get(ownerOf(map)) ?? name;
      if (generateName) generatedFor.set(ownerOf(map), first);
      if (generateName && first !== name) findings.add("duplicate child", `${cluster}: ${name} beside ${first}`);
    }
    for (const [name, { status }] of parcels)
      if (status?.amnesia) findings.add("lost change", `${cluster} ${name}: its stored state was lost or another's`);

    for (const [name, { madeAt, dueAt = Infinity, counted, over }] of pending) {
      if (madeAt === undefined || madeAt >= startedAt) continue;
      const problem = problemOf(name, world);
      if (problem && startedAtUptime < dueAt) continue;
      if (problem) findings.add("lost change", `${cluster} ${name}: ${deadlineMs / 1000} s after an edit, ${problem}`);
      else if (counted) effects.push({ cluster, name, madeAt, seenAt: Date.now() });
      pending.delete(name);
      over.resolve();
    }

    // The real garbage collector can sit out a restart of the API server for half a minute, so this stands in for it.
    const uids = new Set([...parcels.values()].map(({ metadata }) => metadata.uid));
    const orphans = [...maps.values()].filter((map) => ownerOf(map) && !uids.has(ownerOf(map)));
    const spent = [...tickets.values()].filter(
      ({ metadata }) => !wanted.has(metadata.name) && !metadata.deletionTimestamp,
    );
    const missing = self.hasTickets ? [...wanted.keys()].filter((name) => !tickets.has(name)) : [];
    await Promise.allSettled([
      ...orphans.map((map) => client.delete(ConfigMap, map)),
      ...spent.map((ticket) => client.delete(Ticket, ticket)),
      ...missing.map((name) => client.create(Ticket, { metadata: { namespace, name }, spec: {} })),
    ]);
  }

  async function changeAll(make: (name: string) => Promise<unknown>): Promise<void> {
    await self.caughtUp();
    await Promise.all([...wanted.keys()].map((name) => change(name, () => make(name), false)));
    await self.caughtUp();
  }

  const self: Workload = {
    names,
    effects,
    edit,
    hasTickets: true,
    async flow(signal) {
      for (; !signal.aborted; await sleep(EDIT_GAP_MS)) await edit();
    },
    editValue: (announce) =>
      changeAny((name) => {
        announce?.(name);
        return put(name);
      }),
    async acrossRestore(backUp, restore) {
      restoring = true;
      await patiently("edits under way to be made", () => [...pending.values()].every(({ madeAt }) => madeAt));
      await backUp();
      const backedUp = new Map(wanted);
      const doomed = idle().slice(0, EDITS_LOST_IN_A_RESTORE);
      const editDoomed = async (): Promise<void> => void (await Promise.all(doomed.map(put)));
      await restore(editDoomed);
      for (const [name, value] of backedUp) wanted.set(name, value);
      // A generated child that was made since the backup is gone, and its replacement is no duplicate.
      generatedFor.clear();
      await Promise.all(idle().map((name) => change(name, async () => {}, false)));
      restoring = false;
      restoredAt = Date.now();
    },
    restoredSince,
    recreate: (amid) =>
      changeAny((name) =>
        amid(async () => {
          await insist(() => client.delete(Parcel, { namespace, name }));
          return put(name);
        }),
      ),
    async caughtUp() {
      await Promise.all([...pending.values()].map(({ over }) => over.promise));
    },
    checkAll(last) {
      release = last;
      return changeAll(async () => {});
    },
    deleteAll: () => changeAll(remove),
    stop() {
      stopped = true;
    },
  };

  for (let i = 0; i < OBJECTS; i++) await add();
  void (async () => {
    for (; !stopped; await sleep(LOOK_GAP_MS)) {
      await patiently(`${cluster} to answer`, async () => stopped || look().then(() => true));
    }
  })();
  return self;
}

function ownerOf({ metadata }: KubeObject): string {
  return metadata.ownerReferences?.[0]?.uid ?? "";
}

function unlessGone(error: unknown): void {
  if (!isApiError(error, "NotFound")) throw error;
}
