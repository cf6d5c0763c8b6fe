import { defineController, defineKind, schemas } from "outrigger";
import { Deployment } from "outrigger/kinds";
import * as z from "zod";

export const App = defineKind({
  group: "example.com",
  version: "v1",
  kind: "App",
  spec: z.object({ image: z.string(), clusters: schemas.labelSelector() }),
  status: z.object({ phase: z.string(), healthy: z.int(), total: z.int(), readyReplicas: z.int() }),
});

export const apps = defineController({
  name: "app",
  for: App,
  clusters: { role: "hub" },
  places: { kinds: [Deployment], clusters: { env: "prod" } },

  async reconcile(app, { client, fleet }) {
    const { namespace, name } = app.metadata;
    const labels = { app: name };
    const deployment = {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { namespace, name },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: "app", image: app.spec.image }] } },
      },
    };
    const placed = await fleet.place(
      {
        // A placement's name is unique in the whole fleet.
        name: `${namespace}-${name}`,
        clusters: app.spec.clusters,
        rollout: { waves: [{ matchLabels: { ring: "canary" } }] },
        objects: [deployment],
      },
      { owner: app, statuses: [Deployment] },
    );
    const readyReplicas = placed
      .statuses(Deployment)
      .reduce((sum, { status }) => sum + (status?.readyReplicas ?? 0), 0);
    await client.applyStatus(app, { phase: placed.phase, healthy: placed.healthy, total: placed.total, readyReplicas });
  },
});
