import { randomBytes } from "node:crypto";
import { connect } from "../apiserver/api-server.ts";
import type { Kind } from "../kube/kind.ts";
import type { KubeObject, ObjectKey } from "../kube/object.ts";
import type { Client } from "../runtime/client/types.ts";
import type { Controller } from "../runtime/declare/controller.ts";
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
import { directClient } from "./direct-client.ts";
import { applyManifests, installCrds, isKind, type Manifests, namespaceManifests } from "./manifests.ts";
import { type Memory, type Reconciled, type ReconcileOptions, reconcileOnce } from "./reconcile-once.ts";
import { type Teardown, withTeardown } from "./teardown.ts";
import { startStandIns, WORKLOAD_CONTROLLERS, type WorkloadOptions } from "./workloads/workloads.ts";

export interface ClusterOptions {
  /** Kinds to generate CRDs from, and files or folders of CRDs. */
  crds?: readonly (Kind | string | object)[];
  controlPlane?: ControlPlaneOptions;
  /**
   * Runs Kubernetes' own controllers of Deployments, Jobs and other workloads, beside a stand-in kubelet with these
   * options. It needs kube-controller-manager. Default: false.
   */
  workloads?: boolean | WorkloadOptions;
}

/** A real control plane with no operator. Nothing is reconciled until the test says so. */
export interface Cluster {
  /** The controllers' own client, as an administrator and with no cache. */
  readonly client: Client;
  readonly controlPlane: ControlPlane;
  /** Creates a fresh namespace, and gives its name. */
  namespace(): Promise<string>;
  /** Server-side applies YAML files or objects, status included. */
  apply(manifests: Manifests): Promise<void>;
  installCrds(crds: readonly (Kind | string | object)[]): Promise<void>;
  kubectl(...args: string[]): Promise<string>;
  stop(): Promise<void>;
  /**
   * Runs a controller once, in this process, on the object as it is now. A failed run is reported, not thrown. The
   * object's stored state and count of attempts carry over to the next call.
   */
  reconcileOnce(
    controller: Controller,
    target: ObjectKey | KubeObject,
    options?: ReconcileOptions,
  ): Promise<Reconciled>;
}

const WORKLOADS_NEED_MANAGER =
  "The workloads option needs kube-controller-manager. Do not set controllerManager to false, and put the program on " +
  "PATH or beside kube-apiserver; conda-forge has it in kubernetes-server.";

/**
 * Starts a control plane for calling one reconcile at a time, with no Worker and no relay.
 *
 * @example
 * const cluster = await startCluster({ crds: [Greeting] });
 * const { outcome, writes } = await cluster.reconcileOnce(greetings, { namespace: "default", name: "world" });
 */
export function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  return withTeardown(async ({ defer, stop }) => {
    const { workloads } = options;
    const controlPlane = { ...options.controlPlane, ...(workloads && { controllers: WORKLOAD_CONTROLLERS }) };
    const cluster = await startBareCluster({ ...options, controlPlane });
    defer(cluster.stop);
    if (workloads) {
      if (!cluster.controlPlane.hasControllerManager) throw new Error(WORKLOADS_NEED_MANAGER);
      await startStandIns(cluster, workloads === true ? {} : workloads, defer);
    }
    await cluster.installCrds(options.crds ?? []);
    await cluster.controlPlane.startControllerManager();
    return { ...cluster, stop };
  });
}

/** Leaves it to the caller to install the CRDs, and then to start the controller manager. */
export function startBareCluster(options: Omit<ClusterOptions, "workloads">): Promise<Cluster> {
  return withTeardown((teardown) => assemble(options, teardown));
}

async function assemble({ crds = [], ...options }: ClusterOptions, { defer, stop }: Teardown): Promise<Cluster> {
  const controlPlane = await startControlPlane({ controllerManager: "later", ...options.controlPlane });
  defer(controlPlane.stop);
  const api = await connect(controlPlane);
  defer(api.close);
  const memories = new Map<string, Memory>();
  const apply = (manifests: Manifests): Promise<void> => applyManifests(api, manifests);
  return {
    controlPlane,
    apply,
    stop,
    client: directClient(api, crds.filter(isKind)),
    kubectl: controlPlane.kubectl,
    installCrds: (more) => installCrds(api, more),
    reconcileOnce: (controller, target, given = {}) =>
      reconcileOnce(api, memories, controller, "metadata" in target ? target.metadata : target, given),

    async namespace() {
      const name = `test-${randomBytes(4).toString("hex")}`;
      await apply(namespaceManifests(name));
      return name;
    },
  };
}
