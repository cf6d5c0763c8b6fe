import { randomBytes } from "node:crypto";
import type { ApiServer } from "../src/apiserver/api-server.ts";
import { kinds as planKinds } from "../src/controllers/kubevirt-migration/index.ts";
import type { Kind } from "../src/kube/kind.ts";
import { PLAIN_CHILDREN, Widget } from "./widget.ts";

export interface Key {
  namespace: string;
  name: string;
}

/** Every change sets a new text, which a controller must then bring to the object's status. */
export interface Workload {
  kinds: readonly Kind[];
  /** Makes controller-runtime run the controller for this workload. */
  peerFlag?: string;
  /** Makes what a namespace needs before its first object. */
  prepare?(api: ApiServer, namespace: string): Promise<unknown>;
  /** The path of the objects whose status is watched, in one namespace or in all. */
  collection(namespace?: string): string;
  /** The text that an object's status stands for, if it has caught up. */
  shown(object: Stored): string | undefined;
  /** These two give the API server's reply. */
  create(api: ApiServer, key: Key, text: string): Promise<string>;
  change(api: ApiServer, key: Key, text: string): Promise<string>;
  /** Makes a controller's writes, knowing them in advance. A workload without this has no bare client. */
  react?(api: ApiServer, reply: string): Promise<void>;
  /** Reads a namespace afresh, and gives the text of each object for which all is as a controller should leave it. */
  audit(api: ApiServer, namespace: string): Promise<Map<string, string | undefined>>;
}

/** The fields that the benchmark reads, of any of its kinds. */
export interface Stored {
  metadata: Key & { uid: string; generation: number; resourceVersion: string; ownerReferences?: { uid: string }[] };
  spec?: { text?: string };
  data?: { text?: string; user?: string };
  status?: { seen?: string; observedGeneration?: number; suffix?: string; namespaces?: { suffix?: string }[] };
}

export const pathIn = (base: string, plural: string) => (namespace?: string, name?: string) =>
  `${base}${namespace ? `/namespaces/${namespace}` : ""}/${plural}${name ? `/${name}` : ""}`;
export const pathOf = ({ apiVersion, plural }: Kind) => pathIn(`/apis/${apiVersion}`, plural);
export const typeOf = ({ apiVersion, kind }: Kind) => ({ apiVersion, kind });

export const post = async (api: ApiServer, path: string, body: object): Promise<string> =>
  (await api.request({ method: "POST", path, body: JSON.stringify(body) })).text;

export const merge = async (api: ApiServer, path: string, body: object): Promise<string> =>
  (
    await api.request({
      method: "PATCH",
      path,
      contentType: "application/merge-patch+json",
      body: JSON.stringify(body),
    })
  ).text;

const apply = (api: ApiServer, path: string, body: object): Promise<unknown> =>
  api.request({
    method: "PATCH",
    path,
    query: { fieldManager: "bare", force: "true" },
    contentType: "application/apply-patch+yaml",
    body: JSON.stringify(body),
  });

export const list = async (api: ApiServer, path: string): Promise<Stored[]> =>
  JSON.parse((await api.request({ path })).text).items;

export const widgetPath = pathOf(Widget);
export const configMapPath = pathIn("/api/v1", "configmaps");

/** A Widget's text goes to a ConfigMap that it owns, and then its generation to its status. */
export const widgets: Workload = {
  kinds: [Widget],
  collection: widgetPath,
  shown: ({ metadata, spec, status }) => (status?.observedGeneration === metadata.generation ? spec?.text : undefined),
  create: (api, key, text) =>
    post(api, widgetPath(key.namespace), { ...typeOf(Widget), metadata: key, spec: { text } }),
  change: (api, { namespace, name }, text) => merge(api, widgetPath(namespace, name), { spec: { text } }),

  async react(api, reply) {
    const { metadata, spec } = JSON.parse(reply) as Stored;
    const { namespace, name, uid, generation } = metadata;
    const owner = { ...typeOf(Widget), name, uid, controller: true, blockOwnerDeletion: true };
    await apply(api, configMapPath(namespace, name), {
      ...{ apiVersion: "v1", kind: "ConfigMap", data: spec },
      metadata: { name, ownerReferences: [owner] },
    });
    await apply(api, `${widgetPath(namespace, name)}/status`, {
      ...typeOf(Widget),
      metadata: { name },
      status: { observedGeneration: generation },
    });
  },

  async audit(api, namespace) {
    const configMaps = await list(api, configMapPath(namespace));
    const byOwner = new Map(configMaps.map((one) => [one.metadata.ownerReferences?.[0]?.uid, one.data?.text]));
    const done = (await list(api, widgetPath(namespace))).filter(
      (one) => byOwner.get(one.metadata.uid) === one.spec?.text,
    );
    return new Map(done.map((one) => [one.metadata.name, widgets.shown(one)]));
  },
};

