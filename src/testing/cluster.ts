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

export interface ClusterOptions {
  /** Kinds to generate CRDs from, and files or folders of CRDs. */
  crds?: readonly (Kind | string | object)[];
  controlPlane?: ControlPlaneOptions;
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

/**
 * Starts a control plane for calling one reconcile at a time, with no Worker and no relay.
 *
 * @example
 * const cluster = await startCluster({ crds: [Greeting] });
 * const { outcome, writes } = await cluster.reconcileOnce(greetings, { namespace: "default", name: "world" });
 */
export function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  return withTeardown(async ({ defer }) => {
    const cluster = await startBareCluster(options);
    defer(cluster.stop);
    await cluster.installCrds(options.crds ?? []);
    await cluster.controlPlane.startControllerManager();
    return cluster;
  });
}

/** Leaves it to the caller to install the CRDs, and then to start the controller manager. */
export function startBareCluster(options: ClusterOptions): Promise<Cluster> {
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
