import pMap from "p-map";
import type { ClusterPage, Session } from "../../../protocol/admin/views.ts";

/** Above the longest that the Worker waits for a relay. The page warns of a slow answer long before this. */
const TIMEOUT_MS = 45_000;
const PAGES_AT_ONCE = 5;

/** A call that did not succeed. Its message can be shown. */
export class CallFailure extends Error {
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

type Query = Record<string, string | number | undefined>;

export async function callWorker<T>(path: string, init: RequestInit = {}): Promise<T> {
  const response = await fetch(path, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
    throw new CallFailure("the Worker cannot be reached");
  });
  const body = (await response.json().catch(() => undefined)) as (T & { error?: string }) | undefined;
  if (response.ok && body) return body;
  const { status } = response;
  throw new CallFailure(body?.error ?? `something other than the Worker answered, with ${status}`, status);
}

/** Those of the fields that have a value, as a query string. */
export function queryString(fields: Query): string {
  const given = Object.entries(fields).filter(([, value]) => value !== undefined && value !== "");
  return String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
}

export function read<T>(path: string, query: Query = {}): Promise<T> {
  return callWorker(`${path}?${queryString(query)}`);
}

/** Every page of a route that covers the fleet. The first says where the others start, so they load together. */
export async function readEveryPage<Page extends ClusterPage<unknown>>(
  path: string,
  query: Query = {},
): Promise<Page[]> {
  const first = await read<Page>(path, query);
  const rest = await pMap(first.starts ?? [], (after) => read<Page>(path, { ...query, after }), {
    concurrency: PAGES_AT_ONCE,
  });
  return [first, ...rest];
}

export async function readSession(init?: RequestInit): Promise<Session | undefined> {
  return (await callWorker<{ session?: Session }>("/dashboard/session", init)).session;
}

export type Send = <T>(method: string, path: string, body?: object) => Promise<T>;

export function senderFor({ csrf }: Session): Send {
  return (method, path, body) =>
    callWorker(path, { method, headers: { "outrigger-csrf": csrf }, body: JSON.stringify(body) });
}

export function clusterPath(id: string, rest: string): string {
  return `/v1/clusters/${encodeURIComponent(id)}/${rest}`;
}
