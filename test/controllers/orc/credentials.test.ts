import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { type OpenStack, startOpenStack } from "../../../scripts/openstack/index.ts";
import { canonical } from "../../../src/controllers/orc/openstack/addresses.ts";
import { type Cloud, readCloud } from "../../../src/controllers/orc/openstack/clouds.ts";
import { send } from "../../../src/controllers/orc/openstack/http.ts";
import { loginBody } from "../../../src/controllers/orc/openstack/identity.ts";
import { sessionFor } from "../../../src/controllers/orc/openstack/keystone.ts";

const FILE = `clouds:
  openstack:
    auth:
      auth_url: https://keystone.example.com/v3
      username: demo
      password: hunter2
      project_name: demo
      default_domain: default
    region_name: RegionOne
`;
const read = (file) => readCloud(Buffer.from(file), "openstack");
const withPassword = (text) => FILE.replace("hunter2", () => text);

describe("clouds.yaml", () => {
  test.each([
    ["CRLF", FILE.replaceAll("\n", "\r\n")],
    ["CR", FILE.replaceAll("\n", "\r")],
    ["a BOM", `\uFEFF${FILE}`],
    ["UTF-16", Buffer.from(`\uFEFF${FILE}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\uFEFF${FILE}`, "utf16le").swap16()],
    ["comments", `# From the dashboard\n${FILE.replace("hunter2", "hunter2 # rotate me")}`],
    ["a Latin-1 comment", Buffer.from(`# réseau\n${FILE}`, "latin1")],
    ["document markers", `---\n${FILE}---\n`],
    ["empty and null values", `${FILE}    interface:\n    verify: ~\n    endpoint_type: null\n`],
    ["a broken neighbour", `${FILE}  other: 5\n`],
    ["anchors and merge keys", `${FILE.replace("openstack:", "base: &base")}  openstack:\n    <<: *base\n`],
    ["JSON", JSON.stringify({ clouds: { openstack: read(FILE) } })],
  ])("reads the same with %s", (_, file) => {
    expect(read(file)).toEqual(read(FILE));
    expect(read(file).auth.password).toBe("hunter2");
  });

  test.each(["123456", "007", "1e3", "0x1F", "1.10", "12345678901234567890", "true", "no", "2024-01-01", "pä#ss"])(
    "keeps the password %s as written",
    (password) => expect(read(withPassword(password)).auth.password).toBe(password),
  );

  test.each([
    ["an empty file", "", "no mapping named clouds"],
    ["an openrc file", "export OS_PASSWORD=hunter2", "no mapping named clouds"],
    ["another cloud's name", FILE.replace("openstack", "prod"), 'no cloud named "openstack"'],
    ["no auth", "clouds:\n  openstack:\n    password: hunter2", "clouds.openstack.auth must be a mapping"],
    ["a tab", FILE.replace("      password", "\tpassword"), "line 6: indent with spaces"],
    ["a key twice", withPassword("hunter2\n      password: hunter2"), "line 7: a key appears twice"],
    ["an open quote", withPassword('"hunter2'), "a quote, colon or bracket is missing"],
    ["a backslash", withPassword('"\\hunter2"'), "line 6: a backslash"],
    ["a leading @", withPassword("@hunter2"), "line 6: a value starts with a reserved character"],
    ["a leading !", withPassword("!hunter2"), "line 6: a value starts with !"],
    ["a leading *", withPassword("*hunter2"), "starts with *"],
    ["a leading #", withPassword("#hunter2"), "quote a value that starts with #"],
    ["a leading &", withPassword("&hunter2"), "quote a value that starts with # or &"],
    ["a colon", withPassword("hunter2: x"), "line 6"],
    ["a template", withPassword("{{ hunter2 }}"), "auth.password must be a single value"],
    ["a Latin-1 password", Buffer.from(withPassword("hunter2é"), "latin1"), "save the file as UTF-8"],
    ["a no-break space", FILE.replace("password: ", "password:\u00A0"), "no-break space or a Markdown fence at line 6"],
    ["a Markdown fence", `\`\`\`yaml\n${FILE}`, "Markdown fence at line 1"],
    ["two documents", `${FILE}---\n${FILE}`, "several documents"],
  ])("names the cause, and never the password, for %s", (_, file, cause) => {
    const attempt = () => loginBody(read(file).auth);
    expect(attempt).toThrow(cause);
    expect(attempt).not.toThrow(/unter2/);
  });
});

