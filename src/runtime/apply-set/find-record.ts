import { metadataOf } from "../../kube/kind.ts";
import type { RecordSearch } from "../../protocol/apply-set.ts";
import { identify, NAME_DIGEST, SET_ID, type SetIdentity } from "./membership.ts";
import { noteIn, type RecordObject } from "./record.ts";
import { ifReadable } from "./results.ts";
import type { SetView } from "./set-view.ts";
import { CONFIG_MAP } from "./stored-record.ts";
import type { ApplySetOptions } from "./types.ts";

/** A set's identity, which its members bear, follows from where its record is. So a record stays where it was made. */
export async function findRecord(
  view: SetView,
  name: string,
  namespace: string,
  options: ApplySetOptions,
): Promise<{ set: SetIdentity; copy: RecordObject | undefined }> {
  const set = await identify(name, namespace);
  const copy = await view.record(CONFIG_MAP, set);
  const { recordSearch } = options;
  if (copy || !recordSearch) return { set, copy };
  for (const other of await namespacesWithRecord(view, set, recordSearch)) {
    const former = await identify(name, other);
    const found = await ifReadable(view.record(CONFIG_MAP, former));
    if (found && (recordSearch.trusted || isAdmitted(found, options))) return { set: former, copy: found };
  }
  return { set, copy };
}

async function namespacesWithRecord(
  view: SetView,
  { record, nameDigest }: SetIdentity,
  { namespaces }: RecordSearch,
): Promise<string[]> {
  const places = namespaces
    ?.filter((namespace) => namespace !== record.namespace)
    .map((namespace) => ({ namespace, name: record.name })) ?? [
    { labels: [{ key: NAME_DIGEST, operator: "In", values: [nameDigest] }] },
  ];
  const found = places.map((where) =>
    ifReadable(
      view.glance(metadataOf(CONFIG_MAP), where, (records) =>
        records.flatMap(({ metadata }) => (metadata.labels?.[SET_ID] && metadata.namespace) || []),
      ),
    ),
  );
  return (await Promise.all(found)).flatMap((one) => one ?? []);
}

/** Another Worker may keep the records of its placements of the same names in the same cluster. */
function isAdmitted(record: RecordObject, { order }: ApplySetOptions): boolean {
  const note = noteIn(record);
  if (note === undefined || !order) return false;
  try {
    order.admit(note);
    return true;
  } catch {
    return false;
  }
}
