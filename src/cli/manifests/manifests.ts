import { Document, isSeq, visit } from "yaml";
import { checkPlacementFlags, type PlacementFlags } from "../../placements/relay/flags.ts";
import { ClusterId } from "../../protocol/cluster.ts";
import { cut } from "../../protocol/frames.ts";
import type { Grant } from "../../protocol/manifest.ts";
import { checkedNamespace, parseHeader } from "../../relay/command/settings.ts";
import { type AdminFlags, adminClient } from "../admin/client.ts";
import { type Declared, declaredIn, grantsByController } from "./grants.ts";
import { accountObjects, type Installation, NAME, workloadObjects } from "./objects.ts";

export interface ManifestFlags extends AdminFlags, PlacementFlags {
  operator?: string;
  cluster?: string;
  image?: string;
  nodeImage?: string;
  pullSecret?: string[];
  namespace: string;
  secret: string;
  controller?: string[];
  watchNamespace?: string[];
  readOnly?: boolean;
  audit?: boolean;
  allowQueries?: boolean;
  allowOrigin?: string[];
  relayHeader?: string[];
  headersSecret?: string;
  caConfigMap?: string;
  proxy?: string;
  proxyBypass?: string;
  rbacOnly?: boolean;
  helmValues?: boolean;
  json?: boolean;
}

export async function manifestsFor(flags: ManifestFlags): Promise<string> {
  const installation = installationOf(flags);
  if (!flags.rbacOnly && !flags.helmValues) checkComplete(installation);
  const grants = grantsByController(await declaredBy(flags), installation.controllers);
  if (flags.helmValues) {
    const values = helmValuesOf(installation, grants);
    return flags.json ? `${JSON.stringify(values)}\n` : toYaml(values);
  }
  const items = [
    ...accountObjects(installation, Object.values(grants).flat()),
    ...(flags.rbacOnly ? [] : await workloadObjects(installation)),
  ];
  if (flags.json) return `${JSON.stringify({ apiVersion: "v1", kind: "List", items })}\n`;
  return toDocuments(items);
}

export function toDocuments(items: readonly object[]): string {
  return items.map((item) => `---\n${toYaml(item)}`).join("");
}

async function declaredBy(flags: ManifestFlags): Promise<Declared[]> {
  if (flags.operator !== undefined) return declaredIn(flags.operator);
  if (!flags.url)
    throw new Error("whose permissions? Give the Worker's address with --url, or a module with --operator");
  return (await adminClient(flags).request<{ controllers: Declared[] }>("GET", "/v1/controllers")).controllers;
}

export function installationOf(flags: ManifestFlags): Installation {
  const { cluster = "", image = "", secret, headersSecret, caConfigMap, proxy } = flags;
  const [problem] = (cluster && ClusterId.safeParse(cluster).error?.issues) || [];
  if (problem) throw new Error(`--cluster "${cluster}": ${problem.message}`);
  checkPlacementFlags(flags, flags.watchNamespace);
  if (flags.acceptPlacementsFrom && !flags.placementKind) {
    throw new Error("name what placements may write with --placement-kind, as in configmaps,deployments.apps");
  }
  return {
    ...{ cluster, image, secret, headersSecret, caConfigMap, proxy },
    namespace: checkedNamespace(flags.namespace),
    workerUrl: flags.url ?? "",
    nodeImage: flags.nodeImage,
    pullSecrets: flags.pullSecret ?? [],
    controllers: flags.controller ?? [],
    namespaces: (flags.watchNamespace ?? []).map(checkedNamespace),
    readOnly: flags.readOnly === true,
    audit: flags.audit === true,
    allowQueries: flags.allowQueries === true,
    placements: {
      acceptFrom: flags.acceptPlacementsFrom ?? [],
      kinds: flags.placementKind ?? [],
      namespace: flags.placementNamespace === undefined ? undefined : checkedNamespace(flags.placementNamespace),
    },
    origins: (flags.allowOrigin ?? []).map((text) => {
      const [origin, name] = cut(text, "=");
      if (!/^https?:\/\/[^/@]+\/?$/.test(origin))
        throw new Error(`--allow-origin needs a scheme, a host and perhaps a port, unlike "${origin}"`);
      return { origin, caConfigMap: name || undefined };
    }),
    headers: Object.fromEntries((flags.relayHeader ?? []).map((line) => parseHeader(line, "--relay-header"))),
    noProxy: flags.proxyBypass,
  };
}

export function checkComplete({ workerUrl, cluster }: Installation): void {
  const missing = Object.entries({ "--url": workerUrl, "--cluster": cluster })
    .filter(([, value]) => !value)
    .map(([flag]) => flag);
  if (missing.length > 0) throw new Error(`the Deployment needs ${missing.join(" and ")}; --rbac-only does not`);
  if (URL.parse(workerUrl)?.protocol !== "https:")
    throw new Error(`a Pod reaches the Worker only over https://, unlike "${workerUrl}"`);
}

/** Only what was given, so that the chart's defaults and the user's other values files keep the rest. */
function helmValuesOf(given: Installation, grants: Record<string, Grant[]>): object {
  const { cluster, headers, headersSecret, caConfigMap, proxy, noProxy, controllers, namespaces, readOnly, audit } =
    given;
  const [, repository, tag] = /^(.*?)(?::([^:/@]+(?:@.+)?))?$/.exec(given.image) ?? [];
  if (repository?.includes("@")) throw new Error("--image needs a tag before its digest, as in relay:0.1.0@sha256:…");
  const stated = (values: Record<string, unknown>): Record<string, unknown> =>
    Object.fromEntries(
      Object.entries(values).filter(
        ([, value]) => value && (typeof value !== "object" || Object.keys(value).length > 0),
      ),
    );
  return stated({
    // The address alone says only whom to ask for the declarations.
    worker: stated({ url: cluster && given.workerUrl, headers, headersSecret, caConfigMap, proxy, noProxy }),
    cluster: stated({ id: cluster, existingSecret: given.secret !== NAME && given.secret }),
    image: stated({ node: given.nodeImage, repository, tag, pullSecrets: given.pullSecrets }),
    ...{ controllers, namespaces, readOnly, audit, allowOrigins: given.origins },
    allowQueries: given.allowQueries,
    placements: stated({ ...given.placements }),
    rbac: { grants },
  });
}

function toYaml(value: object): string {
  // kubectl and Helm read YAML 1.1, where an unquoted `on` or `no` is a boolean.
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  // A permission reads best on few lines.
  visit(document, {
    Pair(_, { key, value: node }) {
      if (/^(apiGroups|resources|resourceNames|verbs)$/.test(String(key)) && isSeq(node)) node.flow = true;
    },
    Map(_, node) {
      if (node.has("clusterScoped")) node.flow = true;
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}
