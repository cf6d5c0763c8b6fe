import type { ApiServer } from "../../apiserver/api-server.ts";
import { type Entry, objectOf } from "../../apiserver/entry.ts";
import { readLive } from "../../apiserver/reads.ts";
import { excerpts, type FieldChange, fieldChanges } from "../../kube/field-changes.ts";
import { isSecret } from "../../kube/kind.ts";
import { deepEqual } from "../../kube/object.ts";
import type { WriteCall } from "../../protocol/calls.ts";
import type { WriteRecord } from "../../protocol/reports.ts";
import type { SecretValues } from "../../protocol/secret-values.ts";

const MAX_FIELDS = 20;

/** What a write that was sent as a dry run would have changed, field by field. */
export async function describeChange(
  api: ApiServer,
  { verb, resource, namespace, metadataOnly }: WriteCall,
  after: Entry | undefined,
  secrets: SecretValues,
): Promise<Pick<WriteRecord, "fields">> {
  if (!after || verb === "delete") return {};
  const query = { resource, namespace, name: after.name, metadataOnly: metadataOnly || isSecret(resource) };
  const [before] = await readLive(api, query, []).catch(() => []);
  const fields = redactedChanges(before ? essence(before) : {}, essence(after), secrets);
  const rest = { path: "…", after: `${fields.length - MAX_FIELDS} more fields` };
  return {
    fields: fields.length > MAX_FIELDS ? [...fields.slice(0, MAX_FIELDS), rest] : fields,
  };
}

export function redactedChanges(from: object, to: object, secrets: SecretValues): FieldChange[] {
  // A field that is given a Secret's value has most likely held an earlier value of it, which the run does not know.
  const isSecretive = (value: unknown): boolean => !deepEqual(secrets.redactData(value), value);
  // In a list that grows or shrinks, that earlier value may be at any position.
  const isOneValue = (before: unknown[], after: unknown[]) => before.length !== after.length && isSecretive(after);
  return fieldChanges(from, to, isOneValue).map(({ path, before, after }) => ({
    path,
    ...excerpts(
      before !== undefined && isSecretive(after) ? "[redacted]" : secrets.redactData(before),
      secrets.redactData(after),
    ),
  }));
}

/** An object without the metadata that the API server keeps for itself. */
function essence(entry: Entry): object {
  const { metadata: all, ...rest } = objectOf(entry);
  const { managedFields, resourceVersion, generation, uid, creationTimestamp, ...metadata } = all;
  return { ...rest, metadata };
}
