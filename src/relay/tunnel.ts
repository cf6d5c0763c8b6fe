import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
import { WebSocket } from "ws";
import { messageOf } from "../kube/errors.ts";
import { cut, decodeFrame, encodeFrame } from "../protocol/frames.ts";
import { LIMITS, PROTOCOL, TIMING } from "../protocol/limits.ts";
import type { RunId } from "../protocol/run.ts";
import { type Credential, signChallenge, TUNNEL_BODY } from "../protocol/signing.ts";
import { CLOSE, FromHub, type FromRelay, PING, PONG } from "../protocol/tunnel.ts";
import type { Log } from "./log.ts";
import { Rejection, retryDelay, type Uplink } from "./uplink.ts";
import { VERSION } from "./version.ts";
import { pause } from "./waiting.ts";

/** The WebSocket that the relay dials, over which the Worker's side calls the cluster. */
export interface Tunnel {
  /** The hub has given this relay a role. */
  readonly connected: boolean;
  /** Why it is not connected, once that is known. */
  readonly problem: string | undefined;
  /** Whether this is the active relay, and the hub has been heard from too recently to have promoted another. */
  leased(): boolean;
  /** A run that began at this time found no relay at the hub. If our socket is older than that, it is dead. */
  doubt(since: number): void;
  /** With `release`, tells the hub that the standby need not wait. */
  close(release: boolean): Promise<void>;
}

export interface TunnelOptions {
  uplink: Uplink;
  log: Log;
  clusterUid(): Promise<string>;
  /** Whether runs are in flight, so that silence from the hub's code deserves a probe. */
  busy(): boolean;
  /** `epoch` is absent for a standby. `fresh` says that the socket is new. */
  onRole(epoch: number | undefined, fresh: boolean): void;
  onLeased(): void;
  onRevision(revision: number): void;
  onCalls(run: RunId, text: string): Promise<string>;
  onAsk(question: unknown): Promise<string>;
}

const DEAD_MS = 10_000;
const HANDSHAKE_MS = 10_000;
/** A link that drops sooner than this is flapping, and is dialled less and less often. */
const STEADY_MS = 5000;
const ROTATED = new Error("the credential was replaced");

