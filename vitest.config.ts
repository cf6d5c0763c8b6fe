import { configDefaults, defineConfig } from "vitest/config";

const LONG_TESTS = "test/**/*.long.test.ts";
const long = process.env.OUTRIGGER_LONG_TESTS === "1";

export default defineConfig({
  // Examples import "outrigger", which examples/tsconfig.json points at the sources.
  resolve: { tsconfigPaths: true },
  test: {
    include: long ? [LONG_TESTS] : ["test/**/*.test.ts", "examples/**/*.test.ts"],
    exclude: [...configDefaults.exclude, ...(long ? [] : [LONG_TESTS])],
    globalSetup: "test/global-setup.ts",
    setupFiles: "test/support/shared-servers/setup.ts",
    // Most files start a control plane and workerd, and then often wait. The long ones keep two cores busy alone.
    maxWorkers: long ? 2 : 3,
    // Generous, because they only end a hang.
    testTimeout: 120_000,
    hookTimeout: 240_000,
    expect: { poll: { timeout: 45_000, interval: 50 } },
  },
});
