import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/apiserver/api-server.ts";
import { kinds } from "../../src/controllers/redkey/index.ts";
import { startCluster } from "../../src/testing/index.ts";
import { limitedKubeconfig, refusalOfChild } from "../support/limited-account.ts";

test("a limited account can own with a new kind, though the API server had listed its kinds before", async () => {
  const { controlPlane, kubectl, installCrds, stop } = await startCluster();
  onTestFinished(stop);
  await kubectl("create", "serviceaccount", "limited");
  await kubectl("create", "role", "limited", "--verb=create", "--resource=events");
  await kubectl("create", "rolebinding", "limited", "--role=limited", "--serviceaccount=default:limited");
  const token = await kubectl("create", "token", "limited");
  const api = await connect({ kubeconfig: await limitedKubeconfig(controlPlane, token) });
  onTestFinished(api.close);
  // The API server gets as far as this refusal only for a kind that it knows.
  const known = /can't set finalizers/;
  await expect.poll(() => refusalOfChild(api, "v1", "Pod")).toMatch(known);

  await installCrds(kinds);
  await limitedKubeconfig(controlPlane, token);
  expect(await refusalOfChild(api, "redkey.inditex.dev/v1beta1", "Redkey")).toMatch(known);
});
