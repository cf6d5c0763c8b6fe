import { createOperator, defineController, defineValidatingWebhook } from "outrigger";
import { Pod } from "outrigger/kinds";

/** The part of a KV namespace that is used here. `wrangler types` generates the whole of it. */
interface Reports {
  get(name: string): Promise<string | null>;
  put(name: string, text: string): Promise<void>;
  list(options: { prefix: string }): Promise<{ keys: { name: string }[] }>;
}

interface Bindings {
  REPORTS: Reports;
  REPORTS_TOKEN?: string;
}

const crashes = defineController({
  name: "crash-report",
  for: Pod,
  rbac: [{ kind: Pod, subresource: "log", verbs: ["get"] }],
  async reconcile(pod, { client, cluster, env, dryRun }) {
    if (pod.status?.phase !== "Failed" || dryRun) return;
    const log = await client.podLog(pod, { tailLines: 50 });
    await (env.REPORTS as Reports).put(`pods/${cluster.id}/${pod.metadata.namespace}/${pod.metadata.name}`, log);
  },
});

const owned = defineValidatingWebhook({
  name: "owned",
  for: Pod,
  operations: ["CREATE"],
  failurePolicy: "Ignore",
  validate: (pod, { deny }) => (pod.metadata.labels?.team ? undefined : deny("add a team label")),
});

const operator = createOperator({ controllers: [crashes], webhooks: [owned] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;

export default {
  async fetch(request: Request, env: Bindings, ctx: object): Promise<Response> {
    const [, name] = /^\/reports\/(.+)/.exec(new URL(request.url).pathname) ?? [];
    if (name === undefined) return operator.fetch(request, env, ctx);
    // The operator's tokens guard only its own routes.
    if (!env.REPORTS_TOKEN || request.headers.get("authorization") !== `Bearer ${env.REPORTS_TOKEN}`) {
      return new Response("wrong token", { status: 401 });
    }
    const report = await env.REPORTS.get(name);
    return new Response(report ?? "no such report", { status: report === null ? 404 : 200 });
  },

  async scheduled(_trigger: object, env: Bindings): Promise<void> {
    const { keys } = await env.REPORTS.list({ prefix: "pods/" });
    await env.REPORTS.put("index", keys.map(({ name }) => name).join("\n"));
  },
};
