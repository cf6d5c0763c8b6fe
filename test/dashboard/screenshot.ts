// Retakes docs/images/dashboard.png from ten minutes of real runs: node test/dashboard/screenshot.ts
// Each cluster is a relay on its own namespace of one control plane.
import { setTimeout as sleep } from "node:timers/promises";
import { startRelay } from "../../src/relay/relay.ts";
import { startEnvironment } from "../../src/testing/index.ts";
import { launchChromium, signIn } from "./chromium.ts";
import { Probe, Site } from "./kinds.ts";

const CLUSTERS = [
  { id: "prod-eu", labels: { env: "prod", region: "eu" }, namespace: "shop", sites: 24, probes: 5 },
  { id: "prod-us", labels: { env: "prod", region: "us" }, namespace: "media", sites: 16, probes: 3 },
  { id: "staging", labels: { env: "staging" }, namespace: "preview", sites: 7, probes: 1 },
];

const env = await startEnvironment({
  worker: "test/dashboard/operator.ts",
  crds: [Site, Probe],
  controlPlane: { controllerManager: false },
});
const relays = [];
const put = ({ apiVersion, kind }, namespace, name, spec) =>
  env.apply({ apiVersion, kind, metadata: { namespace, name }, spec: { text: `${Math.random()}`, ...spec } });

try {
  await env.relay.stop();
  await env.worker.admin("DELETE", "/v1/clusters/test?force=true");
  for (const { id, labels, namespace, sites, probes } of CLUSTERS) {
    await env.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    const { credential } = await env.worker.admin("POST", "/v1/clusters", { id, labels });
    const options = { ...env.relayOptions, cluster: id, credential: () => credential, namespaces: [namespace] };
    relays.push(await startRelay(options), await startRelay(options));
    for (let i = 0; i < sites; i++) await put(Site, namespace, `site-${i}`);
    for (let i = 0; i < probes; i++) await put(Probe, namespace, `probe-${i}`);
  }
  console.log(`${env.worker.url} ${env.worker.adminToken}`);

  for (let step = 0; step < 60; step++) {
    if (step === 40) await put(Site, "shop", "checkout", { theme: "winter-sale" });
    if (step === 50) await put(Site, "preview", "docs", { error: "spec.text is not valid Markdown" });
    const changes = CLUSTERS.flatMap(({ namespace, sites }, n) => {
      const count = Math.round((sites / 6) * (1 + Math.sin(step / 5 + n * 2)) * (0.5 + Math.random()));
      return Array.from({ length: count }, (_, i) => put(Site, namespace, `site-${i}`));
    });
    await Promise.all([...changes, sleep(10_000)]);
  }

  const browser = await launchChromium();
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, deviceScaleFactor: 1.5 });
  await page.goto(env.worker.url);
  await signIn(page, env.worker.adminToken);
  await page.getByRole("heading", { name: "Failing keys" }).waitFor();
  await page.screenshot({ path: "docs/images/dashboard.png", fullPage: true });
  await browser.close();
} finally {
  await Promise.all(relays.map((relay) => relay.stop()));
  await env.stop();
}
