/** The Durable Object classes that every operator exports, by their bindings. */
export const CLASSES = { RECONCILER: "Reconciler", CLUSTER_HUB: "ClusterHub", FLEET: "Fleet", PLACEMENT: "Placement" };

/** What to add for the first class that a Worker lacks, if it lacks any. */
export function missingClass(has: (binding: string) => boolean): string | undefined {
  const [binding, name] = Object.entries(CLASSES).find(([binding]) => !has(binding)) ?? [];
  if (!name) return undefined;
  const toml = `a Durable Object binding with name = "${binding}" and class_name = "${name}", and [exports.${name}] with type = "durable-object" and storage = "sqlite"`;
  return `the class ${name} is missing; export it from \`operator.durableObjects\`, and give wrangler.toml ${toml}`;
}
