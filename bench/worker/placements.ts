import { createOperator } from "../../src/index.ts";
import { METER_PATH, type PlacementUsage } from "../usage.ts";
import { countRows, methodsOf } from "./meter.ts";

// Local workerd runs the Worker and all its objects in one isolate, where they share this.
const usage: PlacementUsage = { requests: 0, rowsWritten: 0, mostSubrequests: 0, busy: 0 };

type Methods = Record<string, (...args: unknown[]) => unknown>;
type ObjectClass = new (ctx: never, env: never) => object;

/** Bindings that call `count` for each call on a stub. */
function counting(env: Record<string, unknown>, count: () => void): object {
  const wrap = (namespace: Methods): object => ({
    getByName(...name: unknown[]) {
      const stub = namespace.getByName?.(...name) as Methods;
      const call =
        (method: string) =>
        (...args: unknown[]) => {
          count();
          return stub[method]?.(...args);
        };
      return new Proxy({}, { get: (_, method) => call(String(method)) });
    },
  });
  const namespaces = ["RECONCILER", "CLUSTER_HUB", "FLEET", "PLACEMENT"];
  return { ...env, ...Object.fromEntries(namespaces.map((name) => [name, wrap(env[name] as Methods)])) };
}

/** An invocation is charged with every call that its object makes while it lasts, so the count is an upper bound. */
function invocation<T>(calls: { made: number }, work: () => T): T {
  const before = calls.made;
  // An object also calls its own methods, so one that is synchronous must stay so.
  const result = work();
  usage.busy++;
  const end = (): void => {
    usage.busy--;
    usage.mostSubrequests = Math.max(usage.mostSubrequests, calls.made - before);
  };
  Promise.resolve(result).then(end, end);
  return result;
}

function metered(Base: ObjectClass): ObjectClass {
  class Metered extends Base {
    readonly calls: { made: number };

    constructor(ctx: DurableObjectState, env: Record<string, unknown>) {
      const calls = { made: 0 };
      super(ctx as never, counting(env, () => calls.made++) as never);
      this.calls = calls;
      countRows(ctx.storage, usage);
    }
  }
  for (const name of methodsOf(Base.prototype)) {
    const method = (Base.prototype as Methods)[name];
    (Metered.prototype as unknown as Methods)[name] = function (this: Metered, ...args) {
      // Cloudflare bills twenty messages on a socket as one request.
      usage.requests += name.startsWith("webSocket") ? 1 / 20 : 1;
      return invocation(this.calls, () => method?.apply(this, args));
    };
  }
  return Metered;
}

const operator = createOperator({ controllers: [] });
export const Reconciler = metered(operator.durableObjects.Reconciler);
export const ClusterHub = metered(operator.durableObjects.ClusterHub);
export const Fleet = metered(operator.durableObjects.Fleet);
export const Placement = metered(operator.durableObjects.Placement);

export default {
  fetch(request: Request, env: Record<string, unknown>, ctx: object): Response | Promise<Response> {
    if (request.url.endsWith(METER_PATH)) return Response.json(usage);
    usage.requests++;
    // A relay's request makes one call for each item of its batch, which the protocol limits to 100.
    if (!request.url.includes("/v1/placements")) return operator.fetch(request, env, ctx);
    const calls = { made: 0 };
    return invocation(calls, () =>
      operator.fetch(
        request,
        counting(env, () => calls.made++),
        ctx,
      ),
    );
  },
};
