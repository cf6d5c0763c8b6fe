import { beforeAll, describe, expect, test } from "vitest";
import { Redkey } from "../../../src/controllers/redkey/index.ts";
import { client, created } from "./cluster.ts";
import { IMAGE, STATUS, WITH_STORAGE } from "./redkeys.ts";

describe("the CRD refuses", () => {
  let c: Awaited<ReturnType<typeof created>>;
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
    const create = client.create(Redkey, { metadata: { ...c.key, name: "bad" }, spec });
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
    await expect(client.patch(Redkey, c.key, { status }, STATUS)).rejects.toMatchObject({ code: 422 });
  });
});
