// Pods as a Deployment's look in a real cluster: about 10 KB of JSON, of which managedFields are over a third.
import type { ApiServer } from "../src/apiserver/api-server.ts";
import type { OwnerReference } from "../src/kube/object.ts";
import type { Key } from "./workloads.ts";

function container(name: string, app: string): object {
  const probe = (path: string) => ({ httpGet: { path, port: "http" }, periodSeconds: 10, timeoutSeconds: 2 });
  return {
    name,
    image: `registry.example.com/shop/${name}:1.42.7`,
    args: ["--listen=:8080", "--log-format=json", `--service=${app}`],
    ports: [{ name: "http", containerPort: name === "app" ? 8080 : 15090 }],
    env: Array.from({ length: 16 }, (_, i) => ({
      name: `SHOP_SETTING_NUMBER_${i}`,
      value: `https://backend-${i}.${app}.svc.cluster.local:8443/v1`,
    })),
    resources: { requests: { cpu: "100m", memory: "128Mi" }, limits: { memory: "512Mi" } },
    readinessProbe: probe("/ready"),
    livenessProbe: probe("/live"),
    volumeMounts: [{ name: "scratch", mountPath: "/tmp" }],
  };
}

/** Creates a Pod with the label `app`, and gives the API server's reply. */
export async function createPod(api: ApiServer, key: Key, app: string, owner?: OwnerReference): Promise<string> {
  const body = JSON.stringify({
    metadata: {
      ...key,
      labels: { app, "app.kubernetes.io/part-of": "shop", "pod-template-hash": "7d9c6b5f48" },
      annotations: { "prometheus.io/scrape": "true", "prometheus.io/port": "15090" },
      ownerReferences: owner && [owner],
    },
    spec: {
      containers: [container("app", app), container("proxy", app)],
      volumes: [{ name: "scratch", emptyDir: {} }],
      automountServiceAccountToken: false,
    },
  });
  return (await api.request({ method: "POST", path: `/api/v1/namespaces/${key.namespace}/pods`, body })).text;
}
