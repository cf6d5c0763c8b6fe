import { Node, Pod } from "../../kinds.ts";
import type { Client } from "../../runtime/client/types.ts";
import { type KubeletOptions, runPod, visitPods } from "../kubelet.ts";
import type { Rounds } from "../rounds.ts";

const NODE = "stand-in";

/** Registers the one Node. DaemonSets need it, and the API server asks its address for logs. */
export async function registerNode(client: Client, logPort: number): Promise<void> {
  const node = await client.create(Node, {
    metadata: {
      name: NODE,
      labels: { "kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" },
    },
    status: {
      addresses: [{ type: "InternalIP", address: "127.0.0.1" }],
      daemonEndpoints: { kubeletEndpoint: { Port: logPort } },
      conditions: [{ type: "Ready", status: "True" }],
    },
  });
  // Admission taints a new Node as not ready, and the controller that would lift the taint does not run.
  await client.patch(Node, node, { spec: { taints: [] } });
}

/** Binds Pods to the Node, and runs them there. They get no IP address, so that nothing is ever sent to one. */
export function runNode(client: Client, options: KubeletOptions): Rounds {
  return visitPods(client, options, async (pod) => {
    const { namespace, name, uid, deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
    if (nodeOf(pod) !== NODE) return;
    if (deletionTimestamp) {
      if (deletionGracePeriodSeconds) await client.delete(Pod, pod, { gracePeriodSeconds: 0, uid });
    } else if (pod.spec?.nodeName) {
      await runPod(client, pod, options);
    } else if (!pod.spec?.schedulingGates?.length) {
      const binding = { apiVersion: "v1", kind: "Binding", metadata: { namespace, name, uid }, target: { name: NODE } };
      await client.createSubresource(Pod, pod, "binding", binding);
    }
  });
}

/** A DaemonSet names each Pod's Node in its affinity, and that may be a Node of the test's own. */
function nodeOf({ spec }: Pod): string {
  const required = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return spec?.nodeName ?? required?.nodeSelectorTerms[0]?.matchFields?.[0]?.values?.[0] ?? NODE;
}
