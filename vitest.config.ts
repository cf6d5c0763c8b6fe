import { availableParallelism } from "node:os";
import { configDefaults, defineConfig } from "vitest/config";

const UNIT = "test/**/*.unit.test.ts";
const LONG = "test/**/*.long.test.ts";
const globalSetup = "test/global-setup.ts";

export default defineConfig({
  // Examples import "outrigger", which examples/tsconfig.json points at the sources.
  resolve: { tsconfigPaths: true },
  test: {
    // Most files start etcd, an API server and workerd. With more files than cores, those stall each other.
    maxWorkers: Math.min(availableParallelism(), 8),
    // Generous, because they only end a hang.
    testTimeout: 120_000,
    hookTimeout: 240_000,
    projects: [
      // Loading the same modules for each file would take longer than the tests.
      { test: { name: "unit", include: [UNIT], isolate: false } },
      {
        test: {
          name: "servers",
          include: ["test/**/*.test.ts", "examples/**/*.test.ts"],
          exclude: [...configDefaults.exclude, UNIT, LONG],
          globalSetup,
          // What is installed on the machine must not decide what `npm test` does.
          env: { OUTRIGGER_OPENSTACK: process.env.OUTRIGGER_OPENSTACK || "stand-in" },
        },
      },
      { test: { name: "long", include: [LONG], globalSetup } },
    ],
  },
});
