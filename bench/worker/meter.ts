import type { Operator } from "../../src/index.ts";
import { METER_PATH, NO_USAGE, type Reading } from "../usage.ts";

// Counts at the platform's boundary, so that no figure rests on the framework's account of itself. Local workerd runs
// the Worker and all its objects in one isolate, where they share these variables.
const usage = { ...NO_USAGE };
let busy = 0;

type Methods = Record<string, (...args: unknown[]) => unknown>;
type ObjectClass = new (ctx: never, env: never) => object;

/** The operator's exports, counted. */
export function metered(operator: Operator) {
  const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
  const fetch: Operator["fetch"] = (request, env, ctx) => {
    if (request.url.endsWith(METER_PATH)) return Response.json({ usage, busy } satisfies Reading);
    usage.workerRequests++;
    if (request.url.endsWith("/events")) usage.posts++;
    return operator.fetch(request, env, ctx);
  };
  return {
    handler: { fetch },
    Fleet,
    Placement,
    Reconciler: meterClass(Reconciler, "reconcilerMs", (method) => {
      usage.reconcilerRequests++;
      if (method === "run") usage.runs++;
    }),
    ClusterHub: meterClass(ClusterHub, "hubMs", (method) => {
      usage[method.startsWith("webSocket") ? "socketMessages" : "hubCalls"]++;
      if (method === "call") usage.roundTrips++;
    }),
  };
}

function meterClass(Base: ObjectClass, clock: "reconcilerMs" | "hubMs", count: (method: string) => void): ObjectClass {
  class Metered extends Base {
    events = 0;
    awakeSince = 0;

    constructor(ctx: DurableObjectState, env: never) {
      super(ctx as never, env);
      countRows(ctx.storage, usage);
    }
  }
  for (const name of methodsOf(Base.prototype)) {
    const method = (Base.prototype as Methods)[name];
    (Metered.prototype as unknown as Methods)[name] = async function (this: Metered, ...args) {
      count(name);
      busy++;
      if (this.events++ === 0) this.awakeSince = Date.now();
      try {
        return await method?.apply(this, args);
      } finally {
        busy--;
        if (--this.events === 0) usage[clock] += Date.now() - this.awakeSince;
      }
    };
  }
  return Metered;
}

export function methodsOf(prototype: object): string[] {
  if (prototype === Object.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype))
    .filter(([name, { value }]) => name !== "constructor" && typeof value === "function")
    .map(([name]) => name);
  return [...new Set([...own, ...methodsOf(Object.getPrototypeOf(prototype))])];
}

let counting = false;

/** Wraps the storage classes, once for all objects. */
export function countRows(storage: DurableObjectStorage, total: { rowsWritten: number }): void {
  if (counting) return;
  counting = true;
  const wrap = (instance: object, names: string[], rows: (result: unknown) => number): void => {
    const prototype = Object.getPrototypeOf(instance) as Methods;
    for (const name of names) {
      const method = prototype[name];
      prototype[name] = function (...args) {
        const result = method?.apply(this, args);
        total.rowsWritten += rows(result);
        return result;
      };
    }
  };
  wrap(storage, ["put", "delete", "deleteAll", "setAlarm", "deleteAlarm"], () => 1);
  wrap(storage.kv, ["put", "delete"], () => 1);
  wrap(storage.sql, ["exec"], (cursor) => (cursor as { rowsWritten: number }).rowsWritten);
}
