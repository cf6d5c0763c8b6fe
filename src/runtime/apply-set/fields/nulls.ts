// A template that has nothing to put under a key leaves null there. Applied as it is, a null claims the field, and
// resets whatever the cluster has put there.
import { isApiError } from "../../../kube/errors.ts";
import { isRecord, type KubeObject, own } from "../../../kube/object.ts";
import { shortDigest } from "../../client/server-side-apply.ts";
import type { ObjectManifest } from "../manifest.ts";
import { isCustom } from "../order.ts";

/** Maps of built-in kinds in which Helm makes a null an empty text, or a quantity of zero. */
const TEXTS = /^(labels|annotations|data|stringData|binaryData|nodeSelector|matchLabels|parameters|volumeAttributes)$/;
const QUANTITIES = /^(limits|requests|hard)$/;

/** On a custom resource whose schema has refused its nulls: a digest of where they are, so they are not tried again. */
const REFUSED = "outrigger.dev/refused-nulls";

/**
 * A null can mean something in a custom resource, as in the values of a HelmRelease, and only the API server knows the
 * schema. So the nulls are sent, as Helm does, and if it refuses them they are dropped, as kubectl does.
 */
export async function sendWithNulls(
  given: ObjectManifest,
  member: KubeObject | undefined,
  send: (manifest: ObjectManifest) => Promise<KubeObject>,
): Promise<KubeObject> {
  const cleaned = withoutIdleNulls(given);
  if (!isCustom(cleaned)) return send(cleaned);
  const { manifest, dropped } = withoutNulls(cleaned);
  if (dropped.length === 0) return send(cleaned);
  const digest = await shortDigest(dropped.sort().join("\n"));
  const { metadata } = manifest;
  const sendWithout = (): Promise<KubeObject> =>
    send({ ...manifest, metadata: { ...metadata, annotations: { ...metadata.annotations, [REFUSED]: digest } } });
  if (own(member?.metadata.annotations, REFUSED) === digest) return sendWithout();
  return send(cleaned).catch((error: unknown) =>
    isApiError(error, "Invalid") ? sendWithout() : Promise.reject(error),
  );
}

/** A manifest without the nulls that mean nothing. A custom resource keeps those outside its metadata. */
export function withoutIdleNulls(manifest: ObjectManifest): ObjectManifest {
  const isService = manifest.apiVersion === "v1" && manifest.kind === "Service";

  function clean(value: unknown, name: string, parent?: Record<string, unknown>): unknown {
    if (Array.isArray(value)) {
      return value.map((item) => (item === null && name === "imagePullSecrets" ? {} : clean(item, "")));
    }
    // A schema's defaults and examples may hold nulls that count.
    if (!isPlain(value) || name === "openAPIV3Schema") return value;
    function inPlaceOfNull(key: string): string | undefined {
      if (TEXTS.test(name) || (isService && name === "selector")) return "";
      // A limit of zero below a request is invalid, and kubectl reads it as no limit.
      const isRequested = name === "limits" && isRecord(parent?.requests) && own(parent.requests, key);
      return QUANTITIES.test(name) && !isRequested ? "0" : undefined;
    }
    return mapFields(value, (field, key) => {
      // These ask the API server to allocate one.
      if (isService && ((key === "clusterIP" && field === "") || (key === "nodePort" && field === 0))) return undefined;
      return field === null ? inPlaceOfNull(key) : clean(field, key, value);
    });
  }
  const cleaned = isCustom(manifest) ? { ...manifest, metadata: clean(manifest.metadata, "") } : clean(manifest, "");
  return cleaned as ObjectManifest;
}

/** A manifest without any key that is null, which is what `kubectl apply` stores, and where those keys were. */
function withoutNulls(manifest: ObjectManifest): { manifest: ObjectManifest; dropped: string[] } {
  const dropped: string[] = [];
  function clean(value: unknown, at: string): unknown {
    if (Array.isArray(value)) return value.map((item, index) => clean(item, `${at}/${index}`));
    if (!isPlain(value)) return value;
    return mapFields(value, (field, key) =>
      field === null ? void dropped.push(`${at}/${key}`) : clean(field, `${at}/${key}`),
    );
  }
  return { manifest: clean(manifest, "") as ObjectManifest, dropped };
}

/** An instance of a class, such as a Date, knows how it is to be written. */
function isPlain(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && typeof value.toJSON !== "function";
}

function mapFields(record: object, change: (field: unknown, key: string) => unknown): object {
  const entries = Object.entries(record).map(([key, field]) => [key, change(field, key)]);
  return Object.fromEntries(entries.filter(([, field]) => field !== undefined));
}
