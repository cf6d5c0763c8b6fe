import { describe, expect, test } from "vitest";
import { robinPod } from "../../../src/controllers/redkey/robin-objects.ts";
import { ConfigMap, Deployment, Role, RoleBinding } from "../../../src/kinds.ts";
import { client, created, empty } from "./cluster.ts";
import { BASE_LABELS, CLUSTER, essence, IMAGE, REVISION, withTemplate } from "./redkeys.ts";

describe("Robin", () => {
  test("has a plain pod by default, and the rights that it needs", async () => {
    const c = await created({ labels: { team: "shop", [CLUSTER]: "overruled" }, annotations: { note: "ours" } });
    const { spec } = await c.robin(Deployment);
    expect(spec).toMatchObject({ replicas: 1, selector: { matchLabels: BASE_LABELS } });
    expect(spec.template.metadata).toEqual({ labels: { ...BASE_LABELS, team: "shop" }, annotations: { note: "ours" } });
    expect(spec.template.spec).toMatchObject({
      serviceAccountName: "cache-robin",
      containers: [
        {
          name: "robin",
          image: IMAGE,
          args: ["--cluster-name=$(CLUSTER_NAME)", "--namespace=$(NAMESPACE)"],
          ports: [{ name: "metrics", containerPort: 8080, protocol: "TCP" }],
          env: [
            { name: "CLUSTER_NAME", value: "cache" },
            { name: "NAMESPACE", value: c.namespace },
          ],
        },
      ],
    });
    expect(await c.robin(RoleBinding)).toMatchObject({
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "cache-robin" },
      subjects: [{ kind: "ServiceAccount", ...c.robinKey }],
    });
    const all = "get,list,watch,create,update,patch,delete";
    expect((await c.robin(Role)).rules.map((rule) => `${rule.apiGroups} ${rule.resources} ${rule.verbs}`)).toEqual([
      `apps statefulsets ${all}`,
      ` services,configmaps ${all}`,
      " pods get,list,watch,delete",
      " persistentvolumeclaims list,delete",
      `policy poddisruptionbudgets ${all}`,
      " secrets get",
      "redkey.inditex.dev redkeys get",
      "redkey.inditex.dev redkeyconfigs get,list,watch",
      "redkey.inditex.dev redkeyconfigs/status update,patch",
    ]);
  });

  test("takes the named parts of the template, and server defaults in them are not drift", async () => {
    const zone = { key: "zone", operator: "Exists" };
    const pod = {
      nodeSelector: { disk: "ssd" },
      tolerations: [zone],
      affinity: {
        nodeAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [zone] }] },
        },
      },
      securityContext: { runAsUser: 1000 },
      imagePullSecrets: [{ name: "pull" }],
      priorityClassName: "high",
      topologySpreadConstraints: [{ maxSkew: 1, topologyKey: "zone", whenUnsatisfiable: "DoNotSchedule" }],
      volumes: [{ name: "tls", secret: { secretName: "tls" } }],
    };
    const container = {
      image: "registry.invalid/robin:2",
      envFrom: [{ configMapRef: { name: "extra" } }],
      volumeMounts: [{ name: "tls", mountPath: "/tls" }],
      securityContext: { readOnlyRootFilesystem: true },
    };
    const podName = { name: "POD", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } };
    const variables = [{ name: "A", value: "2" }, { name: "NAMESPACE", value: "x" }, podName];
    const first = {
      ...container,
      name: "any",
      command: ["sh"],
      env: variables,
      resources: { requests: { cpu: "0.1" } },
    };
    const template = {
      metadata: { labels: { tier: "agent", [CLUSTER]: "overruled" }, annotations: { scrape: "yes" } },
      spec: { ...pod, hostNetwork: true, containers: [first, { name: "second", image: "x" }] },
    };
    const c = await created({
      labels: { team: "shop" },
      annotations: { note: "ours" },
      ...withTemplate(template, { resources: { limits: { cpu: "1" } } }),
    });

    const { metadata, spec } = await c.pod();
    expect(metadata).toEqual({ labels: { ...BASE_LABELS, tier: "agent" }, annotations: { scrape: "yes" } });
    expect(spec).toMatchObject({ ...pod, containers: [{ ...container, name: "robin" }] });
    const [robin] = spec.containers;
    expect([spec.hostNetwork, robin.command]).toEqual([undefined, undefined]);
    expect(robin.resources).toEqual({ requests: { cpu: "100m" } });
    expect(robin.env).toMatchObject([{ value: "cache" }, { value: c.namespace }, { name: "A", value: "2" }, podName]);
    await c.expectQuiet();
  });

  test("falls back on the spec where the template is empty, and empty values are not drift", async () => {
    const containers = [{ name: "x", image: "", resources: {}, envFrom: [], env: [{ name: "A", value: "" }] }];
    const template = {
      metadata: { labels: {}, annotations: {} },
      spec: { nodeSelector: {}, tolerations: [], volumes: [], priorityClassName: "", securityContext: {}, containers },
    };
    const resources = { limits: { cpu: "1" } };
    const c = await created({ labels: { team: "shop" }, annotations: {}, ...withTemplate(template, { resources }) });
    expect(await c.pod()).toMatchObject({
      metadata: { labels: { team: "shop" } },
      spec: { containers: [{ image: IMAGE, resources }] },
    });
    await c.expectQuiet();
  });

  // Upstream's CRD refuses such a template, so this one stays out of the cluster.
  test("takes a repeated variable's last value, in its first place", () => {
    const env = [{ name: "A", value: "1" }, { name: "B" }, { name: "A", value: "2" }];
    const pod = robinPod({ metadata: { name: "cache" } }, withTemplate({ spec: { containers: [{ env }] } }));
    expect(pod.spec.containers[0].env.slice(2)).toEqual([{ name: "A", value: "2" }, { name: "B" }]);
  });

  test("loses what is removed from the Redkey", async () => {
    const tolerations = [
      { key: "a", operator: "Exists" },
      { key: "b", operator: "Exists" },
    ];
    const containers = [{ name: "x", env: [{ name: "A", value: "a" }] }];
    const resources = { limits: { cpu: "1", memory: "1Gi" } };
    const c = await created(
      withTemplate({ spec: { nodeSelector: { disk: "ssd" }, tolerations, containers } }, { resources }),
    );
    expect((await c.pod()).spec).toMatchObject({
      nodeSelector: { disk: "ssd" },
      tolerations,
      containers: [{ resources }],
    });

    await c.edit(withTemplate({ spec: { nodeSelector: null } }));
    expect((await c.pod()).spec.nodeSelector).toBeUndefined();
    await c.edit(
      withTemplate(
        { spec: { tolerations: [tolerations[0]], containers: null } },
        { resources: { limits: { cpu: null } } },
      ),
    );
    const { spec } = await c.pod();
    expect(spec.tolerations).toEqual([tolerations[0]]);
    expect(spec.containers[0].env).toHaveLength(2);
    expect(spec.containers[0].resources).toEqual({ limits: { memory: "1Gi" } });
  });

  test("follows a change in the order of its variables", async () => {
    const variables = (...names) =>
      withTemplate({ spec: { containers: [{ name: "x", env: names.map((name) => ({ name, value: "x" })) }] } });
    const c = await created(variables("A", "B"));
    await c.edit(variables("B", "A"));
    expect((await c.pod()).spec.containers[0].env.slice(2)).toMatchObject([{ name: "B" }, { name: "A" }]);
    await c.expectQuiet();
  });

  test("keeps its Deployment's revision, which is not drift", async () => {
    const c = await created();
    // Kubernetes writes the annotation through the status.
    const revised = { metadata: { annotations: { [REVISION]: "1" } }, status: { observedGeneration: 1 } };
    await c.after(client.patch(Deployment, c.robinKey, revised, { subresource: "status" }));
    expect(c.lastRun().writes).toEqual([]);
    await c.tamper(Deployment, { metadata: { annotations: { [REVISION]: "7" } } });
    expect(c.lastRun().writes).toEqual([]);
    await c.tamper(Deployment, { metadata: { annotations: { foreign: "x" } }, spec: { replicas: 2 } });
    expect((await c.robin(Deployment)).metadata.annotations).toEqual({ [REVISION]: "7" });
  });

  test("gets a new binding in place of one to another role", async () => {
    const c = await empty();
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "view" };
    await client.create(RoleBinding, { metadata: c.robinKey, roleRef });
    await c.create();
    expect((await c.robin(RoleBinding)).roleRef).toMatchObject({ kind: "Role", name: "cache-robin" });
  });

  test("is taken over from the Go operator with no restart, and later removals work", async () => {
    const spec = withTemplate({ spec: { nodeSelector: { disk: "ssd" } } });
    const c = await created(spec);
    const { metadata, spec: wanted } = await c.robin(Deployment);
    const { name, namespace, labels, ownerReferences } = metadata;
    const theirs = { metadata: { name, namespace, labels, ownerReferences }, spec: wanted };
    await client.delete(Deployment, c.robinKey);
    await c.after(client.create(Deployment, theirs, { fieldManager: "manager" }));
    expect((await c.robin(Deployment)).metadata.generation).toBe(1);
    await c.edit(withTemplate(null));
    expect((await c.pod()).spec.nodeSelector).toBeUndefined();
  });

  test("keeps up a Deployment that nothing owns, without owning it or touching its selector", async () => {
    const c = await empty();
    const matchLabels = { [CLUSTER]: "cache" };
    const template = { metadata: { labels: matchLabels }, spec: { containers: [{ name: "old", image: "old" }] } };
    await client.create(Deployment, { metadata: c.robinKey, spec: { selector: { matchLabels }, template } });
    await c.create();
    const { metadata, spec } = await c.robin(Deployment);
    expect(metadata.ownerReferences).toBeUndefined();
    expect(spec.selector).toEqual({ matchLabels });
    expect(spec.template.spec.containers).toMatchObject([{ name: "robin", image: IMAGE }]);
    await c.expectQuiet();
  });

  test("does not overwrite an object that something else controls", async () => {
    const c = await empty();
    const owner = await client.create(ConfigMap, { metadata: { namespace: c.namespace, name: "other" } });
    const theirs = await client.create(Role, { metadata: c.robinKey }, { owner });
    await c.create({}, { outcome: "error" });
    expect(c.lastRun().error).toContain("cache-robin");
    expect(await c.robin(Role)).toEqual(theirs);
  });
});

