import { delimiter, dirname } from "node:path";
import { connect } from "../../src/apiserver/api-server.ts";
import { print } from "../../src/cli/output.ts";
import { Secret } from "../../src/kinds.ts";
import { findBinaries } from "../../src/testing/binaries.ts";
import { startControlPlane } from "../../src/testing/control-plane.ts";
import { directClient } from "../../src/testing/direct-client.ts";
import { startKubelet } from "../../src/testing/kubelet.ts";
import { applyManifests, installCrds } from "../../src/testing/manifests.ts";
import { waitFor } from "../../src/testing/wait.ts";
import { addExternalNetwork } from "../openstack/external-network.ts";
import { startOpenStack } from "../openstack/index.ts";
import { KINDS, SAMPLES } from "./samples.ts";

/** A throwaway cluster with all that the five samples need. */
export interface Demo {
  kubeconfig: string;
  /** Where our kubectl is, if that is not on PATH. */
  kubectlDirectory: string | undefined;
  origins: { origin: string }[];
  /** Applies the samples, and prints what became of each. */
  showSamples(): Promise<void>;
  stop(): Promise<void>;
}

export async function startDemo(): Promise<Demo> {
  const progress = (line: string): void => print([line]);
  const kubectlDirectory = dirname((await findBinaries({ progress })).kubectl);
  progress("Starting a control plane and OpenStack…");
  const [controlPlane, openStack] = await Promise.all([
    startControlPlane({ controllerManager: "later", progress }),
    startOpenStack(),
  ]);
  await addExternalNetwork(openStack);
  const api = await connect(controlPlane);
  await installCrds(api, KINDS);
  await controlPlane.startControllerManager();
  const client = directClient(api, KINDS);
  const kubelet = startKubelet(client, { intervalMs: 500 });

  return {
    kubeconfig: controlPlane.kubeconfig,
    kubectlDirectory: process.env.PATH?.split(delimiter).includes(kubectlDirectory) ? undefined : kubectlDirectory,
    origins: openStack.origins.map((origin) => ({ origin })),

    async showSamples() {
      progress("Applying the samples…");
      // Pods need this account, and an envtest control plane has nothing that would make it.
      const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: "xset-demo" } };
      await applyManifests(api, [
        namespace,
        { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "xset-demo", name: "default" } },
        "samples",
      ]);
      await client.create(Secret, {
        metadata: { namespace: "orc-sample", name: "openstack-clouds" },
        stringData: { "clouds.yaml": openStack.cloudsYaml },
      });
      const results = await Promise.all(
        Object.entries(SAMPLES).map(
          async ([name, converged]) =>
            `  ${name.padEnd(9)} ${await waitFor(`the ${name} sample to converge`, () => converged(client), 180_000)}`,
        ),
      );
      const cloud = openStack.real ? "real Keystone and Neutron" : "a stand-in for OpenStack";
      print([
        "",
        `The samples have converged, with ${cloud} and stand-ins for the kubelet and other agents:`,
        ...results,
      ]);
    },

    async stop() {
      await kubelet.stop();
      await api.close();
      await Promise.all([controlPlane.stop(), openStack.stop()]);
    },
  };
}
