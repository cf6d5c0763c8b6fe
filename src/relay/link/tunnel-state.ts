// The states of one connection to the hub. The hub challenges a new socket, and the relay's hello also claims the
// active role. A standby claims again whenever the hub tells it to. The active relay sends pings, and each one that is
// answered lets it forward writes until one lease after that ping was sent. The hub waits at least that long
// before it promotes another relay, so two never write at once.
import { type LinkTiming, TIMING } from "../../protocol/timing.ts";

/** A time on both clocks. The monotonic one stops while a machine is suspended, and the other can be set back. */
export interface Moment {
  monotonic: number;
  wall: number;
}

interface Liveness {
  /** When any byte last came from the hub. */
  heardAt: number;
  /** When the hub's code last sent a message. The platform answers pings without waking that. */
  codeHeardAt: number;
  /** When the hello, or the claim that probes the hub's code, was sent. It is cleared by the answer. */
  claim: Moment | undefined;
  /** When each ping that awaits its pong was sent. Pongs come in the same order. */
  pings: readonly Moment[];
}

export type TunnelState =
  | { is: "down" }
  | ({ is: "greeting" } & Liveness)
  | ({ is: "standby" } & Liveness)
  /** `confirmed`: the sending of the latest ping, or the hello, that the hub has answered. The lease counts from then. */
  | ({ is: "active"; epoch: number; confirmed: Moment | undefined } & Liveness);

export type TunnelEvent =
  | { type: "opened" }
  | { type: "challenged"; nonce: string }
  | { type: "role"; epoch?: number | undefined; retryMs?: number | undefined }
  /** Any other message from the hub's code. */
  | { type: "message" }
  | { type: "pong" }
  /** A heartbeat is due. `receiving`: part of a message has come since the last event. `busy`: runs are in flight. */
  | { type: "tick"; receiving: boolean; busy: boolean }
  | { type: "claim-due" }
  /** The outbox needs a pong, to learn that its parts have arrived. */
  | { type: "ping-wanted" }
  | { type: "closed" };

export type TunnelAction =
  | { do: "hello"; nonce: string }
  | { do: "claim" }
  | { do: "claim-later"; ms: number }
  | { do: "ping" }
  /** `fresh`: this is the first role of a new connection. */
  | { do: "announce"; epoch: number | undefined; fresh: boolean }
  | { do: "drop"; why: string };

export interface TunnelStep {
  state: TunnelState;
  actions: TunnelAction[];
}

type OpenState = Exclude<TunnelState, { is: "down" }>;

export function isLeased(state: TunnelState, now: Moment, timing: LinkTiming = TIMING): boolean {
  if (state.is !== "active" || !state.confirmed) return false;
  const { monotonic, wall } = state.confirmed;
  return now.monotonic < monotonic + timing.lease && now.wall < wall + timing.lease;
}

export function stepTunnel(
  state: TunnelState,
  event: TunnelEvent,
  now: Moment,
  timing: LinkTiming = TIMING,
): TunnelStep {
  const heard = { heardAt: now.monotonic, codeHeardAt: now.monotonic };
  if (event.type === "opened") return { state: { is: "greeting", ...heard, claim: undefined, pings: [] }, actions: [] };
  if (event.type === "closed" || state.is === "down") return { state: { is: "down" }, actions: [] };

  switch (event.type) {
    case "challenged":
      return { state: { ...state, ...heard, claim: now }, actions: [{ do: "hello", nonce: event.nonce }] };
    case "role":
      return takeRole({ ...state, ...heard }, event, now, timing);
    case "message":
      return { state: { ...state, ...heard }, actions: [] };
    case "pong": {
      const [answered, ...pings] = state.pings;
      const next = { ...state, heardAt: now.monotonic, pings };
      return {
        state: next.is === "active" ? { ...next, confirmed: later(next.confirmed, answered) } : next,
        actions: [],
      };
    }
    case "tick":
      return beat(event.receiving ? { ...state, heardAt: now.monotonic } : state, event.busy, now, timing);
    case "claim-due":
      if (state.is !== "standby") return { state, actions: [] };
      return { state, actions: [{ do: "claim" }] };
    case "ping-wanted":
      return ping(state, now, []);
  }
}

function takeRole(
  state: OpenState,
  { epoch, retryMs }: TunnelEvent & { type: "role" },
  now: Moment,
  timing: LinkTiming,
): TunnelStep {
  const { heardAt, codeHeardAt, pings } = state;
  const common = { heardAt, codeHeardAt, pings, claim: undefined };
  const announce = { do: "announce", epoch, fresh: state.is === "greeting" } as const;
  if (epoch === undefined) {
    const ms = Math.min(retryMs ?? timing.silence, timing.silence);
    return { state: { is: "standby", ...common }, actions: [announce, { do: "claim-later", ms }] };
  }
  // A role does not say which claim it answers. Only the hello, the first of them, cannot be mistaken for an earlier one.
  const confirmed = state.is === "greeting" ? state.claim : state.is === "active" ? state.confirmed : undefined;
  return ping({ is: "active", ...common, epoch, confirmed }, now, [announce]);
}

function beat(state: OpenState, busy: boolean, now: Moment, timing: LinkTiming): TunnelStep {
  const drop = (why: string): TunnelStep => ({ state, actions: [{ do: "drop", why }] });
  if (now.monotonic - state.heardAt > timing.deadLink) return drop("the hub stopped answering heartbeats");
  if (state.is !== "active") return { state, actions: [] };
  const { claim, confirmed, codeHeardAt } = state;
  // The platform answers pings itself, so only an answer to a claim proves that the hub's code is reached.
  if (
    claim &&
    confirmed &&
    confirmed.monotonic - Math.max(claim.monotonic, codeHeardAt) > timing.deadLink - timing.heartbeat
  ) {
    return drop("the hub answers heartbeats and nothing else");
  }
  const probes = busy && !claim && now.monotonic - codeHeardAt > timing.lease;
  return probes ? ping({ ...state, claim: now }, now, [{ do: "claim" }]) : ping(state, now, []);
}

function ping(state: OpenState, now: Moment, before: TunnelAction[]): TunnelStep {
  return { state: { ...state, pings: [...state.pings, now] }, actions: [...before, { do: "ping" }] };
}

function later(a: Moment | undefined, b: Moment | undefined): Moment | undefined {
  return a && (!b || a.monotonic > b.monotonic) ? a : b;
}
