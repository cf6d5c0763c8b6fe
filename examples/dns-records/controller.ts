import { type Context, defineController, type KubeObject, RetryError, TerminalError, watch } from "outrigger";
import { Service } from "outrigger/kinds";
import * as z from "zod";

export const HOSTNAME = "dns.example.com/hostname";
export const FINALIZER = "dns.example.com/record";

const Settings = z.object({ apiUrl: z.url() });
const Stored = z.object({ hostname: z.string(), address: z.string() });

declare module "outrigger" {
  interface Env {
    DNS_TOKEN: string;
  }
}

const concernsUs = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[HOSTNAME] !== undefined || !!metadata.finalizers?.includes(FINALIZER);

export const dnsRecords = defineController({
  name: "dns-records",
  for: watch(Service, { filter: ({ object }) => concernsUs(object) }),
  settings: Settings,
  // Lazy, so that only a Service which gets a record gets the finalizer.
  finalizer: { name: FINALIZER, lazy: true },
  // Nothing tells us when somebody edits the outside system.
  resync: "10m",

  async reconcile(service, context) {
    const hostname = service.metadata.annotations?.[HOSTNAME];
    const address = service.status?.loadBalancer?.ingress?.[0]?.ip;
    if (!hostname || !address) {
      if (!service.metadata.finalizers?.includes(FINALIZER)) return;
      await callApi(context, "DELETE", service);
      return context.client.removeFinalizer(service, FINALIZER);
    }

    const found = await callApi(context, "GET", service);
    const record = found && Stored.parse(await found.json());
    if (record?.hostname === hostname && record.address === address) return context.addFinalizer();
    await callApi(context, "PUT", service, { hostname, address });
    context.events.normal("RecordWritten", `${hostname} points at ${address}`);
  },

  async finalize(service, context) {
    await callApi(context, "DELETE", service);
  },
});

/** A record is named by its Service's uid, so any call can be repeated. Gives `undefined` if there is no record. */
async function callApi(
  { fetch, settings, env }: Context<z.infer<typeof Settings>>,
  method: "GET" | "PUT" | "DELETE",
  { metadata }: Service,
  record?: z.infer<typeof Stored>,
): Promise<Response | undefined> {
  const response = await fetch(`${settings.apiUrl}/records/${metadata.uid}`, {
    method,
    headers: { authorization: `Bearer ${env.DNS_TOKEN}`, "content-type": "application/json" },
    body: record && JSON.stringify(record),
  });
  if (response.ok) return response;
  if (response.status === 404 && method !== "PUT") return undefined;
  const problem = `the DNS API answered ${method} with ${response.status}`;
  if (response.status === 422) throw new TerminalError(problem);
  if (response.status === 429) throw new RetryError(problem, "30s");
  throw new Error(problem);
}
