import { expect, test } from "vitest";
import { counter, defineValidatingWebhook } from "../../src/index.ts";
import { ConfigMap, Secret } from "../../src/kinds.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { SecretValues } from "../../src/protocol/secret-values.ts";
import { describeChange } from "../../src/relay/run/dry-run.ts";
import { ApplySetError } from "../../src/runtime/apply-set/types.ts";
import { redactingSet } from "../../src/runtime/observe/redaction.ts";
import { runAlone } from "../runtime/fake-relay.ts";

const PASSWORD = "hunter2-long";
const secretWith = (password) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { namespace: "home", name: "db", uid: "s" },
  data: { password: btoa(password) },
});
const SECRET = secretWith(PASSWORD);

function knowing(secret) {
  const values = new SecretValues();
  values.learn(secret);
  return values;
}

function recordingLog() {
  const lines = [];
  const record = (message, fields) => lines.push({ message, ...fields });
  return { lines, log: { info: record, warn: record, error: record } };
}

test.for([
  ["escaped as JSON", 'pa"ss\\word', 'got "pa\\"ss\\\\word"', 'got "[redacted]"'],
  ["escaped by Go", "a<b&c", "got a\\u003cb\\u0026c", "got [redacted]"],
  ["in an address", "p@ss/word", "postgres://app:p%40ss%2Fword@db", "postgres://app:[redacted]@db"],
  ["as base64", "plain text", `got ${btoa("plain text")}`, "got [redacted]"],
  ["by one line", "BEGIN\n0123456789abcdefgh\nEND", "at 0123456789abcdefgh, END", "at [redacted], END"],
  ["cut short", "0123456789".repeat(10), `got ${"0123456789".repeat(4)}...`, "got [redacted]..."],
  ["as a field of a file", "user: ana\npassword: open-up\n", "ana gave open-up", "ana gave [redacted]"],
  ["as a field of JSON", '{"auths":{"r":{"auth":"b3BlbiB1cA"}}}', "Basic b3BlbiB1cA", "Basic [redacted]"],
  ["as a part of an address", "amqp://app:open-up@mq", "app gave open-up", "app gave [redacted]"],
  ["unless it is very short", "on", "on and on", "on and on"],
])("a value is hidden when it is quoted %s", ([, value, text, safe]) => {
  expect(knowing({ stringData: { value } }).redact(text)).toBe(safe);
});

test("values are learnt from patches too, and two that overlap are both hidden whole", () => {
  const values = knowing([
    { op: "add", path: "/data/a", value: btoa("abcdef") },
    { op: "replace", path: "/stringData", value: { b: "defghi" } },
    { op: "add", path: "/data/bad", value: "%%%%%" },
  ]);
  expect(values.redact("<abcdefghi>")).toBe("<[redacted]>");
});

