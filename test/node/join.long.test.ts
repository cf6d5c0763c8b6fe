// What a new user does first: joins a cluster to the Worker that this repository deploys.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { caFile, directory, kubeconfig, kubectl, prepareRelay, serveOperator } from "./node.ts";

test("every shipped controller runs after a join, and a fleet file takes the relay over", {
  timeout: 300_000,
}, async () => {
  await prepareRelay();
  const operator = await serveOperator("worker.ts");
  onTestFinished(operator.stop);
  expect(await operator.join("prod")).toContain("prod is connected");
  const [{ status }] = JSON.parse(await operator.ok("status", "--json")).clusters;
  const states = Object.fromEntries(status.controllers.map(({ name, state }) => [name, state]));
  expect(states).toMatchObject({ "collaset-controller": "running", redkey: "running" });
  expect(Object.values(states)).not.toContain("waiting");
  await operator.ok("doctor", "prod", `--kubeconfig=${kubeconfig}`, "--operator=worker.ts");

  async function joinFleet(flags) {
    const file = join(directory, "fleet.json");
    const relay = { "ca-config-map": "ca", "webhook-ca-file": caFile, ...flags };
    await writeFile(file, JSON.stringify({ clusters: [{ id: "prod", kubeconfig: "kubeconfig", relay }] }));
    return operator.ok("cluster", "join", "-f", file, "--operator=worker.ts");
  }
  const pods = () => kubectl("get", "pods", "-n=outrigger", "-o=name");
  const before = await pods();
  expect(await joinFleet({})).toContain("prod: connected, up to date");
  expect(await pods()).toBe(before);
  expect(await joinFleet({ requests: { memory: "200Mi" } })).toContain("changed --requests: not set → memory=200Mi");
  expect(await kubectl("get", "pods", "-n=outrigger", "-o=jsonpath={..requests.memory}")).toContain("200Mi");
  await operator.ok("status");
});
