import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { reservePort } from "../../src/testing/ports.ts";
import { eventually } from "../support/eventually.ts";

function tool(name) {
  const folder = process.env.OUTRIGGER_MONITORING_TOOLS;
  if (!folder) throw new Error(`run this with \`npm run test:full\`, which installs ${name}`);
  return join(folder, name);
}

export const RULES = parse(readFileSync("deploy/monitoring/alerts.yaml", "utf8")).groups.flatMap(({ rules }) => rules);

/** Real Prometheus with the shipped rules, which fire at once instead of after their `for`. */
export async function startPrometheus(directory, { url, token }) {
  const scrape = {
    job_name: "outrigger",
    authorization: { credentials: token },
    static_configs: [{ targets: [new URL(url).host] }],
  };
  const global = { scrape_interval: "1s", evaluation_interval: "500ms" };
  const rules = RULES.map((rule) => ({ ...rule, for: rule.for?.replace(/^\d+[mh]$/, "0s") }));
  writeFileSync(join(directory, "rules.yaml"), stringify({ groups: [{ name: "outrigger", rules }] }));
  writeFileSync(
    join(directory, "prometheus.yaml"),
    stringify({ global, rule_files: ["rules.yaml"], scrape_configs: [scrape] }),
  );
  const { port, release } = await reservePort();
  const args = ["--config.file=prometheus.yaml", `--web.listen-address=127.0.0.1:${port}`];
  const child = spawn(tool("prometheus"), args, { cwd: directory, stdio: ["ignore", "ignore", "pipe"] });
  const closed = once(child, "close");
  let log = "";
  child.stderr.on("data", (data) => (log += data));
  const ask = (path) => fetch(`http://127.0.0.1:${port}${path}`);
  await eventually(async () => child.exitCode !== null || (await ask("/-/ready").catch(() => {}))?.ok, {
    message: "Prometheus",
  }).toBeTruthy();
  if (child.exitCode !== null) throw new Error(log);

  async function api(path) {
    const { data, error } = await (await ask(`/api/v1/${path}`)).json();
    if (error) throw new Error(`${path}: ${error}`);
    return data;
  }
  return {
    query: async (query) => (await api(`query?${new URLSearchParams({ query })}`)).result,
    /** The summaries of the alerts of this name that are firing. */
    firing: async (name) =>
      (await api("alerts")).alerts
        .filter(({ labels, state }) => labels.alertname === name && state === "firing")
        .map(({ annotations }) => annotations.summary)
        .sort(),
    async stop() {
      child.kill("SIGKILL");
      await closed;
      await release();
    },
  };
}

/** OTLP's JSON differs from Protobuf's only in writing ids as hex. The parser refuses unknown fields and wrong types. */
const DECODER = `
import base64, json, sys
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
def ids(o):
    return {k: base64.b64encode(bytes.fromhex(v)).decode() if k in ("traceId", "spanId", "parentSpanId") else v for k, v in o.items()}
request = json_format.ParseDict(json.load(sys.stdin, object_hook=ids), ExportTraceServiceRequest())
print(json_format.MessageToJson(request))
`;

/** An export request, as OpenTelemetry's own message definitions read it. */
export function decodeOtlp(body) {
  return JSON.parse(execFileSync(tool("python"), ["-c", DECODER], { input: body, encoding: "utf8" }));
}
