import { once } from "node:events";
import { text } from "node:stream/consumers";
import { afterAll, afterEach, beforeAll, beforeEach, onTestFinished } from "vitest";
import { parseJson, stringifyJson } from "../../src/kube/json.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { catchUp } from "../../src/testing/settle.ts";
import { kinds } from "../fixtures/kinds.ts";
import { eventually } from "./eventually.ts";
import { startLink } from "./link.ts";
import { serverForWorker } from "./server-for-worker.ts";

/** One call on a run's context, such as `step("client.get", ConfigMap, "a")`. */
export function step(path, ...args) {
  return { path, args: args.map((arg) => (arg?.plural ? { ...arg, fields: undefined } : arg)) };
}

/**
 * Sets a file up with the controllers of fixtures/puppets.ts, and each test with a namespace. The runs of a key end at
 * once unless a test has taken the key with `hold`. The relay reaches the Worker through `link`.
 */
export function useStage(options = {}) {
  const held = new Map();
  const runs = new Map();
  const stage = { env: undefined, link: undefined, namespace: "", started: [] };

  const server = serverForWorker(async (request, response) => {
    const { id, start, ...outcome } = parseJson(await text(request));
    const reply = (command) => response.end(stringifyJson(command));
    if (!start) return runs.get(id).resume(outcome, reply);
    stage.started.push(start);
    const queue = held.get(`${start.controller}/${start.key.namespace}/${start.key.name}`);
    if (!queue) return reply({ end: {} });
    const run = remoteRun(start, reply);
    runs.set(id, run);
    queue.push(run);
  });

  beforeAll(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const given = typeof options === "function" ? await options() : options;
    stage.env = await startEnvironment({
      worker: "test/fixtures/puppets.ts",
      crds: kinds,
      ...given,
      // A test may go on giving orders to an aborted run, so its Durable Object must not reset meanwhile.
      // And it takes each call of a handler for a run, unless it asks for second calls.
      timing: { abortGrace: 600_000, secondCall: 0, ...given.timing },
      vars: { STAGE: `http://127.0.0.1:${server.address().port}`, ...given.vars },
      // Timers must come from alarms.
      relay: { ...given.relay, timing: { backstop: 3_600_000, ...given.relay?.timing } },
      async beforeRelay({ worker }) {
        stage.link = await startLink(worker.url);
        return { workerUrl: stage.link.url };
      },
    });
  });
  beforeEach(async () => {
    stage.namespace = await stage.env.namespace();
  });
  afterEach(() => {
    held.clear();
    for (const run of runs.values()) run.end();
    stage.env.faults.clear();
    stage.link.restore();
  });
  afterAll(async () => {
    await stage.env?.stop();
    stage.link?.close();
    server.close().closeAllConnections();
  });

  return Object.assign(stage, {
    key: (name) => ({ namespace: stage.namespace, name }),
    create: (kind, name, spec = {}, metadata = {}) =>
      stage.env.client.create(kind, { metadata: { ...stage.key(name), ...metadata }, spec }),
    patch: (kind, name, patch) => stage.env.client.patch(kind, stage.key(name), patch),
    get: (kind, name) => stage.env.client.get(kind, stage.key(name)),
    delete: (kind, name) => stage.env.client.delete(kind, stage.key(name)),
    runs: (controller, name) => stage.env.runs({ controller, ...stage.key(name) }),
    /** How many runs the relay has yet to hear the end of. */
    running: () => stage.env.relay.status().controllers.reduce((sum, { running }) => sum + running, 0),
    why: (controller, name) => stage.env.relay.why({ controller, ...stage.key(name) }),
    /** Restarts the relay with other options for the rest of this test. `request` wraps its calls to the API server. */
    async useRelay({ timing, request, ...more }) {
      const usual = stage.env.relayOptions;
      const wrapApi = (direct) => {
        const api = usual.hooks.wrapApi(direct);
        return request ? { ...api, request: (sent) => request(sent, api.request) } : api;
      };
      await stage.env.restartRelay({
        ...more,
        timing: { ...usual.timing, ...timing },
        hooks: { ...usual.hooks, wrapApi },
      });
      onTestFinished(() =>
        stage.env.restartRelay({ ...Object.fromEntries(Object.keys(more).map((name) => [name, undefined])), ...usual }),
      );
    },
    /** Deploys the Worker with other settings or delays for the rest of this test. */
    async useWorker(changes) {
      async function deploy({ settings, timing }) {
        const { worker, restartRelay } = stage.env;
        // Stopped before the deploy cuts its tunnel, the relay can tell the hub, and the next one need not wait out a lease.
        await stage.env.relay.stop();
        await worker.deploy({ vars: { OUTRIGGER_SETTINGS: settings }, timing });
        await restartRelay();
      }
      await deploy(changes);
      onTestFinished(() => deploy({}));
    },
    settle: () => stage.env.settle({ namespace: stage.namespace }),

    /** Brings a key's alarm forward, and waits until it has fired. A short timer could fire before the test is ready. */
    async fireAlarm(controller, name) {
      const objects = await stage.env.worker.miniflare.getDurableObjectNamespace("RECONCILER");
      await objects.get(objects.idFromName(`test/${controller}/${stage.namespace}/${name}`)).probeAlarm(60_000);
    },

    hold(controller, name) {
      const id = `${controller}/${stage.namespace}/${name}`;
      const queue = [];
      held.set(id, queue);
      return {
        waiting: queue,
        next: () => eventually(() => queue.shift(), { message: `a run of ${id}` }).toBeTruthy(),
        /** Lets later runs end by themselves. */
        release() {
          held.delete(id);
          for (const run of queue.splice(0)) run.end();
        },
      };
    },

    /** Creates an object, and gives its first run, which is waiting for orders. */
    async begin(kind, name, spec, metadata, controller = kind.kind.toLowerCase()) {
      const key = stage.hold(controller, name);
      await stage.create(kind, name, spec, metadata);
      return { key, run: await key.next() };
    },

    /** Ends a run, and gives its record once the relay has it. */
    async finish(run, ending) {
      const records = () => stage.env.runs({ controller: run.controller, ...run.key });
      const before = records().length;
      run.end(ending);
      return eventually(() => records()[before], { message: "the run's record" }).toBeTruthy();
    },

    /**
     * Gives the next run of a held key, and starts it as its timer would. If the echo of a write has started one
     * already, that is the run: a trigger on top of it would leave a second run, which the test does not expect.
     */
    async again(key, controller, name) {
      const { api, faults, relay } = stage.env;
      if (!faults.lagging()) await catchUp(api, relay);
      await eventually(
        () =>
          stage.why(controller, name)?.state === "running" ||
          relay.trigger({ controller, ...stage.key(name) }, "timer"),
        { message: `${controller} to know of ${name}` },
      ).toBeTruthy();
      return key.next();
    },
  });
}

function remoteRun(start, firstReply) {
  let reply = firstReply;
  let waiting;
  let ended = false;
  const send = (command) =>
    new Promise((resolve, reject) => {
      waiting = { resolve, reject };
      const now = reply;
      reply = undefined;
      now(command);
    });
  const methods = (prefix) =>
    new Proxy(
      {},
      {
        get:
          (_, name) =>
          (...args) =>
            send(step(`${prefix}.${name}`, ...args)),
      },
    );

  return {
    ...start,
    client: methods("client"),
    store: methods("store"),
    do: (path, ...args) => send(step(path, ...args)),
    resume({ value, error }, next) {
      reply = next;
      if (error) waiting.reject(Object.assign(new Error(error.message), error));
      else waiting.resolve(value);
      if (ended) next({ end: {} });
    },
    /** `{ result: "requeueAfter", arg }` or `{ error, type, arg }`. */
    end(ending = {}) {
      if (!ended) reply?.({ end: ending });
      ended = true;
    },
  };
}
