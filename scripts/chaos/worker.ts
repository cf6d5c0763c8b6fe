// Runs in workerd. It wraps an ordinary operator in what the platform can do to it, and local workerd never does.
import { createOperator } from "../../src/index.ts";
import type { Ack, Delivery } from "../../src/protocol/run.ts";
import { controllersOf } from "./controllers.ts";

export type PlatformFault = "overloaded" | "retryable" | "lost-alarm";
/** Which call fails, and whether the callee gets it all the same. */
export interface Trap {
  fault: PlatformFault;
  cluster: string;
  binding?: "RECONCILER" | "CLUSTER_HUB";
  delivered?: boolean;
}

type Stub = Record<string, (...args: unknown[]) => Promise<unknown>>;
type Namespace = { getByName(name: string, options?: object): Stub };
type Env = { RECONCILER: Namespace; CLUSTER_HUB: Namespace; CF_VERSION_METADATA?: { id: string } };
interface State {
  id: { name: string };
  storage: { getAlarm(): Promise<number | null>; setAlarm(at: number): Promise<void>; deleteAll(): Promise<void> };
}
type ReconcilerClass = new (
  state: State,
  env: Env,
) => { ctx: State; env: Env; run(order: { delivery: Delivery }): Promise<Ack>; alarm(): Promise<void> };

/** Local workerd runs the Worker and its Durable Objects in one isolate, so all of them see this. */
const traps = new Map<string, Trap & { sprung?: boolean }>();

function spring(name: string, binding?: Trap["binding"]): Trap | undefined {
  const trap = [...traps.values()].find(
    (one) => !one.sprung && one.binding === binding && name.startsWith(`${one.cluster}/`),
  );
  return trap && Object.assign(trap, { sprung: true });
}

/**
 * The calls that failed last time. Traps are set faster than a relay redials, so if each call could spring one, they
 * would queue up into an outage with no end.
 */
const justFailed = new Set<string>();

function unreliable(env: Env, binding: NonNullable<Trap["binding"]>): Namespace {
  return {
    getByName(name, options) {
      const stub = env[binding].getByName(name, options);
      const call =
        (method: string) =>
        async (...args: unknown[]): Promise<unknown> => {
          const trap = justFailed.delete(`${name} ${method}`) ? undefined : spring(name, binding);
          if (!trap) return stub[method]?.(...args);
          if (binding === "CLUSTER_HUB") justFailed.add(`${name} ${method}`);
          if (trap.delivered) stub[method]?.(...args).catch(() => {});
          throw Object.assign(new Error(`a staged ${trap.fault} error`), { [trap.fault]: true });
        };
      return new Proxy({}, { get: (_, method) => call(String(method)) });
    },
  };
}

/** The operator keeps what it has worked out for each `env`, so one must always give the same. */
const wrapped = new WeakMap<Env, Record<"main" | "canary", Env>>();
function wrap(env: Env, canary: boolean): Env {
  let versions = wrapped.get(env);
  if (!versions) {
    const main = { ...env, RECONCILER: unreliable(env, "RECONCILER"), CLUSTER_HUB: unreliable(env, "CLUSTER_HUB") };
    versions = { main, canary: { ...main, CF_VERSION_METADATA: { id: `${env.CF_VERSION_METADATA?.id}-canary` } } };
    wrapped.set(env, versions);
  }
  return canary ? versions.canary : versions.main;
}

/** During a gradual deploy, the part of all traffic that a second version gets. */
let canaryShare = 0;

/** As on Cloudflare, a version key or a Durable Object's name fixes the version. With neither, each request draws one. */
function isCanary(key: string | null): boolean {
  if (key === null) return Math.random() < canaryShare;
  return ([...key].reduce((sum, letter) => (31 * sum + letter.charCodeAt(0)) % 97, 0) + 0.5) / 97 < canaryShare;
}

/** With `sabotaged`, it breaks each promise that the run checks. */
export function chaosWorker(release: number, sabotaged: boolean) {
  const operator = createOperator({ controllers: controllersOf(release, sabotaged) });
  const Hosted = operator.durableObjects.Reconciler as unknown as ReconcilerClass;

  class Reconciler extends Hosted {
    readonly #bindings: Env;

    constructor(state: State, env: Env) {
      super(state, wrap(env, false));
      this.#bindings = env;
      if (sabotaged) state.storage.deleteAll = async () => {};
    }

    override async run(order: { delivery: Delivery }): Promise<Ack> {
      const { controller, name } = order.delivery.key;
      this.env = wrap(this.#bindings, isCanary(this.ctx.id.name));
      if (sabotaged && controller === "parcel" && name === "p0") return { outcome: "success" };
      if (sabotaged && controller === "parcel" && name === "p1") void new Hosted(this.ctx, this.env).run(order);
      return super.run(order);
    }

    override async alarm(): Promise<void> {
      if (!spring(this.ctx.id.name)) return super.alarm();
      console.log(JSON.stringify({ message: "alarm lost", key: this.ctx.id.name }));
    }

    /** Brings the alarm forward, if there is one. */
    async hasten(): Promise<void> {
      if ((await this.ctx.storage.getAlarm()) !== null) await this.ctx.storage.setAlarm(Date.now());
    }
  }

  async function fetch(request: Request, env: Env, context: object): Promise<Response> {
    const [, action, id = ""] = /^\/chaos\/(\w+)\/(.*)$/.exec(new URL(request.url).pathname) ?? [];
    const versionKey = request.headers.get("cloudflare-workers-version-key");
    if (action === undefined) return operator.fetch(request, wrap(env, isCanary(versionKey)), context);
    if (action === "canary") {
      canaryShare = Number(id);
      return Response.json(true);
    }
    if (action === "hog") return Response.json(Array.from({ length: 40 }, () => new Array(2 ** 20).fill(0.5)).length);
    if (action !== "trap") return Response.json((await env.RECONCILER.getByName(id)[action]?.()) ?? null);
    // Asking again sets the trap again, in case a restart has lost it.
    const trap = (await request.json()) as Trap;
    if (!traps.has(id)) traps.set(id, trap);
    return Response.json(traps.get(id)?.sprung === true && traps.delete(id));
  }

  return { ...operator.durableObjects, Reconciler, fetch };
}
