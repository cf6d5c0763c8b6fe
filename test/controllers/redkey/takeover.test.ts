// OUTRIGGER_UPSTREAM_TAKEOVER names a folder whose redkey.json lists objects that the Go operator had settled.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { kinds, RedkeyConfig, redkey } from "../../../src/controllers/redkey/index.ts";
import { Deployment, Role, RoleBinding, ServiceAccount } from "../../../src/kinds.ts";
import { scenarioCluster } from "../../support/scenarios.ts";

const folder = process.env.OUTRIGGER_UPSTREAM_TAKEOVER;

test.runIf(folder)(
  "what the Go operator left behind is taken over with no write, and can then be changed",
  async () => {
    const cluster = await scenarioCluster("redkey", { controller: redkey, kinds });
    onTestFinished(cluster.stop);
    const { client } = cluster;
    const namespace = await cluster.namespace();
    const text = readFileSync(join(folder, "redkey.json"), "utf8").replaceAll("takeover-redkey", namespace);

    const uids = new Map();
    for (const { metadata: stored, status, ...rest } of JSON.parse(text).items) {
      const { uid, resourceVersion, ...metadata } = stored;
      const kind = [...kinds, Deployment, Role, RoleBinding, ServiceAccount].find((one) => one.kind === rest.kind);
      for (const owner of metadata.ownerReferences ?? []) owner.uid = uids.get(owner.uid);
      let object = await client.create(kind, { ...rest, metadata });
      uids.set(uid, object.metadata.uid);
      if (kind.kind === "Redkey" && metadata.generation === 2) {
        // Only a change of the spec raises the generation, so the object is made again with another image first.
        await client.delete(kind, object);
        await client.create(kind, { ...rest, metadata, spec: { ...rest.spec, image: "earlier" } });
        object = await client.patch(kind, metadata, { spec: { image: rest.spec.image } });
        uids.set(uid, object.metadata.uid);
      }
      if (status) await client.updateStatus(object, status);
    }

    const all = await client.list(redkey.kind, { namespace });
    expect(all.length).toBeGreaterThan(0);
    for (const object of all) {
      expect(await cluster.run(object), object.metadata.name).toMatchObject({
        outcome: "success",
        writes: [],
      });
    }

    const rich = { namespace, name: "rich" };
    await client.patch(redkey.kind, rich, { spec: { robin: { template: { spec: { nodeSelector: null } } } } });
    await cluster.run(rich);
    const { spec } = (await client.get(Deployment, { namespace, name: "rich-robin" })).spec.template;
    expect([spec.nodeSelector, spec.priorityClassName]).toEqual([undefined, "high"]);

    const [theirs, ours] = await Promise.all(
      [1, 2].map((n) => client.get(RedkeyConfig, { namespace, name: `rich-${n}` })),
    );
    expect(ours.spec).toEqual({ ...theirs.spec, sequence: 2 });
    for (const config of [theirs, ours]) await client.delete(RedkeyConfig, config);
    await cluster.run(rich);
    expect((await client.get(RedkeyConfig, theirs)).spec, "with no config to follow").toEqual(theirs.spec);
  },
);
