import { once } from "node:events";
import { WebSocket } from "ws";
import { formatKey, type KubeObject } from "../src/kube/object.ts";
import { meetsAll } from "../src/kube/selector.ts";
import type { Assignment } from "../src/placements/protocol/assignments.ts";
import { ASSIGNMENTS, PLACEMENT_CONTROLLER } from "../src/placements/protocol/names.ts";
import { Answer } from "../src/protocol/batch.ts";
import { Call } from "../src/protocol/calls.ts";
import { cut, decodeFrame, encodeFrame, linesOf } from "../src/protocol/frames.ts";
import type { Manifest } from "../src/protocol/manifest.ts";
import { type Query, queryId } from "../src/protocol/query.ts";
import { parseCredential, signChallenge, signedHeaders, TUNNEL_BODY } from "../src/protocol/signing.ts";
import { TIMING } from "../src/protocol/timing.ts";
import { FromHub, PING, PONG } from "../src/protocol/tunnel.ts";
import { PROTOCOL } from "../src/protocol/versions.ts";
import { virtualEntry } from "../src/relay/cache/virtual-objects.ts";
import type { Found } from "../src/relay/controller/sources.ts";
import { encodeSnapshot } from "../src/relay/run/snapshot.ts";

export interface StandInOptions {
  workerUrl: string;
  cluster: string;
  credential: string;
  /** Runs a delivery when the machine has room for it. */
  inTurn(delivery: () => Promise<void>): void;
  /** The keys that it names for a backup. */
  keys?: readonly string[];
  /** Its tunnel has closed, and it was not stopped. */
  onLost?(): void;
}

const CONFIG_MAPS = { group: "", version: "v1", kind: "ConfigMap", plural: "configmaps", namespaced: true };

/**
 * Stands in for a relay and its cluster, so that a thousand fit on one machine. It speaks the real protocol, keeps
 * ConfigMaps in memory, and like a relay delivers the lists that a run has asked it to watch. Gives a function that
 * stops it.
 */
export async function startStandIn({
  workerUrl,
  cluster,
  credential: text,
  inTurn,
  keys = [],
  onLost,
}: StandInOptions): Promise<() => void> {
  const credential = await parseCredential(text);
  const url = `${workerUrl}/v1/clusters/${cluster}`;
  const objects = new Map<string, KubeObject>();
  const watched = new Map<string, Query>();
  let epoch = 0;
  let runs = 0;
  let writes = 0;
  let applied: string[] = [];

  async function post(known: Partial<Manifest>, item = ""): Promise<Answer> {
    const body = encodeFrame({ protocol: PROTOCOL, code: known.code, revision: known.revision, origins: [] }) + item;
    const response = await fetch(`${url}/events`, {
      method: "POST",
      body,
      headers: await signedHeaders(credential, body),
    });
    const answers = linesOf(await response.text()).map((line) => decodeFrame(Answer, line).head);
    return answers.find(({ ack, manifest }) => ack ?? manifest) ?? {};
  }

  async function deliver({ name, ...assignment }: Assignment): Promise<void> {
    const entry = virtualEntry(ASSIGNMENTS, name, assignment.stamp, { ...assignment, recordNamespace: cluster });
    const delivery = { key: { controller: PLACEMENT_CONTROLLER, name }, run: { epoch, count: ++runs }, causes: [] };
    const lists = new Map([...watched.values()].map((query) => [query, find(query)]));
    const answer = await post(
      manifest,
      encodeFrame({ delivery }, encodeSnapshot({ state: "present", entry }, lists, applied, new Set(lists.keys()))),
    );
    manifest = answer.manifest ?? manifest;
    applied = answer.ack?.applied ?? applied;
    if (answer.ack?.outcome !== "success") await deliver({ name, ...assignment });
  }

  function find({ labels }: Query): Found[] {
    const found = [...objects.values()].filter(({ metadata }) => meetsAll(labels, metadata.labels));
    return found.map((object) => ({ key: formatKey(object.metadata), text: JSON.stringify(object) }));
  }

  function answer(line: string): string {
    const { head, body } = decodeFrame(Call, line);
    if (head.op === "discover") return encodeFrame({}, JSON.stringify(CONFIG_MAPS));
    if (head.op === "read") {
      if (head.watch) watched.set(queryId(head.query), head.query);
      return encodeFrame(
        {},
        find(head.query)
          .map(({ text }) => text)
          .join("\t"),
      );
    }
    if (head.op !== "write") return encodeFrame({});
    const object: KubeObject = JSON.parse(body);
    Object.assign(object.metadata, { uid: object.metadata.name, resourceVersion: String(++writes + 1) });
    objects.set(object.metadata.name, object);
    return encodeFrame({}, JSON.stringify(object));
  }

  let manifest: Partial<Manifest> = {};
  const socket = new WebSocket(`${url}/tunnel`, { headers: await signedHeaders(credential, TUNNEL_BODY) });
  socket.on("message", async (data) => {
    const [first, rest] = cut(String(data), "\n");
    if (first === PONG) return;
    const { challenge, role, revision, calls, ask, placements } = decodeFrame(FromHub, first).head;
    if (challenge) {
      const signature = await signChallenge(credential, challenge);
      const hello = {
        protocol: PROTOCOL,
        signature,
        instance: cluster,
        version: "stand-in",
        clusterUid: cluster,
        placements: true,
      };
      socket.send(encodeFrame({ hello }));
    }
    if (revision) manifest = { revision };
    if (role?.epoch) socket.emit("active", role.epoch);
    if (calls) socket.send(encodeFrame({ reply: calls.id }) + linesOf(rest).map(answer).join(""));
    if (ask) socket.send(encodeFrame({ reply: ask.id }) + encodeFrame({ report: { keys, gaps: [], listing: false } }));
    for (const assignment of placements?.set ?? []) inTurn(() => deliver(assignment));
  });
  [epoch] = await once(socket, "active");
  const heartbeat = setInterval(() => socket.send(PING), TIMING.heartbeat);
  socket.once("close", () => onLost?.());
  return () => {
    clearInterval(heartbeat);
    socket.removeAllListeners("close").terminate();
  };
}
