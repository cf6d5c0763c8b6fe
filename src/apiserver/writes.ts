import { ApiError, isApiError } from "../kube/errors.ts";
import { parseJson, stringifyJson } from "../kube/json.ts";
import { isSecret } from "../kube/kind.ts";
import type { KubeObject } from "../kube/object.ts";
import type { WriteCall } from "../protocol/calls.ts";
import { SIMULATED } from "../protocol/simulated.ts";
import type { ApiRequest, ApiServer } from "./api-server.ts";
import { type Entry, entryOf } from "./entry.ts";
import { pathOf, refusal } from "./paths.ts";
import { isDenial, simulateWrite } from "./simulation/simulate.ts";
import { explained } from "./unserved.ts";

const VERBS = {
  create: { method: "POST" },
  update: { method: "PUT" },
  delete: { method: "DELETE" },
  merge: { method: "PATCH", contentType: "application/merge-patch+json" },
  json: { method: "PATCH", contentType: "application/json-patch+json" },
  strategic: { method: "PATCH", contentType: "application/strategic-merge-patch+json" },
  apply: { method: "PATCH", contentType: "application/apply-patch+yaml" },
} as const;

/** What the reply to a write proves. With neither field, nothing is known about what the write did. */
export interface Effect {
  /** The resourceVersion that the write produced. */
  version?: string | undefined;
  /** The object that the write removed. */
  gone?: { key: string; uid: string } | undefined;
}

/** The verb of a write as RBAC and the audit log name it. */
export function verbOf({ verb }: WriteCall): "create" | "update" | "patch" | "apply" | "delete" {
  return verb === "merge" || verb === "json" || verb === "strategic" ? "patch" : verb;
}

export interface Written {
  status: number;
  /** What to send back. */
  text: string;
  entry: Entry | undefined;
  effect: Effect;
}

export interface WriteSettings extends Pick<ApiRequest, "mayProceed"> {
  timeoutMs: number;
  managers: readonly string[];
  dryRun?: boolean;
  /** Simulate a dry run that the account may not send. */
  readOnly?: boolean | undefined;
}

/** Sends one write to the API server, exactly once. */
export async function sendWrite(
  api: ApiServer,
  call: WriteCall,
  body: string,
  settings: WriteSettings,
): Promise<Written> {
  const { verb, resource, namespace, name, subresource, fieldManager } = call;
  const { timeoutMs, managers, dryRun, readOnly, mayProceed } = settings;
  const toCollection = verb === "create" && subresource === undefined;
  if (!toCollection && name === undefined) throw refusal("only a create may leave out the name");
  if (resource.namespaced && namespace === undefined) throw refusal(`writing ${resource.plural} needs a namespace`);

  const { status, text } = await api
    .request({
      ...VERBS[verb],
      path: pathOf({ resource, namespace, name: toCollection ? undefined : name, subresource }),
      query: {
        timeout: `${timeoutMs}ms`,
        fieldManager: verb === "delete" ? undefined : fieldManager,
        force: verb === "apply" ? "true" : undefined,
        // An apply refuses unknown fields whatever this says. The default parses its body once more, only to warn of
        // duplicate keys, which JSON made from an object cannot have.
        fieldValidation: verb === "apply" ? "Ignore" : undefined,
        dryRun: dryRun ? "All" : undefined,
      },
      body: wireBody(call, body, dryRun),
      // A little longer than the server's own timeout, so that its answer is heard.
      timeoutMs: timeoutMs + 2000,
      mayProceed,
    })
    .catch(async (error: unknown) => {
      const simulated = dryRun && readOnly && isDenial(error) && (await simulateWrite(api, call, body));
      if (simulated) return { status: SIMULATED, text: stringifyJson(simulated) };
      throw await explained(api, isSecret(resource) ? withoutValues(error) : error, verb, resource);
    });

  const reply = parseJson(text) as KubeObject & { details?: { uid?: string } };
  if (reply.kind !== resource.kind) {
    // A Status, after a delete or an eviction; or a subresource's own kind.
    const uid = verb === "delete" ? reply.details?.uid : undefined;
    const key = namespace ? `${namespace}/${name}` : (name ?? "");
    const effect = uid ? { gone: { key, uid } } : { version: reply.metadata?.resourceVersion };
    return { status, text: stringifyJson(reply), entry: undefined, effect };
  }
  // A review is answered and never stored, so it has no name.
  if (!reply.metadata?.name) return { status, text: stringifyJson(reply), entry: undefined, effect: {} };

  const entry = entryOf(reply, { resource, managers, metadataOnly: call.metadataOnly || isSecret(resource) });
  // Removing the last finalizer deletes the object, and the reply still bears the version from before.
  const leaving = verb === "delete" || entry.terminating;
  const gone =
    leaving &&
    !entry.finalizers?.length &&
    !reply.metadata.deletionGracePeriodSeconds &&
    resource.plural !== "namespaces";
  return {
    status,
    text: entry.text,
    entry,
    effect: { version: entry.version, gone: gone ? { key: entry.key, uid: entry.uid } : undefined },
  };
}

function wireBody({ verb }: WriteCall, body: string, dryRun: boolean | undefined): string {
  // An apply is parsed as YAML, which refuses some characters that JSON allows and reads others as line breaks.
  if (verb === "apply")
    return body.replace(
      /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
      (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
  // With a body, a delete takes its options from there and ignores the URL's.
  return verb === "delete" && dryRun
    ? stringifyJson({ ...(parseJson(body || "{}") as object), dryRun: ["All"] })
    : body;
}

/** A rejected patch can be quoted back with the whole patched Secret in it. */
function withoutValues(error: unknown): unknown {
  if (!isApiError(error) || ![400, 422, 500].includes(error.code)) return error;
  const message = error.message.replace(
    /(Invalid value|cannot be handled as|cannot convert|failed to create typed|error decoding|map\[|\{).*$/s,
    "$1 (values withheld)",
  );
  return new ApiError({ code: error.code, reason: error.reason, causes: error.causes, message });
}
