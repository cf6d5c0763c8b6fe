import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { createCredentials } from "../../src/apiserver/credentials.ts";

test("a Pod's token is read again once the API server has rejected it", async () => {
  const directory = await mkdtemp(join(tmpdir(), "outrigger-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("KUBERNETES_SERVICE_HOST", "127.0.0.1");
  vi.stubEnv("OUTRIGGER_SERVICE_ACCOUNT_DIR", directory);
  await writeFile(join(directory, "ca.crt"), rootCertificates[0]);
  await writeFile(join(directory, "token"), "first\n");
  const access = createCredentials({});
  const first = await access();
  await writeFile(join(directory, "token"), "second\n");
  expect((await access()).headers).toEqual({ Authorization: "Bearer first" });
  expect((await access(first)).headers).toEqual({ Authorization: "Bearer second" });
});
