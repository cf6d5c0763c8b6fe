import { describe, expect, test, vi } from "vitest";
import { canonical } from "../../../src/controllers/orc/openstack/addresses.ts";
import { readCloud } from "../../../src/controllers/orc/openstack/clouds/cloud.ts";
import { endpointOf } from "../../../src/controllers/orc/openstack/clouds/endpoints.ts";
import { loginBody } from "../../../src/controllers/orc/openstack/clouds/login.ts";
import { send } from "../../../src/controllers/orc/openstack/http.ts";
import { sessionFor } from "../../../src/controllers/orc/openstack/session.ts";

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
    ["a no-break space", FILE.replace("password: ", "password:\u00A0"), "no-break space at line 6"],
    ["a Markdown fence", `\`\`\`yaml\n${FILE}`, "not valid YAML at line 1"],
    ["UTF-16 with no byte order mark", Buffer.from(FILE, "utf16le"), "save it as UTF-8"],
    ["two documents", `${FILE}---\n${FILE}`, "several documents"],
  ])("names the cause, and never the password, for %s", (_, file, cause) => {
    const attempt = () => loginBody(read(file));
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
      { username: "me", password: "p", project_name: "n", domain_name: "D", default_domain_id: "d" },
      password({ name: "me", domain: { name: "D" } }),
      { project: { name: "n", domain: { name: "D" } } },
    ],
    [
      { application_credential_id: "a", application_credential_secret: "s", project_id: "i" },
      credential({ id: "a", secret: "s" }),
      undefined,
    ],
    [
      { application_credential_name: "a", application_credential_secret: "s", username: "me", default_domain_id: "d" },
      credential({ name: "a", secret: "s", user: { name: "me", domain: { id: "d" } } }),
      undefined,
    ],
  ])("follows the fields present in %j", (auth, identity, scope) => {
    expect(loginBody({ auth })).toEqual({ auth: { identity, scope } });
  });

  test.each([
    [{ token: "t" }, "to go with token"],
    [{ ...byId, username: "me" }, "user_id or username, not both"],
    [{ ...byId, user_domain_id: "d", user_domain_name: "D" }, "not both"],
    [{ username: "me", password: "p" }, "user_domain_name or user_domain_id"],
    [{ ...byId, project_name: "n" }, "project_domain_name or project_domain_id"],
    [{ ...byId, trust_id: "t", project_id: "i" }, "only one of a project, system_scope and trust_id"],
    [{ ...byId, system_scope: "false" }, "system_scope to be all"],
    [{ application_credential_id: "a", application_credential_secret: "s", trust_id: "t" }, "no trust_id"],
    [{ application_credential_id: "a" }, "application_credential_secret"],
  ])("says what %j lacks", (auth, cause) => expect(() => loginBody({ auth })).toThrow(cause));
});

