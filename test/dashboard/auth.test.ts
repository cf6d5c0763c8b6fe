import { afterAll, expect, onTestFinished, test } from "vitest";
import { deriveSecret } from "../../src/protocol/signing.ts";
import { randomSecret } from "../../src/testing/worker.ts";
import { WORKER } from "../fleet/support.ts";
import { workerAlone } from "../support/worker-alone.ts";

const [SECRET, ADMIN, READ] = [randomSecret(), randomSecret(), randomSecret()];
const vars = { OUTRIGGER_SECRET: SECRET, OUTRIGGER_ADMIN_TOKEN: ADMIN, OUTRIGGER_READ_TOKEN: READ };
const worker = await workerAlone(WORKER, { vars });
afterAll(worker.stop);
await worker.admin("POST", "/v1/clusters", { id: "one" });
const restoreTokens = () => worker.deploy({ vars });

const bearer = (token) => ({ authorization: `Bearer ${token}` });
const send = (method, path, headers) => fetch(worker.url + path, { method, headers });
/** The statuses of a read and of a change. */
const access = async (headers) => [
  (await send("GET", "/v1/clusters", headers)).status,
  (await send("POST", "/v1/clusters/one/pause", headers)).status,
];

async function signIn(token) {
  const response = await send("POST", "/dashboard/session", bearer(token));
  const { session } = await response.json();
  return { cookie: response.headers.get("set-cookie").split(";")[0], "outrigger-csrf": session.csrf };
}

test("the admin token does everything, the read-only token only reads, and nothing else gets in", async () => {
  expect(await access(bearer(ADMIN))).toEqual([200, 200]);
  expect(await access(bearer(READ))).toEqual([200, 401]);
  expect((await send("GET", "/metrics", bearer(READ))).status).toBe(200);
  for (const method of ["PATCH", "DELETE"])
    expect((await send(method, "/v1/clusters/one", bearer(READ))).status).toBe(401);
  for (const headers of [{}, bearer(""), bearer(`${ADMIN}x`), bearer(SECRET), { authorization: ADMIN }]) {
    expect(await access(headers)).toEqual([401, 401]);
    expect((await send("GET", "/metrics", headers)).status).toBe(401);
    expect((await send("POST", "/dashboard/session", headers)).status).toBe(401);
  }
});

test("the cookie is hidden from scripts and other sites, holds no token, and is bound to its host over TLS", async () => {
  const init = { method: "POST", headers: bearer(ADMIN) };
  const plain = (await fetch(`${worker.url}/dashboard/session`, init)).headers.get("set-cookie");
  expect(plain.split("; ")).toEqual(expect.arrayContaining(["HttpOnly", "SameSite=Strict", "Max-Age=43200"]));
  expect(plain).not.toContain(ADMIN);

  // This goes to the local Worker, which is told that it was reached by that URL.
  const overTls = (path, options) => worker.miniflare.dispatchFetch(`https://localhost${path}`, options);
  const secure = (await overTls("/dashboard/session", init)).headers.get("set-cookie");
  expect(secure).toMatch(/^__Host-.*; Secure/);
  const status = async (cookie) =>
    (await overTls("/v1/clusters", { headers: { cookie: cookie.split(";")[0] } })).status;
  expect([await status(secure), await status(plain)]).toEqual([200, 401]);
});

test("a session changes things only with its own CSRF token", async () => {
  const [session, other] = [await signIn(ADMIN), await signIn(ADMIN)];
  expect(await access(session)).toEqual([200, 200]);
  expect(await access({ cookie: session.cookie })).toEqual([200, 401]);
  expect(await access({ ...other, cookie: session.cookie })).toEqual([200, 401]);
  expect(await access({ ...session, ...bearer("wrong") })).toEqual([401, 401]);
  expect((await send("DELETE", "/dashboard/session", { cookie: session.cookie })).status).toBe(401);
  expect((await send("DELETE", "/dashboard/session", session)).headers.get("set-cookie")).toContain("Max-Age=0");
});

test("a read-only session stays so, and no session can be edited or renewed", async () => {
  const session = await signIn(READ);
  expect(await access(session)).toEqual([200, 401]);
  for (const cookie of [
    session.cookie.replace("=read.", "=admin."),
    session.cookie.replace("=read.", "=read.9"),
    "outrigger-session=%E0%A4%A",
  ]) {
    expect(await access({ ...session, cookie })).toEqual([401, 401]);
  }
  expect((await send("POST", "/dashboard/session", session)).status).toBe(401);
});

test("the Worker itself refuses a session that has expired", async () => {
  async function expiring(at) {
    const claim = `admin.${at}.nonce`;
    const value = `${claim}.${await deriveSecret(SECRET, "session", ADMIN, claim)}`;
    return (await send("GET", "/v1/clusters", { cookie: `outrigger-session=${encodeURIComponent(value)}` })).status;
  }
  expect([await expiring(Date.now() + 600_000), await expiring(Date.now() - 1000)]).toEqual([200, 401]);
});

test("the page allows nothing inline and nothing from elsewhere", async () => {
  const policy = (await send("GET", "/")).headers.get("content-security-policy");
  expect(policy).toMatch(/^default-src 'none'/);
  expect(new Set(policy.match(/ '[^']*'| [a-z]+:\S*| \*/g))).toEqual(new Set([" 'none'", " 'self'", " 'script'"]));
});

test("replacing or removing a token ends its sessions, and no others", async () => {
  onTestFinished(restoreTokens);
  const [admin, reader] = [await signIn(ADMIN), await signIn(READ)];
  await worker.deploy({ vars: { OUTRIGGER_READ_TOKEN: "" } });
  expect([await access(admin), await access(reader), await access(bearer(""))].flat()).toEqual([
    200, 200, 401, 401, 401, 401,
  ]);
  await worker.deploy({ vars: { OUTRIGGER_ADMIN_TOKEN: randomSecret() } });
  expect(await access(admin)).toEqual([401, 401]);
});

test("a read-only token that is the admin token stops the Worker", async () => {
  onTestFinished(restoreTokens);
  await worker.deploy({ vars: { OUTRIGGER_READ_TOKEN: ADMIN } });
  const response = await send("GET", "/healthz");
  expect([response.status, await response.text()]).toEqual([503, expect.stringContaining("would not be read-only")]);
});
