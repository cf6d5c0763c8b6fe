import { parseHeader } from "../../flags/headers.ts";
import { checkedNamespace } from "../../flags/values.ts";
import { checkPlacementFlags } from "../../placements/relay/flags.ts";
import { ClusterId } from "../../protocol/cluster.ts";
import { cut } from "../../protocol/frames.ts";
import type { LimitFlags } from "../../relay/command/limits.ts";
import { type SchedulingFlags, schedulingOf } from "./scheduling.ts";

/** How a relay is installed, as the flags of `manifests` say it. `join` stores these in the cluster by these names. */
export interface RelaySettings extends LimitFlags, SchedulingFlags {
  url?: string;
  cluster?: string;
  /** Where the relay runs. */
  namespace: string;
  helmRelease?: string;
  /** An image of the relay. Without one, the relay runs from a ConfigMap, on `nodeImage`. */
  image?: string;
  nodeImage?: string;
  pullSecret?: string[];
  /** Left out if nobody has seen the cluster. */
  openshift?: boolean;
  secret: string;
  kubeconfigSecret?: string;
  watchNamespace?: string[];
  relayHeader?: string[];
  headersSecret?: string;
  caConfigMap?: string;
  proxy?: string;
  proxyBypass?: string;
}

export function checkSettings(settings: RelaySettings): void {
  const { cluster, namespace, watchNamespace = [], placementNamespace, allowOrigin = [], relayHeader = [] } = settings;
  const [problem] = (cluster && ClusterId.safeParse(cluster).error?.issues) || [];
  if (problem) throw new Error(`--cluster "${cluster}": ${problem.message}`);
  checkPlacementFlags(settings, watchNamespace);
  if (settings.acceptPlacementsFrom && !settings.placementKind) {
    throw new Error("name what placements may write with --placement-kind, as in configmaps,deployments.apps");
  }
  for (const name of [namespace, watchNamespace, placementNamespace ?? []].flat()) checkedNamespace(name);
  for (const [origin] of allowOrigin.map((text) => cut(text, "="))) {
    if (!/^https?:\/\/[^/@]+\/?$/.test(origin))
      throw new Error(`--allow-origin needs a scheme, a host and perhaps a port, unlike "${origin}"`);
  }
  for (const line of relayHeader) parseHeader(line, "--relay-header");
  schedulingOf(settings);
}

/** Throws unless the settings are enough for a Deployment. */
export function checkComplete({ url = "", cluster }: RelaySettings): void {
  const missing = [url ? [] : "--url", cluster ? [] : "--cluster"].flat();
  if (missing.length > 0) {
    throw new Error(
      `the Deployment needs ${missing.join(" and ")}; --rbac-only does not. The output describes the whole relay, so give its limits too`,
    );
  }
  if (URL.parse(url)?.protocol !== "https:")
    throw new Error(`a Pod reaches the Worker only over https://, unlike "${url}"`);
}