test("a run's log, Events, metrics, error and stack are each redacted before they are cut", async () => {
  const { lines, log } = recordingLog();
  const endingAt = (length) => `${"x".repeat(length - 7)}${PASSWORD}`;
  const metrics = { seen: counter({ name: "seen", help: "", labels: ["text"] }) };
  const report = await runAlone(
    async (_, { client, log, events, metrics }) => {
      await client.get(Secret, "db");
      log.warn(`with ${PASSWORD}`, { error: new Error(PASSWORD), nested: [{ [PASSWORD]: 1 }], count: 2 });
      events.warning(PASSWORD, endingAt(1024));
      metrics.seen.add(1, { text: endingAt(LIMITS.labelValueLength) });
      throw new Error(endingAt(LIMITS.errorLength));
    },
    { log, controller: { metrics }, answer: () => ({ body: JSON.stringify(SECRET) }) },
  );
  expect(lines).toEqual([{ message: "with [redacted]", error: "[redacted]", nested: [{ "[redacted]": 1 }], count: 2 }]);
  const cut = expect.stringMatching(/x\[redact$/);
  expect(report).toMatchObject({
    error: cut,
    stack: expect.stringContaining("x[redacted]\n"),
    events: [{ reason: "[redacted]", message: cut }],
    samples: [{ labels: [cut] }],
  });
});

test("a refusal that quotes a Secret is redacted before the handler sees it", async () => {
  const error = { code: 403, reason: "Forbidden", message: `${PASSWORD} (${btoa(PASSWORD)}) is too weak` };
  const caught = [];
  await runAlone(
    async (_, { client }) => {
      const note = ({ message }) => caught.push(message);
      await client.create(Secret, { metadata: { name: "db" }, stringData: { password: PASSWORD } }).catch(note);
      await client.create(ConfigMap, { metadata: { name: "m" } }).catch(note);
    },
    { answer: () => ({ head: { error } }) },
  );
  expect(caught).toEqual(Array(2).fill("[redacted] ([redacted]) is too weak"));
});

test("a Secret that a run places, and the Worker's own tokens, stay out of its log", async () => {
  const { lines, log } = recordingLog();
  const env = { OUTRIGGER_ADMIN_TOKEN: "0123456789abcdef", REGION: "weur" };
  await runAlone(
    async (_, { fleet, log }) => {
      const patches = [{ clusters: {}, target: { kind: "Secret" }, patch: { stringData: { password: "patched" } } }];
      await fleet.place({ name: "db", clusters: {}, objects: [SECRET], patches }).catch(() => {});
      log.info(`${PASSWORD}, patched`, env);
    },
    { log, env },
  );
  expect(lines).toEqual([{ message: "[redacted], [redacted]", OUTRIGGER_ADMIN_TOKEN: "[redacted]", REGION: "weur" }]);
});

test("a set's messages quote none of its Secrets, even one that was not written", async () => {
  const verdict = (value) => ({ health: "failed", message: `cannot sign in with ${value}` });
  const setWith = (value) => ({ ...verdict(value), objects: [verdict(value)] });
  const set = setWith(PASSWORD);
  expect(await redactingSet(new SecretValues(), [SECRET], async () => set)).toEqual(setWith("[redacted]"));
  const failing = () => Promise.reject(new ApplySetError(set, { code: 422 }, set.message));
  await expect(redactingSet(new SecretValues(), [SECRET], failing)).rejects.toMatchObject({
    message: "cannot sign in with [redacted]",
    set: setWith("[redacted]"),
  });
});

test("a dry run shows neither the value that it would copy from a Secret nor the one that it would replace", async () => {
  const map = (password, host) => ({ metadata: { namespace: "home", name: "m" }, data: { password, host } });
  const api = { request: async () => ({ text: JSON.stringify(map("the earlier one", "a")) }) };
  const after = { name: "m", text: JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", ...map(PASSWORD, "b") }) };
  const call = { verb: "apply", resource: ConfigMap, namespace: "home" };
  expect(await describeChange(api, call, after, knowing(SECRET))).toEqual({
    fields: [
      { path: "data.password", before: '"[redacted]"', after: '"[redacted]"' },
      { path: "data.host", before: '"a"', after: '"b"' },
    ],
  });
});

test("a webhook's log, warnings, denial and error quote neither the new Secret nor the old", async () => {
  const { lines, log } = recordingLog();
  const request = { uid: "r", operation: "UPDATE", userInfo: {}, object: SECRET, oldObject: secretWith("earlier") };
  const review = (act) =>
    defineValidatingWebhook({
      name: "strength",
      for: Secret,
      allowSecrets: true,
      failurePolicy: "Fail",
      validate: (secret, context) => act(`${atob(secret.data.password)} after ${context.old.data.password}`, context),
    }).review(JSON.stringify({ kind: "AdmissionReview", request }), { cluster: {}, env: {}, log });
  const safe = "[redacted] after [redacted]";

  const answer = await review((text, { log, warn, deny }) => [log.info(text), warn(text), deny(text)]);
  expect(JSON.parse(answer).response).toMatchObject({ warnings: [safe], status: { message: safe } });
  expect(lines[0]).toEqual({ message: safe });
  const error = await review((text) => Promise.reject(new Error("failed", { cause: text }))).catch((thrown) => thrown);
  expect([error.message, error.cause]).toEqual([`failed: ${safe}`, undefined]);
});
