import { serveJson } from "../../../scripts/openstack/serve.ts";

/** An API that honours idempotency keys. For a quota in `lost`, creates get no reply; in `unlisted`, lists lag. */
export async function startBucketApi() {
  const buckets = new Map<string, { id: string; quota: number }>();
  const replies = new Map<unknown, { id: string; quota: number }>();
  const [lost, unlisted] = [new Set<number>(), new Set<number>()];
  const creates: number[] = [];

  const server = await serveJson(({ method, url, headers, body }) => {
    const id = url.pathname.split("/")[2];
    if (method === "POST") {
      creates.push(body.quota);
      const key = headers["idempotency-key"];
      if (!replies.has(key)) {
        const bucket = { id: crypto.randomUUID(), quota: body.quota };
        replies.set(key, bucket);
        buckets.set(bucket.id, bucket);
      }
      return lost.has(body.quota) ? undefined : { status: 201, body: replies.get(key) };
    }
    if (!id) {
      const bucket = buckets.get(replies.get(url.searchParams.get("idempotencyKey"))?.id);
      return { status: 200, body: bucket && !unlisted.has(bucket.quota) ? [bucket] : [] };
    }
    const bucket = buckets.get(id);
    if (!bucket) return { status: 404 };
    if (method === "DELETE") buckets.delete(id);
    return { status: 200, body: Object.assign(bucket, body) };
  });
  const withQuota = (quota) => [...buckets.values()].filter((bucket) => bucket.quota === quota);
  return { ...server, buckets, lost, unlisted, creates, withQuota };
}
