import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { BUNDLE_FILE, dashboardModule } from "../../scripts/bundle-dashboard.ts";

test("the committed bundle is that of the dashboard's sources", async () => {
  const isCurrent = readFileSync(BUNDLE_FILE, "utf8") === (await dashboardModule());
  expect(isCurrent, "run `npm run dashboard`, and commit the result").toBe(true);
});
