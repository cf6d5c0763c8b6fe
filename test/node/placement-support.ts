import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll } from "vitest";
import { findProgram } from "../../src/testing/binaries.ts";
import { prepareRelay, serveOperator } from "./node.ts";

export const BUSYBOX = findProgram(["busybox"]);

/** Names an image in a registry that has none. containerd speaks plain HTTP to a registry on loopback. */
export async function missingImage() {
  const registry = createServer((_, response) => response.writeHead(404).end());
  await once(registry.listen(0, "127.0.0.1"), "listening");
  afterAll(() => registry.close().closeAllConnections());
  return `127.0.0.1:${registry.address().port}/missing:1`;
}

/** Joins the node as `prod`. No controller of this operator reads Pods, so the relay has only what `join` adds. */
export async function joinForPlacements(kinds) {
  await prepareRelay();
  const operator = await serveOperator("examples/worker.ts");
  afterAll(operator.stop);
  await operator.join(
    "prod",
    "--accept-placements-from=admin",
    `--placement-kind=${kinds}`,
    "--set=dns-records.enabled=false",
  );
  return operator;
}

export const documentOf = (name, spec) => ({
  apiVersion: "outrigger.dev/v1",
  kind: "Placement",
  metadata: { name },
  spec: { clusters: {}, ...spec },
});

/** An object of this kind that runs Pods with this spec. The kind `hook` is a Job that runs before an install. */
export function running(kind, name, podSpec, more = {}) {
  const labels = { app: name };
  const spec = { terminationGracePeriodSeconds: 1, ...podSpec };
  if (kind === "Pod") return { apiVersion: "v1", kind, metadata: { name }, spec };
  if (kind === "Job" || kind === "hook") {
    const metadata = { name, annotations: kind === "hook" ? { "helm.sh/hook": "pre-install" } : {} };
    const template = { spec: { restartPolicy: "Never", ...spec } };
    return { apiVersion: "batch/v1", kind: "Job", metadata, spec: { backoffLimit: 0, template, ...more } };
  }
  const template = { metadata: { labels }, spec };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template, ...more },
  };
}
