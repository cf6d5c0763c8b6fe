import { defineConfig } from "vitest/config";

// The tests wait on a real API server. This limit only ends a hang.
export default defineConfig({ test: { testTimeout: 90_000, hookTimeout: 90_000 } });
