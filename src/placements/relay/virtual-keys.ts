import { CLUSTER_OBJECT, ThisCluster } from "../../kube/virtual.ts";
import type { Manifest } from "../../protocol/manifest.ts";
import type { VirtualObjects } from "../../relay/cache/virtual-objects.ts";
import type { AssignmentNews, AssignmentSpec } from "../protocol/assignments.ts";
import { ASSIGNMENTS } from "../protocol/names.ts";
import { type Consent, recordNamespaceOf, recordSearchOf, refusalOf } from "./consent.ts";

/** Keeps the virtual objects in line with the manifest and with the hub's assignments. */
export class VirtualKeys {
  readonly #objects: VirtualObjects;
  readonly #consent: Consent;
  readonly #adopt: (manifest: Manifest) => void;
  #manifest: Manifest | undefined;
  /** The built-in controller starts with the first assignment, so a cluster that has no placement never sees it. */
  #assigned = false;

  /** `adopt` is given each manifest, with the built-in controller among its controllers once that is needed. */
  constructor(objects: VirtualObjects, consent: Consent, adopt: (manifest: Manifest) => void) {
    this.#objects = objects;
    this.#consent = consent;
    this.#adopt = adopt;
  }

  onManifest(manifest: Manifest): void {
    this.#manifest = manifest;
    // The revision moves with the cluster's labels and settings, which is when its controllers should run again.
    this.#objects.set(ThisCluster, CLUSTER_OBJECT, manifest.revision);
    const { controllers, placements } = manifest;
    this.#adopt(placements && this.#assigned ? { ...manifest, controllers: [...controllers, placements] } : manifest);
  }

  onAssignments({ complete, set, unset = [] }: AssignmentNews): void {
    const listed = new Set(set.map(({ name }) => name));
    const dropped = complete ? this.#objects.names(ASSIGNMENTS).filter((name) => !listed.has(name)) : unset;
    for (const name of dropped) this.#objects.delete(ASSIGNMENTS, name);
    for (const { name, ...assignment } of set) {
      const spec: AssignmentSpec = {
        ...assignment,
        recordNamespace: recordNamespaceOf(this.#consent),
        recordSearch: recordSearchOf(this.#consent),
        refusal: refusalOf(this.#consent, name),
      };
      this.#objects.set(ASSIGNMENTS, name, assignment.stamp, spec);
    }
    if (this.#assigned || set.length === 0) return;
    this.#assigned = true;
    if (this.#manifest) this.onManifest(this.#manifest);
  }
}
