// What two clusters are compared by: every object, apart from the bookkeeping that is listed here.
import { isRecord } from "../../../src/kube/object.ts";

/** The records of Helm and of the placement. */
const isInstallersRecord = ({ kind, type, metadata }) =>
  type === "helm.sh/release.v1" || (kind === "ConfigMap" && metadata.name.startsWith("applyset.placement."));

/** The labels and annotations by which they know their objects. */
const INSTALLERS_KEYS =
  /^(meta\.helm\.sh\/|app\.kubernetes\.io\/managed-by$|applyset\.kubernetes\.io\/|outrigger\.dev\/)/;

/** These hold a control plane's own history, certificates, identity and addresses. */
const isControlPlanes = ({ kind, metadata }) =>
  ["Event", "IPAddress", "Node"].includes(kind) ||
  ["kubernetes", "kube-root-ca.crt", "extension-apiserver-authentication"].includes(metadata.name) ||
  metadata.labels?.["apiserver.kubernetes.io/identity"];

/** What an API server picks at random: uids, a Service's addresses and ports, and the name of a token's volume. */
const RANDOM =
  /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b10\.96\.\d+\.\d+|(?<="nodePort":)\d+|(?<=kube-api-access-)\w{5}/g;

function withoutBookkeeping({ status, metadata, ...rest }) {
  const { resourceVersion, generation, creationTimestamp, managedFields, labels, annotations, name, ...others } =
    metadata;
  const charts = (map = {}) => Object.fromEntries(Object.entries(map).filter(([key]) => !INSTALLERS_KEYS.test(key)));
  const object = { ...rest, metadata: { ...others, labels: charts(labels), annotations: charts(annotations) } };
  return JSON.parse(JSON.stringify(object).replace(RANDOM, "0"));
}

/** Gives each object under its kind and name. Objects with generated names are numbered. */
export async function objectsOf({ kubectl }) {
  const resources = (await kubectl("api-resources", "--verbs=list,watch", "--output=name")).trim().split("\n");
  const { items } = JSON.parse(await kubectl("get", resources.join(), "--all-namespaces", "--output=json"));
  const objects = {};
  for (const object of items.filter((item) => !isInstallersRecord(item) && !isControlPlanes(item))) {
    const { namespace, name, generateName } = object.metadata;
    const stem = `${object.kind} ${namespace ? `${namespace}/` : ""}${generateName ?? name}`;
    let key = stem;
    for (let count = 2; key in objects; count++) key = `${stem}#${count}`;
    objects[key] = withoutBookkeeping(object);
  }
  return objects;
}

/** A line for each object or field that differs. */
export function differences(helm, placed, path = "") {
  if ((isRecord(helm) && isRecord(placed)) || (Array.isArray(helm) && Array.isArray(placed))) {
    const keys = Object.keys({ ...helm, ...placed });
    return keys.flatMap((key) => differences(helm[key], placed[key], path ? `${path} > ${key}` : key));
  }
  const show = (value) => JSON.stringify(value)?.slice(0, 80) ?? "nothing";
  return helm === placed ? [] : [`${path}: Helm has ${show(helm)}, the placement ${show(placed)}`];
}