describe("the login request", () => {
  const byId = { user_id: "u", password: "p" };
  const password = (user) => ({ methods: ["password"], password: { user: { ...user, password: "p" } } });
  const credential = (proof) => ({ methods: ["application_credential"], application_credential: proof });

  test.each([
    [{ ...byId, token: "t", project_id: "i" }, { methods: ["token"], token: { id: "t" } }, { project: { id: "i" } }],
    [{ ...byId, project_id: "i", project_name: "n" }, password({ id: "u" }), { project: { id: "i" } }],
    [{ ...byId, system_scope: "all", domain_id: "d" }, password({ id: "u" }), { system: { all: true } }],
    [{ ...byId, domain_id: "d", domain_name: "D" }, password({ id: "u" }), { domain: { id: "d" } }],
    [
      { ...byId, project_name: "n", project_domain_id: "d", project_domain_name: "D" },
      password({ id: "u" }),
      { project: { name: "n", domain: { id: "d" } } },
    ],
    [
      { username: "me", password: "p", project_name: "n", domain_name: "D", default_domain: "d" },
      password({ name: "me", domain: { name: "D" } }),
      { project: { name: "n", domain: { name: "D" } } },
    ],
    [
      { application_credential_id: "a", application_credential_secret: "s", project_id: "i" },
      credential({ id: "a", secret: "s" }),
      undefined,
    ],
    [
      { application_credential_name: "a", application_credential_secret: "s", username: "me", default_domain: "d" },
      credential({ name: "a", secret: "s", user: { name: "me", domain: { id: "d" } } }),
      undefined,
    ],
  ])("follows the fields present in %j", (auth, identity, scope) => {
    expect(loginBody(auth)).toEqual({ auth: { identity, scope } });
  });

  test.each([
    [{ token: "t" }, "to go with token"],
    [{ ...byId, username: "me" }, "user_id or username, not both"],
    [{ ...byId, user_domain_id: "d", user_domain_name: "D" }, "not both"],
    [{ username: "me", password: "p" }, "user_domain_name or user_domain_id"],
    [{ ...byId, project_name: "n" }, "project_domain_name or project_domain_id"],
    [{ application_credential_id: "a" }, "application_credential_secret"],
  ])("says what %j lacks", (auth, cause) => expect(() => loginBody(auth)).toThrow(cause));
});

