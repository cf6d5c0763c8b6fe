// Runs before each test file. It makes `startControlPlane`, and all that builds on it, borrow etcd and an API server
// from lender.ts. A file gets servers of its own by passing `apiServerArgs`, and every file does if
// OUTRIGGER_SHARE_SERVERS is 0.
import { inject, vi } from "vitest";
import { borrow } from "./borrow.ts";

vi.mock("../../../src/testing/servers.ts", async (importOriginal) => {
  const original = await importOriginal();
  const startServers = (sandbox, options) =>
    options.apiServerArgs.length > 0 || process.env.OUTRIGGER_SHARE_SERVERS === "0"
      ? original.startServers(sandbox, options)
      : borrow(inject("lender"), sandbox);
  return { ...original, startServers };
});
