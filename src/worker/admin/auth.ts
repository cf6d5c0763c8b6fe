import type { Context, MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import type { Bindings } from "../../../durable-objects/bindings.ts";
import { deriveSecret, sameSecret } from "../../protocol/signing.ts";
import { type AppEnv, refuse } from "../http.ts";

export type Role = "admin" | "read";

/** What the dashboard's page may know of its session. The cookie itself is hidden from it. */
export interface Session {
  role: Role;
  expiresAt: number;
  /** Goes in the `outrigger-csrf` header of every request that could change something. */
  csrf: string;
}

const COOKIE = "outrigger-session";
const SESSION_SECONDS = 12 * 3600;

/** Admits the admin token or its session, and for a GET also the read-only token or its session. */
export const requireToken: MiddlewareHandler<AppEnv> = async (c, next) => {
  // A wrong token is refused even beside a good cookie, so that a caller is never somebody it did not mean to be.
  const role = c.req.header("authorization") === undefined ? (await sessionOf(c))?.role : roleOfToken(c);
  if (!role) refuse(401, "this route needs the admin token");
  if (role === "read" && !onlyReads(c)) refuse(401, "the read-only token can change nothing: use the admin token");
  await next();
};

/** Trades a bearer token for a cookie. Another site cannot send that header, so it cannot sign a browser in. */
export async function signIn(c: Context<AppEnv>): Promise<Session> {
  const role = roleOfToken(c) ?? refuse(401, "that is neither the admin token nor the read-only token");
  const expiresAt = Date.now() + SESSION_SECONDS * 1000;
  const claim = `${role}.${expiresAt}.${crypto.randomUUID()}`;
  const value = `${claim}.${await seal(c.env, "session", role, claim)}`;
  setCookie(c, COOKIE, value, { ...cookieOptions(c), maxAge: SESSION_SECONDS });
  return { role, expiresAt, csrf: await seal(c.env, "csrf", role, claim) };
}

export function signOut(c: Context<AppEnv>): void {
  deleteCookie(c, COOKIE, cookieOptions(c));
}

/** The session of a request's cookie, if it has a valid one. Refuses a change that lacks the CSRF header. */
export async function sessionOf(c: Context<AppEnv>): Promise<Session | undefined> {
  const cookie = getCookie(c, COOKIE, cookieOptions(c).prefix) ?? "";
  const [, claim, word, expiry, signature] = /^((admin|read)\.(\d{1,15})\.[\w-]+)\.(.+)$/.exec(cookie) ?? [];
  const role = word as Role;
  const expiresAt = Number(expiry);
  if (!claim || !signature || expiresAt <= Date.now() || !tokenOf(c.env, role)) return undefined;
  if (!sameSecret(signature, await seal(c.env, "session", role, claim))) return undefined;
  const csrf = await seal(c.env, "csrf", role, claim);
  // SameSite alone would trust every other Worker on the account's workers.dev subdomain.
  if (!onlyReads(c) && !sameSecret(c.req.header("outrigger-csrf") ?? "", csrf)) {
    refuse(401, "the request lacks this session's CSRF token: reload the page");
  }
  return { role, expiresAt, csrf };
}

function onlyReads(c: Context<AppEnv>): boolean {
  return c.req.method === "GET" || c.req.method === "HEAD";
}

function tokenOf(env: Bindings, role: Role): string | undefined {
  return (role === "admin" ? env.OUTRIGGER_ADMIN_TOKEN : env.OUTRIGGER_READ_TOKEN) || undefined;
}

function roleOfToken(c: Context<AppEnv>): Role | undefined {
  const [, given = ""] = /^Bearer +(.+)$/i.exec(c.req.header("authorization") ?? "") ?? [];
  return (["admin", "read"] as const).find((role) => {
    const token = tokenOf(c.env, role);
    return token !== undefined && sameSecret(given, token);
  });
}

/** The role's token is part of it, so replacing a token ends the sessions that were opened with it. */
function seal(env: Bindings, purpose: "session" | "csrf", role: Role, claim: string): Promise<string> {
  return deriveSecret(env.OUTRIGGER_SECRET, purpose, tokenOf(env, role) ?? "", claim);
}

/** The `__Host-` prefix keeps a sibling subdomain from planting a cookie. It needs TLS, which a local Worker lacks. */
function cookieOptions(c: Context<AppEnv>) {
  const secure = c.req.url.startsWith("https:");
  return { path: "/", httpOnly: true, sameSite: "Strict", secure, prefix: secure ? "host" : undefined } as const;
}