export function startTunnel(options: TunnelOptions): Tunnel {
  const { uplink, log } = options;
  const instance = `${hostname().slice(0, 100)}/${randomUUID().slice(0, 8)}`;
  const url = uplink.urlOf("tunnel");
  const stop = new AbortController();
  let socket: WebSocket | undefined;
  let connectedAt: number | undefined;
  let active = false;
  let problem: string | undefined;
  /** Both clocks, since the monotonic one stops while a machine is suspended and the other can be set back. */
  let lease = { monotonic: 0, wall: 0 };

  const leased = (): boolean => active && performance.now() < lease.monotonic && Date.now() < lease.wall;
  const leaseFromNow = (): typeof lease => ({
    monotonic: performance.now() + TIMING.lease,
    wall: Date.now() + TIMING.lease,
  });

  /** Resolves with the reason why the connection ended. */
  function connect(credential: Credential, headers: Record<string, string>, clusterUid: string): Promise<unknown> {
    const { ca, proxy } = uplink;
    const agent = proxy
      ? new (url.protocol === "https:" ? HttpsProxyAgent : HttpProxyAgent)({ proxy, proxyRequestOptions: { ca } })
      : undefined;
    const ws = new WebSocket(url, {
      headers,
      ca,
      agent,
      handshakeTimeout: HANDSHAKE_MS,
      maxPayload: LIMITS.messageBytes,
      perMessageDeflate: false,
    });
    socket = ws;
    const send = (message: FromRelay, rest = ""): void => ws.send(encodeFrame(message) + rest, () => {});
    // Answers come in order, so the first of these is the lease that the next pong, or the next role, grants.
    const pings: (typeof lease)[] = [];
    let claimed: typeof lease | undefined;
    let heardAt = Date.now();
    let codeHeardAt = Date.now();
    let nextClaim: NodeJS.Timeout | undefined;
    let reason: unknown;

    function claim(message: FromRelay = { claim: true }): void {
      claimed ??= leaseFromNow();
      send(message);
    }

    function extend(granted: typeof lease | undefined): void {
      const had = leased();
      if (granted && granted.monotonic > lease.monotonic) lease = granted;
      if (!had && leased()) options.onLeased();
    }

    function drop(why: unknown): void {
      reason ??= why;
      ws.terminate();
    }

    /** Moves to a new credential between runs, so that the end of the old one's overlap cuts off nothing. */
    async function renewIfRotated(): Promise<void> {
      if ((await uplink.credential()).generation !== credential.generation && !options.busy()) drop(ROTATED);
    }

    const heartbeat = setInterval(() => {
      if (ws.readyState !== WebSocket.OPEN) return;
      if (Date.now() - heardAt > DEAD_MS) return drop(new Error("the hub stopped answering heartbeats"));
      // The platform answers pings itself. Only a claim proves that the hub's code is reached.
      if (claimed && Date.now() - (claimed.wall - TIMING.lease) > DEAD_MS)
        return drop(new Error("the hub answers heartbeats and nothing else"));
      void renewIfRotated();
      if (!active) return;
      if (options.busy() && Date.now() - codeHeardAt > TIMING.lease && !claimed) claim();
      pings.push(leaseFromNow());
      ws.send(PING, () => {});
    }, TIMING.heartbeat);

    async function receive(text: string): Promise<void> {
      heardAt = Date.now();
      if (text === PONG) return extend(pings.shift());
      codeHeardAt = heardAt;
      const [first, rest] = cut(text, "\n");
      const { challenge, role, revision, calls, ask } = decodeFrame(FromHub, first).head;
      if (calls) return send({ reply: calls.id }, await options.onCalls(calls.run, rest));
      if (ask) return send({ reply: ask.id }, await options.onAsk(ask.question));
      if (revision !== undefined) options.onRevision(revision);
      if (challenge !== undefined) {
        claim({
          hello: {
            protocol: PROTOCOL,
            signature: await signChallenge(credential, challenge),
            instance,
            version: VERSION,
            clusterUid,
          },
        });
      }
      if (!role) return;
      const fresh = connectedAt === undefined;
      connectedAt ??= Date.now();
      problem = undefined;
      active = role.epoch !== undefined;
      options.onRole(role.epoch, fresh);
      if (active) extend(claimed);
      claimed = undefined;
      clearTimeout(nextClaim);
      if (active) {
        pings.push(leaseFromNow());
        ws.send(PING, () => {});
      } else if (!stop.signal.aborted)
        nextClaim = setTimeout(claim, Math.min(role.retryMs ?? TIMING.silence, TIMING.silence));
    }

    ws.on("message", (data) => receive(data.toString()).catch(drop));
    ws.on("error", drop);
    ws.on("unexpected-response", async (_request, response) => {
      const body = await response.toArray().then(
        (chunks) => Buffer.concat(chunks).toString(),
        () => "",
      );
      drop(new Rejection(response.statusCode ?? 0, body, response.headers["retry-after"]));
    });
    return new Promise((resolve) => {
      ws.on("close", (code, text) => {
        clearInterval(heartbeat);
        clearTimeout(nextClaim);
        active = false;
        const refusal = code === CLOSE.refused && new Rejection(401, JSON.stringify({ error: text.toString() }));
        resolve(refusal || (reason ?? new Error(`it closed with ${code} ${text}`.trim())));
      });
    });
  }

  function explain(why: unknown): string {
    const route = uplink.proxy ? ` through the proxy ${new URL(uplink.proxy).host}` : "";
    const untrusted = /SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)/.test(String((why as { code?: unknown }).code));
    const fix = untrusted ? "; if a private authority signed it, give the relay --ca-file" : "";
    // Node's own advice names a flag that the image does not take.
    const cause = messageOf(why).replace(/; if the root CA.*/, "");
    return `no tunnel to the Worker at ${url.origin}${route}: ${cause}${fix}`;
  }

  /** A refused relay waits for minutes, but not once it has been given another credential. */
  async function rest(ms: number, tried: Credential): Promise<void> {
    for (const until = Date.now() + ms; Date.now() < until && !stop.signal.aborted; ) {
      if ((await uplink.credential()) !== tried) return;
      await pause(Math.min(1000, until - Date.now()), stop.signal);
    }
  }

  const running = (async () => {
    for (let failures = 0; !stop.signal.aborted; ) {
      const credential = await uplink.credential();
      let reason: unknown;
      try {
        const clusterUid = await options.clusterUid();
        const headers = await uplink.headersFor(TUNNEL_BODY);
        if (!stop.signal.aborted)
          reason = await connect(credential, headers, clusterUid).then(
            (why) => new Error(explain(why), { cause: why }),
          );
      } catch (error) {
        reason = error;
      }
      if (connectedAt !== undefined && Date.now() - connectedAt > STEADY_MS) failures = 0;
      const wasConnected = connectedAt !== undefined;
      connectedAt = undefined;
      if (stop.signal.aborted) return;
      const { cause, message } = reason as Error;
      if (cause === ROTATED) continue;
      const wait = retryDelay(cause, ++failures);
      if (message !== problem) log("warn", message);
      problem = message;
      // A link that flaps must still be back within the lease, or the standby would take over each time.
      await rest(wasConnected && !(cause instanceof Rejection) ? Math.min(wait, 2000) : wait, credential);
    }
  })();

  return {
    get connected() {
      return connectedAt !== undefined;
    },
    get problem() {
      return problem;
    },
    leased,
    doubt(since) {
      if (connectedAt !== undefined && connectedAt < since) socket?.terminate();
    },
    async close(release) {
      stop.abort();
      if (release && active) socket?.send(encodeFrame({ release: true } satisfies FromRelay), () => {});
      if (release && socket?.readyState === WebSocket.OPEN) socket.close(1000);
      else socket?.terminate();
      await Promise.race([running, pause(1000)]);
      socket?.terminate();
    },
  };
}
