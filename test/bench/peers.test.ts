import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test, vi } from "vitest";

test("a peer whose toolchain is missing is skipped, and the reason names the program", async (context) => {
  const empty = await mkdtemp(join(tmpdir(), "outrigger-peers-"));
  context.onTestFinished(async () => {
    vi.unstubAllEnvs();
    await rm(empty, { recursive: true });
  });
  vi.stubEnv("PATH", empty);
  // A peer that was built earlier needs no toolchain, and the module finds its cache when it loads.
  vi.stubEnv("XDG_CACHE_HOME", empty);
  const { buildControllerRuntime, buildKopf } = await import("../../bench/peers/build.ts");

  expect(await buildControllerRuntime(() => {})).toEqual({ skipped: "go is not on PATH" });
  expect(await buildKopf(() => {})).toEqual({ skipped: expect.stringMatching(/^python3 .* is not on PATH$/) });
});
