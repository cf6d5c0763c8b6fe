import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import type { Session } from "../../protocol/admin/views.ts";
import { deriveSecret, sameSecret } from "../../protocol/signing.ts";
import { type AppEnv, refuse } from "../http.ts";
import { builtInCaller, builtInToken, callerOfToken, namedCaller } from "./callers.ts";

const COOKIE = "outrigger-session";
const SESSION_SECONDS = 12 * 3600;
/** A claim and its seal. The claim names a built-in token, or a named token and its generation. */
const COOKIE_VALUE = /^((admin|read|[a-z0-9-]+_\d{1,15})\.(\d{1,15})\.[\w-]+)\.(.+)$/;

/** Trades a bearer token for a cookie. Another site cannot send that header, so it cannot sign a browser in. */
export async function signIn(c: Context<AppEnv>): Promise<Session> {
  const caller =
    (await callerOfToken(c)) ?? refuse(401, "that is neither the admin token nor any other token of this Worker");
  const holder = caller.generation === undefined ? caller.name : `${caller.name}_${caller.generation}`;
  const expiresAt = Date.now() + SESSION_SECONDS * 1000;
  const claim = `${holder}.${expiresAt}.${crypto.randomUUID()}`;
  const value = `${claim}.${await seal(c.env, "session", holder, claim)}`;
  setCookie(c, COOKIE, value, { ...cookieOptions(c), maxAge: SESSION_SECONDS });
  return { caller, expiresAt, csrf: await seal(c.env, "csrf", holder, claim) };
}

export function signOut(c: Context<AppEnv>): void {
  deleteCookie(c, COOKIE, cookieOptions(c));
}

/** The session of a request's cookie, if it has a valid one. Refuses a change that lacks the CSRF header. */
export async function sessionOf(c: Context<AppEnv>): Promise<Session | undefined> {
  const cookie = getCookie(c, COOKIE, cookieOptions(c).prefix) ?? "";
  const [, claim, holder = "", expiry, signature] = COOKIE_VALUE.exec(cookie) ?? [];
  const expiresAt = Number(expiry);
  if (!claim || !signature || expiresAt <= Date.now() || !sealingToken(c.env, holder)) return undefined;
  if (!sameSecret(signature, await seal(c.env, "session", holder, claim))) return undefined;
  const csrf = await seal(c.env, "csrf", holder, claim);
  const onlyReads = c.req.method === "GET" || c.req.method === "HEAD";
  // SameSite alone would trust every other Worker on the account's workers.dev subdomain.
  if (!onlyReads && !sameSecret(c.req.header("outrigger-csrf") ?? "", csrf)) {
    refuse(401, "the request lacks this session's CSRF token: reload the page");
  }
  const [name = "", generation] = holder.split("_");
  const caller =
    holder === "admin" || holder === "read"
      ? builtInCaller(holder)
      : await namedCaller(c.env, name, (stored) => stored.generation === Number(generation));
  return caller && { caller, expiresAt, csrf };
}

/** A built-in token is part of each seal, so replacing it ends the sessions that depend on it. */
function sealingToken(env: Bindings, holder: string): string | undefined {
  return builtInToken(env, holder === "read" ? "read" : "admin");
}

function seal(env: Bindings, purpose: "session" | "csrf", holder: string, claim: string): Promise<string> {
  return deriveSecret(env.OUTRIGGER_SECRET, purpose, sealingToken(env, holder) ?? "", claim);
}

/** The `__Host-` prefix keeps a sibling subdomain from planting a cookie. It needs TLS, which a local Worker lacks. */
function cookieOptions(c: Context<AppEnv>) {
  const secure = c.req.url.startsWith("https:");
  return { path: "/", httpOnly: true, sameSite: "Strict", secure, prefix: secure ? "host" : undefined } as const;
}
