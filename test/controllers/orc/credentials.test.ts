import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { type OpenStack, startOpenStack } from "../../../scripts/openstack/index.ts";
import { type Cloud, readCloud } from "../../../src/controllers/orc/openstack/clouds/cloud.ts";
import { endpointOf } from "../../../src/controllers/orc/openstack/clouds/endpoints.ts";
import { sessionFor } from "../../../src/controllers/orc/openstack/session.ts";

describe("Keystone", () => {
  let openstack: OpenStack;
  let cloud: Cloud;
  beforeAll(async () => {
    openstack = await startOpenStack();
    cloud = readCloud(Buffer.from(openstack.cloudsYaml), "openstack");
  });
  afterAll(() => openstack?.stop());

  const link = (auth = {}) => ({ cloud: { ...cloud, auth: { ...cloud.auth, ...auth } }, fetch });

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
    const { catalog } = await sessionFor("a", link({ auth_url: openstack.origins[0] + end }));
    expect(endpointOf("network", cloud, catalog)).toBe(`${openstack.origins[1]}/v2.0`);
  });

  test.each([
    [{ auth_url: "http://127.0.0.1/v2.0/" }, "Identity v2.0 is not supported"],
    [{ auth_url: "127.0.0.1:5000" }, "auth_url in clouds.yaml must be a URL"],
  ])("names the cause for %j", async (auth, cause) => {
    const onlyOurs = (url, init) => (url.startsWith(openstack.origins[0]) ? fetch(url, init) : expect.unreachable(url));
    await expect(sessionFor("a", { ...link(auth), fetch: onlyOurs })).rejects.toThrow(cause);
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

  test("a trust lends the trustor's project", async ({ skip }) => {
    skip(!openstack.real, "the stand-in knows only passwords");
    const admin = readCloud(Buffer.from(openstack.cloudsYaml), "openstack-admin");
    const [trustor, trustee] = [await sessionFor("a", { cloud: admin, fetch }), await sessionFor("a", link())];
    const trust = {
      trustor_user_id: trustor.userId,
      trustee_user_id: trustee.userId,
      project_id: trustor.projectId,
      impersonation: false,
      roles: [{ name: "member" }],
    };
    const created = await fetch(`${cloud.auth.auth_url}/OS-TRUST/trusts`, {
      method: "POST",
      headers: { "X-Auth-Token": trustor.token, "Content-Type": "application/json" },
      body: JSON.stringify({ trust }),
    });
    const lent = link({ project_name: undefined, trust_id: (await created.json()).trust.id });
    expect(await sessionFor("a", lent)).toMatchObject({ userId: trustee.userId, projectId: trustor.projectId });
  });
});
