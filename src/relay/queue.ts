import { formatKey, type ObjectKey } from "../kube/object.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Cause } from "../protocol/run.ts";
import { allShown } from "./barriers.ts";
import type { KeyState, RelayState, Workload } from "./state.ts";
import { setReads } from "./tracking.ts";

const NONE: readonly never[] = [];
/** Under a steady flow of changes, one admission in this many goes to an initial list or a resync. */
const BACKGROUND_SHARE = 8;
const MAX_EVENTS = 2000;

export function keyFor(workload: Workload, { namespace, name }: ObjectKey): KeyState {
  const id = formatKey({ namespace, name });
  let key = workload.keys.get(id);
  if (!key) {
    // Every field is set here, so that all keys share one compact shape.
    key = {
      workload,
      id,
      namespace,
      name,
      dirt: undefined,
      run: undefined,
      delay: undefined,
      retries: 0,
      barriers: undefined,
      reads: NONE,
      applied: NONE,
      gauges: NONE,
      dueAt: undefined,
      stored: false,
      failure: undefined,
      streak: undefined,
    };
    workload.keys.set(id, key);
  }
  return key;
}

export function forget(state: RelayState, key: KeyState): void {
  const { workload } = key;
  clearTimeout(key.delay);
  key.dirt = undefined;
  setReads(key, []);
  for (const queue of [workload.urgent, workload.background, state.awaitingEcho]) queue.delete(key);
  if (workload.keys.get(key.id) === key) workload.keys.delete(key.id);
}

/** Says that a key must run, after its current run if it has one. `event` names the change, if it is just one. */
export function mark(state: RelayState, key: KeyState, cause: Cause, urgent: boolean, event?: string): void {
  if (!key.dirt) state.metrics.added(key.workload.spec.name);
  key.dirt ??= { causes: [], events: [], urgent, since: Date.now() };
  const { dirt } = key;
  dirt.urgent ||= urgent;
  // An echo can overtake the reply to its write, so while one is in flight any event may yet turn out to be one.
  const mayBeEcho = event !== undefined && (state.echoes.has(event) || state.writes.size > 0);
  if (mayBeEcho && dirt.events && dirt.events.length < MAX_EVENTS) dirt.events.push(event);
  else dirt.events = undefined;
  const known = dirt.causes.some(
    (c) => c.type === cause.type && c.name === cause.name && c.kind === cause.kind && c.namespace === cause.namespace,
  );
  // The backoff counts on hearing of a timer, and there are only a few causes that name no object.
  if (!known && (dirt.causes.length < LIMITS.causesPerRun || cause.kind === undefined)) dirt.causes.push(cause);
  enqueue(state, key);
}

/** Puts a dirty key in line, unless something holds it. Whatever does will call this again. */
export function enqueue(state: RelayState, key: KeyState): void {
  const { dirt, workload } = key;
  if (!dirt || key.run || key.delay || workload.keys.get(key.id) !== key) return;
  if (dirt.urgent) workload.background.delete(key);
  (dirt.urgent ? workload.urgent : workload.background).add(key);
  state.pump();
}

export function delay(state: RelayState, key: KeyState, ms: number): void {
  clearTimeout(key.delay);
  key.workload.urgent.delete(key);
  key.workload.background.delete(key);
  key.delay = setTimeout(endDelay, ms, state, key).unref();
}

export function endDelay(state: RelayState, key: KeyState): void {
  clearTimeout(key.delay);
  key.delay = undefined;
  state.awaitingEcho.delete(key);
  enqueue(state, key);
}

/** Holds a key for a moment until the watch shows its writes. Their echoes then make one run, with a full snapshot. */
export function awaitEcho(state: RelayState, key: KeyState): void {
  if (key.delay || allShown(key)) return;
  delay(state, key, state.timing.echo);
  state.awaitingEcho.add(key);
}

export function releaseEchoed(state: RelayState): void {
  for (const key of state.awaitingEcho) if (allShown(key)) endDelay(state, key);
}

export function isPaused({ manifest }: RelayState, workload: Workload, key?: ObjectKey): boolean {
  return (manifest?.paused ?? []).some(
    ({ controller = workload.spec.name, namespace, name }) =>
      controller === workload.spec.name && (name === undefined || (name === key?.name && namespace === key.namespace)),
  );
}

/** Whether a controller has all that it needs. With its own kind unserved it has: every key is then gone. */
export function isReady({ sources }: Workload): boolean {
  const [primary] = sources;
  if (primary?.informers.length && primary.informers.every(({ state }) => state === "unserved")) return true;
  return (
    primary !== undefined &&
    sources.every(({ spec, informers }) =>
      informers.every(({ state }) => state === "synced" || (state === "unserved" && spec.optional)),
    )
  );
}

/** Takes the next key out of line. A paused key stays dirty, and returns to the line when the manifest changes. */
export function takeNext(state: RelayState, workload: Workload): KeyState | undefined {
  const { urgent, background } = workload;
  while (urgent.size + background.size > 0) {
    const fromBackground = urgent.size === 0 || (background.size > 0 && ++workload.admitted % BACKGROUND_SHARE === 0);
    const queue = fromBackground ? background : urgent;
    const key = queue.values().next().value as KeyState;
    queue.delete(key);
    if (isPaused(state, workload, key)) continue;
    if (!workload.spec.ignoreOwnWrites || !key.dirt?.events?.every((event) => isOwnEcho(state, key, event))) return key;
    key.dirt = undefined;
  }
  return undefined;
}

/** An unconditional write may have merged with somebody else's change, whose own event a relist could hide. */
function isOwnEcho(state: RelayState, key: KeyState, event: string): boolean {
  const echo = state.echoes.get(event);
  return echo?.key === key && echo.conditional;
}
