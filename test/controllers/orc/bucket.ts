import * as z from "zod";
import { defineLifecycles } from "../../../src/controllers/orc/index.ts";
import { defineKind, schemas, TerminalError } from "../../../src/index.ts";

export const Bucket = defineKind({
  group: "example.com",
  version: "v1",
  kind: "Bucket",
  spec: z.object({ resource: z.object({ quota: z.int() }), resyncPeriod: z.string().optional() }),
  status: z.object({
    id: z.string().optional(),
    resource: z.object({ quota: z.int() }).optional(),
    conditions: schemas.conditions().optional(),
    lastSyncTime: z.string().optional(),
  }),
});

type Stored = { id: string; quota: number };

export const buckets = defineLifecycles("storage", [
  {
    name: "bucket",
    kind: Bucket,
    system: "Storage",
    settings: z.object({ url: z.url() }),
    connect({ object, context }) {
      const { quota } = object.spec.resource;
      const key = async () => (await context.idempotencyKey("create")).key;

      async function call(method: string, path: string, body?: object, headers?: Record<string, string>) {
        const url = `${context.settings.url}/buckets${path}`;
        const response = await context.fetch(url, { method, headers, body: body && JSON.stringify(body) });
        if (response.ok || (response.status === 404 && path.startsWith("/"))) return response;
        throw new (response.status === 422 ? TerminalError : Error)(`${method} answered ${response.status}`);
      }

      return {
        async get(id) {
          const response = await call("GET", `/${id}`);
          return response.ok ? response.json<Stored>() : undefined;
        },
        create: async () => (await call("POST", "", { quota }, { "Idempotency-Key": await key() })).json<Stored>(),
        listForAdoption: async () => (await call("GET", `?idempotencyKey=${await key()}`)).json<Stored[]>(),
        delete: (bucket: Stored) => call("DELETE", `/${bucket.id}`),
        updaters: [async (bucket) => bucket.quota !== quota && (await call("PUT", `/${bucket.id}`, { quota })).ok],
      };
    },
    id: (bucket) => bucket.id,
    status: ({ quota }) => ({ quota }),
  },
]);
