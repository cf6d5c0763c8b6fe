import { defineConfig } from "vitest/config";

/** The tests that start no server. `npm test` runs these too. */
export default defineConfig({
  resolve: { tsconfigPaths: true },
  test: {
    include: ["test/**/*.unit.test.ts"],
    // Loading the same modules for each file would take longer than the tests. `npm test` does isolate them.
    isolate: false,
    maxWorkers: 2,
    // Generous, because it only ends a hang.
    testTimeout: 120_000,
  },
});
