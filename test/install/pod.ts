import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { ConfigMap } from "../../src/kinds.ts";
import { Widget } from "../fixtures/kinds.ts";
import { eventually } from "../support/eventually.ts";
import { followDockerfile } from "./dockerfile.ts";
import { spawnRelay } from "./relay-process.ts";

export const run = promisify(execFile);
export const OPERATOR = "test/install/operator.ts";
export const ACCOUNT = "outrigger-relay";

export async function dockerfile() {
  const text = await readFile("deploy/Dockerfile", "utf8");
  return {
    copies: [...text.matchAll(/^COPY (?!--from)(.+)$/gm)].map(([, paths]) => paths.split(" ")),
    result: /^COPY --from=build (\S+) (\S+)$/m.exec(text).slice(1),
    entrypoint: JSON.parse(/^ENTRYPOINT (.+)$/m.exec(text)[1]),
  };
}

/** A namespace that admits only restricted Pods, with the cluster's credential in it. */
export async function prepareNamespace(env, secrets = {}) {
  const namespace = await env.namespace();
  await env.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted");
  const all = { "outrigger-relay": { credential: `${env.relayOptions.credential()}\n` }, ...secrets };
  await env.apply([
    ...Object.entries(all).map(([name, stringData]) => ({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace, name },
      stringData,
    })),
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { namespace, name: "company-ca" },
      data: { "ca.crt": env.controlPlane.ca },
    },
  ]);
  return namespace;
}

/**
 * Does the work of a kubelet for the installed Deployment, short of a container: has its Pod admitted, lays out the
 * volumes under a folder, and runs its command line with the paths moved there and the probes on loopback.
 */
export async function runPod(env, namespace) {
  const get = async (kind, name) => JSON.parse(await env.kubectl("get", kind, name, "-n", namespace, "-o=json"));
  const { template } = (await get("deployment", ACCOUNT)).spec;
  const admit = (name, spec) => env.apply([{ apiVersion: "v1", kind: "Pod", metadata: { namespace, name }, spec }]);
  await expect(admit("lax", { ...template.spec, securityContext: {} })).rejects.toThrow(
    /violates PodSecurity "restricted/,
  );
  await admit("relay", template.spec);

  const root = await mkdtemp(join(env.controlPlane.directory, "pod-"));
  const put = async (path, content) => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), content);
  };
  const [container] = template.spec.containers;
  for (const { name, mountPath } of container.volumeMounts) {
    const { secret, configMap } = template.spec.volumes.find((volume) => volume.name === name);
    const { data, binaryData = {} } = await (secret
      ? get("secret", secret.secretName)
      : get("configmap", configMap.name));
    for (const { key, path } of (secret ?? configMap).items ?? Object.keys(data).map((key) => ({ key, path: key })))
      await put(join(mountPath, path), secret ? atob(data[key]) : data[key]);
    for (const [key, bytes] of Object.entries(binaryData))
      await put(join(mountPath, key), Buffer.from(bytes, "base64"));
    await mkdir(join(root, mountPath, "..data"));
  }

  /** The token is good for as long as the Pod of that name exists. */
  async function mountToken(pod) {
    const bound = ["--bound-object-kind=Pod", `--bound-object-name=${pod}`];
    const token = await env.kubectl("create", "token", template.spec.serviceAccountName, "-n", namespace, ...bound);
    await put("account/token", token);
    return env.controlPlane.kubeconfigFor(token.trim());
  }
  const first = await mountToken("relay");
  await put("account/ca.crt", env.controlPlane.ca);

  const image = container.command ? undefined : await followDockerfile(join(root, "stages"));
  for (const [path, content] of Object.entries(image?.files ?? {})) await put(path, content);
  const [program, ...command] = [...(container.command ?? image.config.Entrypoint), ...container.args];
  expect(program).toBe("node");
  const moved = command.map((arg) => arg.replace(/(^|=)(\/(?:app|etc)\/)/, `$1${root}$2`));
  const relay = spawnRelay([...moved, "--listen=127.0.0.1:0"], {
    ...Object.fromEntries((container.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_SERVICE_HOST: "127.0.0.1",
    KUBERNETES_SERVICE_PORT: new URL(env.controlPlane.url).port,
    OUTRIGGER_SERVICE_ACCOUNT_DIR: join(root, "account"),
  });

  return {
    ...{ relay, container, put },
    /** Takes ten seconds, for which the API server remembers a token. No flag shortens that. */
    async rotateToken() {
      await admit("next", template.spec);
      await mountToken("next");
      await env.kubectl("delete", "pod", "relay", "-n", namespace, "--force");
      const useFirst = () => env.kubectl(`--kubeconfig=${first}`, "get", "--raw=/api");
      await eventually(() => useFirst().catch(String)).toContain("logged in");
    },
  };
}

/** Changes a Widget and waits for its ConfigMap. */
export async function reconciles(env, namespace, text) {
  const metadata = { namespace, name: "hello" };
  await env.client.apply(Widget, { metadata, spec: { text } });
  await eventually(async () => (await env.client.get(ConfigMap, metadata))?.data.text).toBe(text);
}