describe("Robin is restored after", () => {
  const container = "/spec/template/spec/containers/0";
  const set = (path, value, op = "add") => [{ op, path, value }];

  test.each([
    ["a rule is dropped", Role, [{ op: "remove", path: "/rules/0" }]],
    ["a rule is added", Role, set("/rules/-", { apiGroups: [""], resources: ["events"], verbs: ["get"] })],
    ["a subject is added", RoleBinding, set("/subjects/-", { kind: "ServiceAccount", name: "default" })],
    ["it is scaled", Deployment, { spec: { replicas: 0 } }],
    ["its image is edited", Deployment, set(`${container}/image`, "other")],
    ["its Deployment gains a label", Deployment, { metadata: { labels: { foreign: "x" } } }],
    ["its pod gains an annotation", Deployment, set("/spec/template/metadata/annotations/foreign", "x")],
    ["its container is renamed", Deployment, set(`${container}/name`, "other")],
    ["its port is renumbered", Deployment, set(`${container}/ports/0/containerPort`, 9090)],
    ["a variable is put ahead of its own", Deployment, set(`${container}/env/0`, { name: "X", value: "x" })],
    [
      "a variable is given another source",
      Deployment,
      set(
        `${container}/env/1`,
        { name: "NAMESPACE", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
        "replace",
      ),
    ],
    [
      "an edit that also adds to its pod",
      Deployment,
      [...set(`${container}/image`, "other"), ...set("/spec/template/spec/nodeSelector", { disk: "ssd" })],
    ],
  ])("%s", async (_what, kind, patch) => {
    const c = await created({ labels: { team: "shop" }, annotations: { note: "ours" } });
    const before = await c.robin(kind);
    await c.tamper(kind, patch);
    expect(essence(await c.robin(kind))).toEqual(essence(before));
    expect(c.counted("redkey_robin_deployment_changes_total", { action: "patch" })).toBe(kind === Deployment ? 1 : 0);
    await c.expectQuiet();
  });
});
