import * as z from "zod";
import { type Controller, defineController, defineKind, requeueAfter, watch } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";

const group = "chaos.outrigger.dev";
const status = z.object({
  value: z.int().optional(),
  release: z.int().optional(),
  writer: z.string().optional(),
  /** Set, for good, if the stored state was ever missing or another object's. */
  amnesia: z.boolean().optional(),
});

/** Has one child with a generated name and one with its own, and reports a new value only after a timer. */
export const Parcel = defineKind({ group, version: "v1", kind: "Parcel", spec: z.object({ value: z.int() }), status });
/** Holds a finalizer and a long timer, and copies the value of the Parcel with its name. */
export const Ticket = defineKind({ group, version: "v1", kind: "Ticket", spec: z.object({}), status });

const RIPEN_MS = 300;
/** Short waits keep the run short. With few runs at a time, each still ends in time on a starved machine. */
const LIMITS = { timeout: "15s", backoff: { max: "5s" }, concurrency: 8 } as const;

/** Marks each write with its key and its run, for the proxy in front of the API server to put in order. */
function signature(controller: string, name: string): string {
  return `writer ${controller}/${name} ${Date.now()} ${crypto.randomUUID()}`;
}

/** Every release writes another status, and every other one watches through a filter that runs in the Worker. */
export function controllersOf(release: number, sabotaged: boolean): Controller[] {
  const parcels = defineController({
    name: "parcel",
    for: Parcel,
    owns: [release % 2 === 0 ? watch(ConfigMap, { filter: ({ type }) => type !== "create" }) : ConfigMap],
    store: z.object({ uid: z.string(), value: z.int(), ripeAt: z.number().optional() }),
    ...LIMITS,
    async reconcile(parcel, { client, store }) {
      const { name, uid } = parcel.metadata;
      const { value } = parcel.spec;
      const writer = signature("parcel", name);
      const annotations = { writer };
      const stored = store.get();
      if (stored ? stored.uid !== uid : parcel.status) {
        await client.applyStatus(parcel, { amnesia: true, writer }, { fieldManager: "witness" });
      }
      let ripeAt = stored?.value === value ? stored.ripeAt : undefined;
      await store.set({ uid, value, ripeAt });

      const children = await client.list(ConfigMap, { owner: parcel });
      const generated = children.filter(({ metadata }) => metadata.generateName).length;
      if (generated < (sabotaged ? 2 : 1))
        await client.create(ConfigMap, { metadata: { generateName: `${name}-`, annotations } }, { owner: parcel });
      const data = { value: String(value) };
      if (children.find(({ metadata }) => metadata.name === name)?.data?.value !== data.value)
        await client.apply(ConfigMap, { metadata: { name, annotations }, data }, { owner: parcel });

      // The wait begins after the writes, or on a slow machine it would be over before any alarm was set.
      if (ripeAt === undefined) {
        ripeAt = Date.now() + RIPEN_MS;
        await store.set({ uid, value, ripeAt });
        return requeueAfter(RIPEN_MS);
      }
      if (Date.now() < ripeAt) return requeueAfter(ripeAt - Date.now());
      if (parcel.status?.value !== value || parcel.status.release !== release)
        await client.applyStatus(parcel, { value, release, writer });
      return undefined;
    },
  });

  const tickets = defineController({
    name: "ticket",
    for: Ticket,
    reads: [Parcel],
    finalizer: `${group}/punch`,
    ...LIMITS,
    async reconcile(ticket, { client }) {
      const { name } = ticket.metadata;
      const writer = signature("ticket", name);
      const value = (await client.get(Parcel, name))?.spec.value;
      if (ticket.status?.value !== value || ticket.status?.release !== release)
        await client.applyStatus(ticket, { value, release, writer });
      return requeueAfter("1h");
    },
    finalize() {},
  });
  return [parcels, tickets];
}