describe("keys that say where and as whom", () => {
  const endpoints = (service) =>
    ["east", "west", "north"].flatMap((region) =>
      ["public", "internal"].map((face) => ({
        interface: face,
        region,
        url: `https://${service}.${region}.${face}.test`,
      })),
    );
  const catalog = [
    { type: "network", name: "neutron", endpoints: endpoints("neutron") },
    { type: "network", name: "next", endpoints: endpoints("next") },
    { type: "sdn", endpoints: endpoints("sdn") },
    { type: "identity", endpoints: endpoints("keystone") },
  ];
  const user = { auth_url: "https://keystone.test/v3", user_id: "u", password: "hunter2" };
  const entry = (keys) => read(JSON.stringify({ clouds: { openstack: { ...keys, auth: { ...user, ...keys.auth } } } }));
  const neutron = (keys) => endpointOf("network", entry(keys), catalog);

  test.each([
    [{}, "neutron.east.public"],
    [{ regions: ["west"] }, "neutron.west.public"],
    [{ regions: ["west", "north"] }, "neutron.west.public"],
    [{ regions: ["east", "west"] }, "neutron.east.public"],
    [{ regions: ["east", "west"], region_name: "west" }, "neutron.west.public"],
    [{ regions: [{ name: "west", values: { interface: "internal" } }] }, "neutron.west.internal"],
    [{ region_name: "west,north" }, "neutron.west.public"],
    [{ region_name: ["north"] }, "neutron.north.public"],
    [{ "region-name": "west" }, "neutron.west.public"],
    [{ region_name: "west", network_region_name: "north" }, "neutron.north.public"],
    [{ interface: "public", endpoint_type: "internalURL" }, "neutron.east.internal"],
    [{ interface: "public", network_interface: "internal" }, "neutron.east.internal"],
    [{ network_endpoint_type: "internal" }, "neutron.east.internal"],
    [{ identity_interface: "internal", compute_endpoint_override: "https://x.test" }, "neutron.east.public"],
    [{ network_service_name: "next" }, "next.east.public"],
    [{ network_service_type: "sdn" }, "sdn.east.public"],
    [{ network_endpoint_override: "https://mine.test/v2.0/" }, "mine"],
    [{ network_endpoint: "https://{region_name}.test", regions: ["west"] }, "west"],
  ])("%j finds Neutron at %s", (keys, host) => expect(neutron(keys)).toBe(`https://${host}.test/v2.0`));

  test("Keystone's own keys choose its endpoint", () => {
    const keys = { region_name: "west", identity_region_name: "north", identity_interface: "internal" };
    expect(endpointOf("identity", entry(keys), catalog)).toBe("https://keystone.north.internal.test/v3");
  });

  const credential = { application_credential_id: "a", application_credential_secret: "s" };
  test.each([
    [{ auth: { trust_id: "t" } }, "password", { "OS-TRUST:trust": { id: "t" } }],
    [{ trust_id: "t" }, "password", { "OS-TRUST:trust": { id: "t" } }],
    [{ auth: { tenant_id: "p" } }, "password", { project: { id: "p" } }],
    [{ auth: { "project-id": "p" }, project_id: "other" }, "password", { project: { id: "p" } }],
    [
      { auth: { tenant_name: "n", default_domain_name: "D" } },
      "password",
      { project: { name: "n", domain: { name: "D" } } },
    ],
    [{ regions: [{ name: "west", values: { auth: { project_id: "w" } } }] }, "password", { project: { id: "w" } }],
    [{ auth_type: "v3applicationcredential", auth: credential }, "application_credential", undefined],
    [{ auth_type: "password", auth: { ...credential, password: "" } }, "application_credential", undefined],
    [{ auth_type: "v3password", auth: { token: "t" } }, "password", undefined],
    [{ auth_plugin: "token", auth_token: "t", project_id: "p" }, "token", { project: { id: "p" } }],
  ])("%j logs in by %s", (keys, method, scope) => {
    const { auth } = loginBody(entry(keys));
    expect([auth.identity.methods, auth.scope]).toEqual([[method], scope]);
  });

  test.each([
    [
      { regions: ["west", "east"] },
      "regions in clouds.yaml begins with west, and the catalog with east; set region_name",
    ],
    [{ regions: ["west"], region_name: "east" }, "region_name is east, which clouds.openstack.regions does not list"],
    [{ regions: "west" }, "regions must be a list"],
    [{ regions: ["south"] }, "no public network endpoint in region south"],
    [{ profile: "ovh" }, "profile is not supported"],
    [{ cloud: "ovh" }, "cloud is not supported"],
    [{ auth_type: "v3oidcpassword" }, "auth_type is not supported"],
    [{ auth_type: "admin_token" }, "auth_type is not supported"],
    [{ auth_type: "v3applicationcredential" }, "application_credential_id"],
    [{ auth_type: "v3token", project_id: "p" }, "needs token"],
    [{ auth: { passcode: "1" } }, "auth.passcode is not supported"],
    [{ auth: { identity_provider: "sso" } }, "auth.identity_provider is not supported"],
    [{ cert: "/me.pem" }, "cert is not supported"],
    [{ interface: "private" }, "interface must be public, internal or admin"],
    [{ identity_api_version: "2.0" }, "identity_api_version must be 3"],
    [{ network_service_name: "other" }, "no public network endpoint named other"],
    [
      { network_endpoint_override: "https://{zone}.test" },
      "network_endpoint_override in clouds.yaml has a placeholder",
    ],
  ])("%j is refused by name", (keys, cause) => {
    const attempt = () => [loginBody(entry(keys)), neutron(keys)];
    expect(attempt).toThrow(cause);
    expect(attempt).not.toThrow(/unter2/);
  });
});

describe("logins", () => {
  const cloud = read(FILE);
  const token = (project = { id: "p", name: "Demo" }) =>
    Response.json(
      { token: { expires_at: "2999-01-01T00:00:00Z", project } },
      { status: 201, headers: { "X-Subject-Token": crypto.randomUUID() } },
    );

  /** Asks for eight sessions, and answers only once all eight runs have looked for a login under way. */
  async function together(cluster, reply) {
    const gate = Promise.withResolvers();
    const fetch = vi.fn(() => gate.promise.then(reply));
    const digests = vi.spyOn(crypto.subtle, "digest");
    const all = Promise.allSettled(Array.from({ length: 8 }, () => sessionFor(cluster, { cloud, fetch })));
    await Promise.all(digests.mock.results.map(({ value }) => value));
    digests.mockRestore();
    gate.resolve();
    return { fetch, results: await all };
  }

  test("that are under way are shared", async () => {
    const { fetch, results } = await together("shared", () => token());
    expect(fetch).toHaveBeenCalledOnce();
    expect(new Set(results.map(({ value }) => value.token)).size).toBe(1);
  });

  test("share a failure with those who waited, and with nobody later", async () => {
    const { fetch, results } = await together("failing", () => new Response("", { status: 401 }));
    expect(fetch).toHaveBeenCalledOnce();
    for (const { reason } of results) expect(reason.message).toContain("answered 401");
    expect(await sessionFor("failing", { cloud, fetch: async () => token() })).toMatchObject({ projectId: "p" });
  });

  test("that never end are not waited for", async ({ onTestFinished }) => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const never = Promise.withResolvers();
    onTestFinished(() => {
      vi.useRealTimers();
      never.resolve(token());
    });
    await new Promise((started) => sessionFor("reset", { cloud, fetch: () => started() ?? never.promise }));
    const second = sessionFor("reset", { cloud, fetch: async () => token() });
    vi.setSystemTime(Date.now() + 10_000);
    expect(await second).toMatchObject({ projectId: "p" });
  });

  test("for another project than the file names are refused", async () => {
    const fetch = async () => token({ id: "q", name: "other" });
    await expect(sessionFor("other", { cloud, fetch })).rejects.toThrow("project_name in clouds.yaml is demo");
  });

  test.each([{ verify: "False" }, { insecure: "true" }])("are not sent with %j", async (keys) => {
    const link = { cloud: { ...cloud, ...keys }, fetch: expect.unreachable };
    await expect(sessionFor("tls", link)).rejects.toThrow(new RegExp(`${Object.keys(keys)}: .* cannot be honoured`));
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
