// An operator that counts the calls to Durable Objects that each of its invocations makes, as Cloudflare would and local
// workerd does not. `/counts` gives the most for each kind of invocation since it was last asked. Locally they
// all share one isolate.
import { AsyncLocalStorage } from "node:async_hooks";
import { continueNow, createOperator, defineController } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Widget } from "../fixtures/kinds.ts";

/** Makes the call that its Widget names until its budget is low. */
const greedy = defineController({
  name: "greedy",
  for: Widget,
  places: { kinds: [ConfigMap] },
  async reconcile(widget, { client, fleet, budget }) {
    for (let i = 0; i < Number(widget.spec.ref); i++) {
      if (budget.low) return widget.spec.text === "place" ? continueNow() : undefined;
      const name = `${widget.metadata.name}-${i}`;
      const objects = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "default", name } }];
      if (widget.spec.text === "place") await fleet.place({ name, clusters: { ids: ["none"] }, objects });
      else await client.get(ConfigMap, name);
    }
  },
});

const operator = createOperator({ controllers: [greedy] });
const invocation = new AsyncLocalStorage();
let most = {};

function counting(env) {
  const stubOf = (stub) =>
    new Proxy(stub, {
      get:
        (_, method) =>
        (...args) => {
          const current = invocation.getStore();
          most[current.name] = Math.max(most[current.name] ?? 0, ++current.calls);
          return stub[method](...args);
        },
    });
  const bindings = Object.entries(env).map(([name, binding]) => [
    name,
    binding?.getByName ? { getByName: (...args) => stubOf(binding.getByName(...args)) } : binding,
  ]);
  return Object.fromEntries(bindings);
}

function counted(name) {
  const Base = operator.durableObjects[name];
  class Counted extends Base {
    constructor(ctx, env) {
      super(ctx, counting(env));
    }
  }
  for (let from = Base.prototype; from.constructor.name !== "DurableObject"; from = Object.getPrototypeOf(from)) {
    for (const method of Object.getOwnPropertyNames(from).filter((one) => one !== "constructor")) {
      Counted.prototype[method] = function (...args) {
        // A method that another calls is part of that one's invocation.
        const outer = invocation.getStore();
        const current = outer?.object === this ? outer : { name: `${name}.${method}`, calls: 0, object: this };
        return invocation.run(current, () => Base.prototype[method].apply(this, args));
      };
    }
  }
  return Counted;
}

export const Reconciler = counted("Reconciler");
export const ClusterHub = counted("ClusterHub");
export const Fleet = counted("Fleet");
export const Placement = counted("Placement");

export default {
  fetch(request, env, ctx) {
    const { pathname } = new URL(request.url);
    if (pathname === "/counts") {
      const counts = most;
      most = {};
      return Response.json(counts);
    }
    const current = { name: `${request.method} ${pathname}`, calls: 0 };
    return invocation.run(current, () => operator.fetch(request, counting(env), ctx));
  },
};
