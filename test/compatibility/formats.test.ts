import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import * as z from "zod";
import { Holder } from "../../durable-objects/hub/election.ts";
import { DirectoryRow, LabelsRow, PlacementRow } from "../../durable-objects/placement/directory.ts";
import { KeyRecord } from "../../durable-objects/reconciler/key-storage.ts";
import { Interest } from "../../src/placements/model/interest.ts";
import { Member } from "../../src/placements/model/members.ts";
import { PlacementRecord } from "../../src/placements/model/state.ts";
import { Answer, BatchHead, BatchItem } from "../../src/protocol/batch.ts";
import { Call, Reply } from "../../src/protocol/calls.ts";
import { ClusterRecord } from "../../src/protocol/cluster.ts";
import { HeldFinalizers, MetricFamilies, MissingPermissions, RelayStatus } from "../../src/protocol/reports.ts";
import { SnapshotIndex } from "../../src/protocol/run.ts";
import { parseCredential, signChallenge, signedHeaders } from "../../src/protocol/signing.ts";
import { FromHub, FromRelay, Question } from "../../src/protocol/tunnel.ts";
import { OWN_VERSIONS, PROTOCOL } from "../../src/protocol/versions.ts";
import { createSandbox } from "../../src/testing/processes.ts";
import { startWorker } from "../../src/testing/worker.ts";
import { eventually } from "../support/eventually.ts";

const WIRE = {
  BatchHead,
  BatchItem,
  SnapshotIndex,
  Answer,
  FromHub,
  FromRelay,
  Question,
  Call,
  Reply,
  RelayStatus,
  MetricFamilies,
  HeldFinalizers,
  MissingPermissions,
};
const golden = (prefix) =>
  readdirSync("test/golden")
    .filter((name) => name.startsWith(prefix))
    .map((name) => [name, JSON.parse(readFileSync(`test/golden/${name}`, "utf8"))]);

test("the wire and storage schemas are those on record", async () => {
  const placements = { PlacementRecord, Member, LabelsRow, PlacementRow, DirectoryRow, Interest };
  const schemas = Object.entries({ ...WIRE, ClusterRecord, Holder, KeyRecord, ...placements }).map(([name, schema]) => [
    name,
    z.toJSONSchema(schema, { io: "input" }),
  ]);
  await expect(`${JSON.stringify(Object.fromEntries(schemas), undefined, 1)}\n`).toMatchFileSnapshot(
    "../golden/schemas.json",
  );
});

test.for(golden("storage-"))("what %s stored opens whole, and its credential still works", async ([, stored]) => {
  const sandbox = createSandbox(tmpdir());
  onTestFinished(sandbox.close);
  const worker = await startWorker({
    entry: "test/fixtures/seeder.ts",
    stateDirectory: sandbox.directory,
    vars: { OUTRIGGER_SECRET: stored.workerSecret },
  });
  onTestFinished(worker.stop);
  await worker.admin("POST", "/", stored.objects);
  await worker.deploy({ entry: "test/fixtures/recaller.ts" });

  const {
    cluster: { version, ...record },
    holder,
  } = stored.objects.CLUSTER_HUB["golden/0"];
  const { generation, "cluster/golden": listed } = stored.objects.FLEET.fleet;
  expect((await worker.admin("GET", "/v1/clusters")).clusters).toMatchObject([
    { ...record, retired: listed.finalizers },
  ]);
  const next = await parseCredential((await worker.admin("POST", "/v1/clusters", { id: "next" })).credential);
  expect(next.generation).toBeGreaterThan(generation.last);

  // The frames are spelt out, so that a change to our own encoder cannot hide a break.
  const credential = await parseCredential(stored.credential);
  expect(await signChallenge(credential, stored.challenge.nonce)).toBe(stored.challenge.signature);
  const url = `${worker.url}/v1/clusters/golden`;
  const socket = new WebSocket(`${url}/tunnel`, { headers: await signedHeaders(credential, "tunnel") });
  onTestFinished(() => socket.terminate());
  const heard = [];
  socket.on("message", (data) => heard.push(JSON.parse(String(data))));
  await once(socket, "message");
  const hello = {
    ...OWN_VERSIONS,
    signature: await signChallenge(credential, heard[0].challenge),
    instance: holder.instance,
    clusterUid: record.uid,
  };
  socket.send(`${JSON.stringify({ hello })}\t\n`);
  await eventually(() => heard).toContainEqual({ role: { epoch: holder.epoch } });

  const post = async (body) =>
    JSON.parse(
      await (
        await fetch(`${url}/events`, { method: "POST", body, headers: await signedHeaders(credential, body) })
      ).text(),
    );
  const { code, revision } = (await post(`{"protocol":${PROTOCOL},"origins":[]}\t\n`)).manifest;
  const { run, uid, timer, kept } = stored.objects.RECONCILER["golden/widget/golden/a"].key;
  const delivery = {
    key: { controller: "widget", namespace: "golden", name: "a" },
    run: { ...run, count: run.count + 1 },
    causes: [],
  };
  const object = {
    apiVersion: "test.outrigger.dev/v1",
    kind: "Widget",
    metadata: { namespace: "golden", name: "a", uid },
  };
  const parts = [{ delivery }, { subject: "present", reads: [], applied: [] }, object].map((part) =>
    JSON.stringify(part),
  );
  const { ack } = await post(
    `${JSON.stringify({ protocol: PROTOCOL, code, revision, origins: [] })}\t\n${parts.join("\t")}\n`,
  );
  expect(ack.error).toBe(
    `{"state":${kept.state},"attempt":${timer.failures + 1},"settings":{"colour":"green"},"key":"${kept.idempotencyKeys.create}"}`,
  );
});
