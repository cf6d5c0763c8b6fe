import { own } from "../kube/object.ts";
import { disjoint, requirementsOf } from "../kube/selector.ts";
import type { ClusterRecord, SettingsByController } from "../protocol/cluster.ts";
import type { Manifest } from "../protocol/manifest.ts";
import type { Controller } from "./controller.ts";
import { codeVersion, controllersFor, describeController } from "./manifest.ts";
import { givenSettings, type Resolved, readSettingsVar, resolveSettings } from "./settings.ts";

/** The bindings that say which deploy this is. */
interface Deployment {
  CF_VERSION_METADATA?: { id: string };
  OUTRIGGER_SETTINGS?: unknown;
}

type Cluster = Pick<ClusterRecord, "labels" | "settings">;

/** The controllers of one deploy, as the Worker and its Durable Objects look them up. */
export interface Registry {
  readonly controllers: readonly Controller[];
  code(env: Deployment): string;
  /** The Worker's own settings. Throws if they are malformed or name no controller. */
  settings(env: Deployment): SettingsByController;
  find(env: Deployment, cluster: Cluster, name: string): { controller: Controller; settings: Resolved } | undefined;
  manifest(env: Deployment, cluster: Cluster & Pick<ClusterRecord, "revision" | "paused">): Manifest;
}

export function createRegistry(controllers: readonly Controller[]): Registry {
  const byName = Map.groupBy(controllers, ({ name }) => name);
  for (const [name, sharing] of byName) {
    const selectors = sharing.map(({ options }) => requirementsOf(options.clusters));
    if (selectors.some((a, i) => selectors.slice(0, i).some((b) => !disjoint(a, b)))) {
      throw new TypeError(
        `two controllers are named "${name}": give them \`clusters\` selectors that cannot both match`,
      );
    }
  }

  // Secrets and variables can change under a running isolate, which then gets a new `env`.
  const known = new WeakMap<
    Deployment,
    { code: string; settings: SettingsByController; resolved: Map<Controller, Resolved> }
  >();
  function of(env: Deployment): NonNullable<ReturnType<typeof known.get>> {
    let entry = known.get(env);
    if (!entry) {
      const settings = readSettingsVar(env.OUTRIGGER_SETTINGS);
      const stray = Object.keys(settings).find((name) => !byName.has(name));
      if (stray)
        throw new TypeError(
          `OUTRIGGER_SETTINGS names "${stray}", but the controllers are ${[...byName.keys()].join(", ")}`,
        );
      const code = codeVersion(controllers, JSON.stringify([env.CF_VERSION_METADATA?.id, settings]));
      entry = { code, settings, resolved: new Map() };
      known.set(env, entry);
    }
    return entry;
  }

  return {
    controllers,
    code: (env) => of(env).code,
    settings: (env) => of(env).settings,

    find(env, cluster, name) {
      const [controller] = controllersFor(byName.get(name) ?? [], cluster.labels);
      if (!controller) return undefined;
      const { settings, resolved } = of(env);
      const resolve = (): Resolved => resolveSettings(controller, givenSettings(name, settings, cluster.settings));
      if (own(cluster.settings, name)) return { controller, settings: resolve() };
      const shared = resolved.get(controller) ?? resolve();
      resolved.set(controller, shared);
      return { controller, settings: shared };
    },

    manifest(env, { labels, settings: overrides, revision, paused }) {
      const { code, settings } = of(env);
      const specs = controllersFor(controllers, labels).flatMap(
        (controller) => describeController(controller, givenSettings(controller.name, settings, overrides), code) ?? [],
      );
      return { code, revision, controllers: specs, paused };
    },
  };
}