/** A Widget's text is followed by this many random hexadecimal digits, all of them new at each change. */
export function largeWidgets(digits: number): Workload {
  const padded = (text: string): string => `${text} ${randomBytes(digits / 2).toString("hex")}`;
  const unpadded = (text: string | undefined): string | undefined => text?.split(" ")[0];
  return {
    kinds: widgets.kinds,
    collection: widgets.collection,
    shown: (widget) => unpadded(widgets.shown(widget)),
    create: (api, key, text) => widgets.create(api, key, padded(text)),
    change: (api, key, text) => widgets.change(api, key, padded(text)),
    audit: async (api, namespace) =>
      new Map([...(await widgets.audit(api, namespace))].map(([name, text]) => [name, unpadded(text)])),
  };
}

const USER = "somebody";

/** A Widget's text and a value from a Secret go to several ConfigMaps, and then its generation to its status. */
export const plainWidgets: Workload = {
  ...widgets,
  react: undefined,
  peerFlag: "--plain",
  prepare: (api, namespace) =>
    post(api, pathIn("/api/v1", "secrets")(namespace), { metadata: { name: "account" }, stringData: { user: USER } }),

  async audit(api, namespace) {
    const configMaps = await list(api, configMapPath(namespace));
    const byOwner = Map.groupBy(configMaps, (one) => one.metadata.ownerReferences?.[0]?.uid);
    const done = (await list(api, widgetPath(namespace))).filter(({ metadata, spec }) => {
      const right = byOwner.get(metadata.uid)?.filter(({ data }) => data?.text === spec?.text && data?.user === USER);
      return right?.length === PLAIN_CHILDREN;
    });
    return new Map(done.map((one) => [one.metadata.name, widgets.shown(one)]));
  },
};

const [Parent, Child] = planKinds as [Kind, Kind];
const [parentPath, childPath] = [pathOf(Parent), pathOf(Child)];
const virtualMachines = [
  { name: "web", targetMigrationPVCs: [{ volumeName: "root", destinationPVC: { storageClassName: "fast" } }] },
];
const PLAN = "migration.kubevirt.io/multi-namespace-storage-mig-plan";

/** KubeVirt plans with one child each. The status of the child changes, and must be copied to the parent. */
export const plans: Workload = {
  kinds: planKinds,
  collection: parentPath,
  shown: ({ status }) => status?.namespaces?.[0]?.suffix,

  // The child is made as the controller would make it, since the bare client needs one too.
  async create(api, key, text) {
    const { namespace, name } = key;
    const spec = { namespaces: [{ name: namespace, virtualMachines }] };
    const parent = JSON.parse(await post(api, parentPath(namespace), { ...typeOf(Parent), metadata: key, spec }));
    await post(api, childPath(namespace), {
      ...typeOf(Child),
      metadata: {
        name: `${name}-${namespace}`,
        labels: { [`${PLAN}-uid`]: (parent as Stored).metadata.uid },
        annotations: { [`${PLAN}-name`]: name, [`${PLAN}-namespace`]: namespace },
      },
      spec: { virtualMachines },
    });
    return plans.change(api, key, text);
  },

  change: (api, { namespace, name }, suffix) =>
    merge(api, `${childPath(namespace, `${name}-${namespace}`)}/status`, { status: { suffix } }),

  async react(api, reply) {
    const { metadata, status } = JSON.parse(reply) as Stored;
    const { namespace, name } = metadata;
    const parent = parentPath(namespace, name.slice(0, -namespace.length - 1));
    await merge(api, `${parent}/status`, { status: { namespaces: [{ ...status, name: namespace }] } });
  },

  audit: async (api, namespace) =>
    new Map((await list(api, parentPath(namespace))).map((one) => [one.metadata.name, plans.shown(one)])),
};
