import type { ApiServer } from "../../apiserver/api-server.ts";
import { type Entry, objectOf } from "../../apiserver/entry.ts";
import { readLive } from "../../apiserver/reads.ts";
import { stringifyJson } from "../../kube/json.ts";
import { isSecret } from "../../kube/kind.ts";
import { mergePatchBetween } from "../../kube/merge-patch.ts";
import { deepEqual, isRecord, own } from "../../kube/object.ts";
import type { WriteCall } from "../../protocol/calls.ts";
import type { WriteRecord } from "../../protocol/reports.ts";
import { SecretValues } from "../../protocol/secret-values.ts";

const MAX_CHANGE_LENGTH = 2000;
const MAX_FIELDS = 20;
const MAX_VALUE_LENGTH = 120;

/** What a write that was sent as a dry run would have changed: as the start of a merge patch, and by field. */
export async function describeChange(
  api: ApiServer,
  { verb, resource, namespace, metadataOnly }: WriteCall,
  after: Entry | undefined,
  secrets: SecretValues,
): Promise<Pick<WriteRecord, "change" | "fields">> {
  if (!after || verb === "delete") return {};
  const query = { resource, namespace, name: after.name, metadataOnly: metadataOnly || isSecret(resource) };
  const [before] = await readLive(api, query, []).catch(() => []);
  const [from, to] = [before ? essence(before) : {}, essence(after)];
  const fields = fieldChanges(from, to, secrets);
  const rest = { path: "…", after: `${fields.length - MAX_FIELDS} more fields` };
  return {
    change: stringifyJson(secrets.redactData(mergePatchBetween(from, to))).slice(0, MAX_CHANGE_LENGTH),
    fields: fields.length > MAX_FIELDS ? [...fields.slice(0, MAX_FIELDS), rest] : fields,
  };
}

/** The values that differ, each with its path. Maps are compared by key, and lists of one length by position. */
export function fieldChanges(
  before: unknown,
  after: unknown,
  secrets = new SecretValues(),
  path = "",
): NonNullable<WriteRecord["fields"]> {
  if (deepEqual(before, after)) return [];
  const [from = {}, to = {}] = [before, after];
  const keys = isRecord(from) && isRecord(to) ? new Set([...Object.keys(from), ...Object.keys(to)]) : undefined;
  if (keys?.size && isRecord(from) && isRecord(to))
    return [...keys].flatMap((key) =>
      fieldChanges(own(from, key), own(to, key), secrets, path ? `${path}.${key}` : key),
    );
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length)
    return before.flatMap((item, i) => fieldChanges(item, after[i], secrets, `${path}[${i}]`));
  const safe = secrets.redactData(after);
  // A field that is given a Secret's value has most likely held an earlier value of it, which the run does not know.
  const earlier = before === undefined || deepEqual(safe, after) ? secrets.redactData(before) : "[redacted]";
  return [{ path, before: excerpt(earlier), after: excerpt(safe) }];
}

function excerpt(value: unknown): string | undefined {
  const text = value === undefined ? undefined : stringifyJson(value);
  return text && text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}

/** An object without the metadata that the API server keeps for itself. */
function essence(entry: Entry): object {
  const { metadata: all, ...rest } = objectOf(entry);
  const { managedFields, resourceVersion, generation, uid, creationTimestamp, ...metadata } = all;
  return { ...rest, metadata };
}
