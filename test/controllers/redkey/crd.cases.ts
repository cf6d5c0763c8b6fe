import { beforeAll, describe, expect, test } from "vitest";
import { Redkey } from "../../../src/controllers/redkey/index.ts";
import { type Cluster, created, env, IMAGE, STATUS, WITH_STORAGE } from "./cluster.ts";

describe("the CRD refuses", () => {
  let c: Cluster;
  beforeAll(async () => {
    c = await created();
  });

  test.each([
    ["storage on an ephemeral cluster", { storage: "1Gi" }],
    ["neither storage nor ephemeral", { ephemeral: false, purgeKeysOnRebalance: false }],
    ["purging keys on a cluster with storage", { ...WITH_STORAGE, purgeKeysOnRebalance: true }],
    ["a standalone with two primaries", { mode: "standalone", primaries: 2 }],
    ["a standalone with replicas", { mode: "standalone", primaries: 1, replicasPerPrimary: 1 }],
    ["negative primaries", { primaries: -1 }],
  ])("%s", async (_what, fields) => {
    const spec = { primaries: 3, robin: { image: IMAGE }, ...fields };
    const create = env.client.create(Redkey, { metadata: { ...c.key, name: "bad" }, spec });
    await expect(create).rejects.toMatchObject({ code: 422 });
  });

  test.each([
    ["mode", { mode: "standalone", primaries: 1 }],
    ["ephemeral", WITH_STORAGE],
    ["storageClassName", { storageClassName: "fast" }],
    ["accessModes", { accessModes: ["ReadWriteMany"] }],
  ])("a change of %s", async (_what, spec) => {
    await expect(c.edit(spec)).rejects.toMatchObject({ code: 422 });
  });

  test.each([{ phase: null }, { nodes: null }, { substatus: { status: null } }])("a status with %j", async (status) => {
    await expect(env.client.patch(Redkey, c.key, { status }, STATUS)).rejects.toMatchObject({ code: 422 });
  });
});
