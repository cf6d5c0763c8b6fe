import { createOperator, defineController, requeueAfter, TerminalError } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Backup, Probe, Site } from "./kinds.ts";

const site = defineController({
  name: "site",
  for: Site,
  owns: [ConfigMap],
  reads: [ConfigMap],
  async reconcile(site, { client }) {
    const { name, generation } = site.metadata;
    const { text, theme, error, page } = site.spec;
    if (error) throw new TerminalError(error);
    if (theme && !(await client.get(ConfigMap, { name: theme }))) {
      throw new Error(`the theme's ConfigMap "${theme}" does not exist`);
    }
    if (page) await client.create(ConfigMap, { metadata: { generateName: "page-" }, data: { [page]: text } });
    await client.apply(ConfigMap, { metadata: { name }, data: { text } }, { owner: site });
    await client.applyStatus(site, { observedGeneration: generation });
  },
});

const probe = defineController({
  name: "probe",
  for: Probe,
  async reconcile(probe, { client }) {
    await client.applyStatus(probe, { observedGeneration: probe.metadata.generation });
    return requeueAfter("15s");
  },
});

const backup = defineController({ name: "backup", for: Backup, clusters: { env: "staging" }, reconcile() {} });

const operator = createOperator({ controllers: [site, probe, backup] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
