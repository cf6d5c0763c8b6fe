import * as z from "zod";
import { messageOf, parseDuration, schemas, TerminalError } from "../../../index.ts";
import { Secret } from "../../../kinds.ts";
import type { Network, Subnet } from "../kinds.ts";
import type { Dependency, Pass } from "../lifecycle/contract.ts";
import { readCloud } from "./clouds.ts";
import { OpenStackError } from "./http.ts";
import { type Collection, type Fields, type NeutronResource, openCollection } from "./neutron.ts";

export const settings = z.object({
  /** PEM certificates to trust for a cloud whose Secret has no `cacert`. */
  caBundle: z.string().optional(),
  /** How long a create that got no answer may still take effect. */
  createGracePeriod: schemas.duration().default("10s"),
});

/** Set while a create may be under way in Neutron. */
export const store = z.object({ unansweredCreateAt: z.number() });

export const credentials: Dependency<Secret> = { kind: Secret, field: "spec.cloudCredentialsRef.secretName" };

export type OpenStackPass<T> = Pass<T, z.output<typeof settings>, z.output<typeof store>>;

export interface Neutron<Resource> extends Collection<Resource> {
  /** `list`, except that it will not report no match while an earlier create may still land. */
  listCreated(filters: Fields): AsyncIterable<Resource>;
}

/** Requires and guards the object's Secret, logs in, and finds Neutron. */
export async function connectNeutron<Resource extends NeutronResource>(
  pass: OpenStackPass<Network | Subnet>,
  singular: "network" | "subnet",
  schema: z.ZodType<Resource>,
): Promise<Neutron<Resource>> {
  const { secretName, cloudName } = pass.object.spec.cloudCredentialsRef;
  const { cluster, fetch, settings } = pass.context;
  const [secret] = await pass.require(credentials);
  try {
    const { "clouds.yaml": file, cacert } = secret?.data ?? {};
    if (file === undefined) throw new Error("the Secret has no key clouds.yaml");
    const cloud = readCloud(bytesOf(file), cloudName);
    const ca = certificatesIn(cacert ? atob(cacert) : settings.caBundle);
    return patient(await openCollection(cluster.id, { cloud, ca, fetch }, singular, schema), pass.context);
  } catch (error) {
    throw new Error(`cannot log in with Secret/${secretName}: ${messageOf(error)}`);
  }
}

function bytesOf(base64: string): Uint8Array {
  return Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
}

/** `undefined`, which means the usual roots, if there are none. */
function certificatesIn(pem: string | undefined): string | undefined {
  return pem?.match(/-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----/g)?.join("\n");
}

/**
 * Neutron takes no idempotency key, and goes on with a create after its caller has gone. A list made meanwhile finds
 * nothing, which would lead to a second resource, or to an orphan if the object is being deleted.
 */
function patient<Resource>(
  collection: Collection<Resource>,
  { store, settings }: OpenStackPass<unknown>["context"],
): Neutron<Resource> {
  return {
    ...collection,

    async create(fields) {
      await store.set({ unansweredCreateAt: Date.now() });
      try {
        const resource = await collection.create(fields);
        await store.set(undefined);
        return resource;
      } catch (error) {
        const answered =
          error instanceof TerminalError || (error instanceof OpenStackError && ![0, 502, 504].includes(error.status));
        await store.set(answered ? undefined : { unansweredCreateAt: Date.now() });
        throw error;
      }
    },

    async *listCreated(filters) {
      const since = store.get()?.unansweredCreateAt;
      // Judged before the list, which may itself be slow.
      const inDoubt = since !== undefined && Date.now() < since + parseDuration(settings.createGracePeriod);
      let found = false;
      for await (const resource of collection.list(filters)) {
        found = true;
        yield resource;
      }
      if (inDoubt && !found) throw new Error("an earlier create got no answer, and may still take effect");
      if (since !== undefined) await store.set(undefined);
    },
  };
}
