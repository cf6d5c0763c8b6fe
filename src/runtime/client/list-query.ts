import type { Kind } from "../../kube/kind.ts";
import { requirementsOf } from "../../kube/selector.ts";
import { type Query, sameResource } from "../../protocol/query.ts";
import { need } from "../declare/declaration.ts";
import type { ClientSession } from "./session.ts";
import type { ListOptions } from "./types.ts";

/** What the options of a list ask for. Throws where an option would otherwise select more, or less, than it says. */
export function listQuery(
  session: Pick<ClientSession, "sources" | "namespace">,
  kind: Kind,
  { namespace, allNamespaces, labels, fields, owner }: ListOptions,
): Omit<Query, "resource" | "metadataOnly"> {
  need(!owner || owner.metadata?.uid, `to list ${kind.plural} by owner, pass an owner that was read: it needs a uid`);
  const sources = session.sources?.filter(({ watched }) => sameResource(watched, kind)) ?? [];
  const paths = Object.entries(fields ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));
  for (const [path, value] of paths) {
    need(
      typeof value === "string",
      `cannot list ${kind.plural} by ${path}: the value must be a string, not ${value === null ? "null" : typeof value}. To match any value, leave the path out of \`fields\``,
    );
    need(
      sources.length === 0 || sources.some(({ options }) => options.index?.includes(path)),
      `to list ${kind.plural} by ${path}, declare watch(${kind.kind}, { index: ["${path}"] })`,
    );
  }
  const defaultNamespace = allNamespaces || owner ? undefined : session.namespace;
  return {
    // As in client-go, a list in the namespace "" is a list in every namespace.
    namespace: kind.namespaced && namespace !== "" ? (namespace ?? defaultNamespace) : undefined,
    labels: labels && requirementsOf(labels),
    fields: paths.length > 0 ? paths.map(([path, value]) => ({ path, value })) : undefined,
    owner: owner?.metadata.uid,
  };
}