describe("Keystone", () => {
  let openstack: OpenStack;
  let cloud: Cloud;
  beforeAll(async () => {
    openstack = await startOpenStack();
    cloud = read(openstack.cloudsYaml);
  });
  afterAll(() => openstack?.stop());

  const link = (auth = {}, rest = {}) => ({ cloud: { ...cloud, ...rest, auth: { ...cloud.auth, ...auth } }, fetch });

  test("no cluster is served another's token, even for the same credentials", async () => {
    const [a, b] = [await sessionFor("a", link()), await sessionFor("b", link())];
    expect(b.token).not.toBe(a.token);
    expect((await sessionFor("a", link())).token).toBe(a.token);
    expect((await sessionFor("b", link())).token).toBe(b.token);
  });

  test("a cached token is not served for another password or CA", async () => {
    const { token } = await sessionFor("a", link());
    await expect(sessionFor("a", link({ password: "wrong" }))).rejects.toThrow("answered 401");
    expect((await sessionFor("a", { ...link(), ca: "another" })).token).not.toBe(token);
  });

  test("a token is renewed after half its life", async ({ onTestFinished }) => {
    const { token } = await sessionFor("renewal", link());
    const start = Date.now();
    const now = vi.spyOn(Date, "now").mockReturnValue(start + 25 * 60_000);
    onTestFinished(() => now.mockRestore());
    expect((await sessionFor("renewal", link())).token).toBe(token);
    now.mockReturnValue(start + 31 * 60_000);
    expect((await sessionFor("renewal", link())).token).not.toBe(token);
  });

  test.each(["", "/", "/v3/", "/v3//", "/v3.0"])("finds Neutron from an auth_url that ends in '%s'", async (end) => {
    const { endpoint } = await sessionFor("a", link({ auth_url: openstack.origins[0] + end }));
    expect(endpoint).toBe(`${openstack.origins[1]}/v2.0`);
  });

  test.each([
    [{ auth_url: "http://127.0.0.1/v2.0/" }, {}, "Identity v2.0 is not supported"],
    [{ auth_url: "127.0.0.1:5000" }, {}, "auth_url in clouds.yaml must be a URL"],
    [{ auth_url: "https://127.0.0.1/v3" }, { verify: "False" }, "verify: false in clouds.yaml cannot be honoured"],
    [{}, { region_name: "Mars" }, "no public network endpoint in region Mars"],
    [{}, { interface: "admin" }, "no admin network endpoint"],
    [{}, { interface: "internal", endpoint_type: "adminURL" }, "no admin network endpoint"],
  ])("names the cause for %j %j", async (auth, rest, cause) => {
    const onlyOurs = (url, init) => (url.startsWith(openstack.origins[0]) ? fetch(url, init) : expect.unreachable(url));
    await expect(sessionFor("a", { ...link(auth, rest), fetch: onlyOurs })).rejects.toThrow(cause);
  });

  test("accepts a token and application credentials", async ({ skip }) => {
    skip(!openstack.real, "the stand-in knows only passwords");
    const { auth_url } = cloud.auth;
    const { token, projectId } = await sessionFor("a", link());
    const headers = { "X-Auth-Token": token, "X-Subject-Token": token, "Content-Type": "application/json" };
    const user_id = (await (await fetch(`${auth_url}/auth/tokens`, { headers })).json()).token.user.id;
    const body = JSON.stringify({ application_credential: { name: "ci" } });
    const created = await fetch(`${auth_url}/users/${user_id}/application_credentials`, {
      method: "POST",
      headers,
      body,
    });
    const { id, secret } = (await created.json()).application_credential;
    for (const auth of [
      { token, project_id: projectId },
      { application_credential_id: id, application_credential_secret: secret, project_id: projectId },
      { application_credential_name: "ci", application_credential_secret: secret, user_id },
    ]) {
      expect(await sessionFor("a", { cloud: { auth: { auth_url, ...auth } }, fetch })).toMatchObject({ projectId });
    }
  });
});

test("error text holds no credential and nothing that varies", async () => {
  const cloud = { auth: { password: `it's\\"secret` } };
  const call = { method: "GET", url: "http://neutron.invalid/x?marker=1", headers: { "X-Auth-Token": "gAAAA" } };
  const text = (fetch) => send({ cloud, fetch }, call).then((answer) => answer.error().message, String);
  const message = `bad {'password': 'it\\'s\\\\"secret'} gAAAA (Request-ID: req-${crypto.randomUUID()})`;

  expect(await text(async () => Response.json({ error: { message } }, { status: 400 }))).toBe(
    "GET http://neutron.invalid/x answered 400: bad {'password': '***'} ***",
  );
  expect(await text(async () => new Response(`<p>${Date.now()}`, { status: 502 }))).toMatch(/answered 502$/);
  expect(await text(() => Promise.reject(new Error("internal error; reference = k3j4")))).toMatch(/internal error$/);
});

test("a call that hangs is given up in time to report it", async ({ onTestFinished }) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const fetch = (_, { signal }) =>
    new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  const result = send({ cloud: { auth: {} }, fetch }, { method: "GET", url: "http://neutron.invalid/" }).catch(String);
  await vi.advanceTimersByTimeAsync(30_000);
  expect(await result).toContain("got no answer: waited 30 s");
});

test.each([
  ["2001:DB8:0:0:0:0:0:01", "2001:db8::1"],
  ["2001:0db8::/064", "2001:db8::/64"],
  ["010.000.100.001", "10.0.100.1"],
])("%s is the address %s", (text, value) => expect(canonical(text)).toBe(value));
