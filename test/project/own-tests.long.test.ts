import { expect, onTestFinished, test } from "vitest";
import { installedProject } from "./installed.ts";

test("a new project passes its own tests, on the built package", { timeout: 300_000 }, async () => {
  const project = await installedProject();
  onTestFinished(project.remove);
  const { code, output } = await project.tool("vitest", "run");
  expect(output).toMatch(/Tests +2 passed/);
  expect(code).toBe(0);
});
