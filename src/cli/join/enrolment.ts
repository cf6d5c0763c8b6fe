import type { ClusterView } from "../../protocol/admin/views.ts";
import { parseCredential, signedHeaders, TUNNEL_BODY } from "../../protocol/signing.ts";
import { type AdminClient, Refusal, v1 } from "../admin/client.ts";

export interface Enrolment {
  id: string;
  labels: Record<string, string> | undefined;
  settings: Record<string, Record<string, unknown>>;
  locationHint: ClusterView["locationHint"];
}

/**
 * Enrols a cluster or brings its record up to date, and gives a credential that works. That is `stored`, the one in
 * the cluster, if the Worker accepts it. The Worker shows a credential only once, so one that was lost is replaced.
 */
export async function enrol(
  admin: AdminClient,
  enrolment: Enrolment,
  enrolled: ClusterView | undefined,
  stored: string | undefined,
): Promise<string> {
  const { id, labels, settings } = enrolment;
  if (!enrolled) return (await admin.call(v1.clusters.$post, { json: enrolment })).credential;
  if (Object.keys({ ...labels, ...settings }).length > 0) {
    await admin.call(v1.clusters[":id"].$patch, { param: { id }, json: { labels, settings } });
  }
  if (stored !== undefined && (await accepts(admin, id, stored))) return stored;
  return (await admin.call(v1.clusters[":id"].rotate.$post, { param: { id }, json: {} })).credential;
}

async function accepts(admin: AdminClient, id: string, text: string): Promise<boolean> {
  const credential = await parseCredential(text).catch(() => undefined);
  if (!credential) return false;
  try {
    await admin.call(v1.clusters[":id"].tunnel.$get, { param: { id } }, await signedHeaders(credential, TUNNEL_BODY));
    return true;
  } catch (error) {
    // The Worker checks the signature first, so a demand to upgrade means that it passed. No socket is opened.
    if (error instanceof Refusal && [401, 426].includes(error.status)) return error.status === 426;
    throw error;
  }
}
