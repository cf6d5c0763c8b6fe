export { gardenerMigration } from "./controller.ts";
export { kinds, Seed, Shoot } from "./kinds.ts";
