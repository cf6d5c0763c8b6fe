import { reconcilerName } from "../../../durable-objects/reconciler/name.ts";
import { SCRIPT } from "../bundle.ts";
import { CLUSTER, type Environment } from "../environment.ts";
import type { OutsideCall, PendingWrite } from "../faults.ts";
import { waitFor } from "../wait.ts";
import type { Wrapper } from "../worker.ts";

/** What the platform can do to a key's Durable Object. */
export interface Instance {
  /** Ends it in the middle of whatever it is doing. Always rejects. */
  evict(): Promise<never>;
  /** Starts a successor. The old instance lives on, unaware, though its callers get an error and it can store nothing. */
  replace(): Promise<void>;
  /** Resolves when the runs of the replaced instance have ended. */
  drained(): Promise<void>;
}

/**
 * Local workerd never has two instances of one Durable Object, so this module hosts the operator's class inside one of
 * its own. It also stands before the global `fetch`, since a direct outside call passes through nothing else of ours.
 * It is text because it runs in workerd, beside the user's bundle.
 */
const WRAPPER = `
import { AsyncLocalStorage } from "node:async_hooks";
import { DurableObject } from "cloudflare:workers";
import { Reconciler as Hosted } from "./${SCRIPT}";
export * from "./${SCRIPT}";
export { default } from "./${SCRIPT}";

const running = new AsyncLocalStorage();
const send = globalThis.fetch;
globalThis.fetch = async (input, init) => {
  const { env, key: { controller, ...key } = {} } = running.getStore() ?? {};
  if (!env) return send(input, init);
  const method = (init?.method ?? input.method ?? "GET").toUpperCase();
  const body = JSON.stringify({ controller, key, method });
  const lost = await (await env.OUTRIGGER_TEST_KIT.fetch("http://kit/", { method: "POST", body })).json();
  const response = await send(input, init);
  if (!lost) return response;
  await response.body?.cancel();
  throw new Error("Network connection lost.");
};

export { ReconcilerHost as Reconciler };
class ReconcilerHost extends DurableObject {
  #storage = this.ctx.storage;
  #current = this.#start();
  #replaced;

  #start() {
    const instance = { runs: new Map(), replaced: false };
    const storage = new Proxy(this.#storage, {
      get(target, name) {
        if (instance.replaced) throw new Error("this Durable Object has been replaced");
        return typeof target[name] === "function" ? target[name].bind(target) : target[name];
      },
    });
    Object.defineProperty(this.ctx, "storage", { value: storage, configurable: true });
    instance.object = new Hosted(this.ctx, this.env);
    return instance;
  }

  run(order) {
    const { object, runs } = this.#current;
    return new Promise((resolve, reject) => {
      const started = running.run({ env: this.env, key: order.delivery.key }, () => object.run(order));
      const run = started.then(resolve, reject).then(() => runs.delete(run));
      runs.set(run, reject);
    });
  }
  alarm(info) { return this.#current.object.alarm(info); }
  evidence() { return this.#current.object.evidence(); }
  inspect() { return this.#current.object.inspect(); }

  evict() { this.ctx.abort("evicted by the fault explorer"); }
  replace() {
    this.#replaced = Object.assign(this.#current, { replaced: true });
    this.#current = this.#start();
    for (const reject of this.#replaced.runs.values()) reject(new Error("replaced by the fault explorer"));
  }
  async drained() { await Promise.all(this.#replaced?.runs.keys() ?? []); }
}
`;

/** Deploys the wrapper, unless it is deployed already. With no fault staged it changes nothing. */
export async function hostInstances(env: Environment): Promise<void> {
  if (env.worker.wrapper?.source === WRAPPER) return;
  await restartWorker(env, { source: WRAPPER, answer: (call) => env.faults.losesReply(call as OutsideCall) });
}

/** The code is the same as before, so the relay sees no deploy and enqueues no object again. */
export async function restartWorker(env: Environment, wrapper?: Wrapper): Promise<void> {
  await env.worker.deploy({ wrapper });
  await waitFor("the relay to reconnect", () => env.relay.isActive());
}

export async function instanceOf(env: Environment, { controller, key }: PendingWrite): Promise<Instance> {
  const reconcilers = await env.worker.miniflare.getDurableObjectNamespace("RECONCILER");
  const id = reconcilers.idFromName(reconcilerName(CLUSTER, { ...key, controller }));
  // A stub is a proxy that takes every name for a method, and so must not be awaited.
  const stub = reconcilers.get(id) as unknown as Instance;
  return { evict: () => stub.evict(), replace: () => stub.replace(), drained: () => stub.drained() };
}
