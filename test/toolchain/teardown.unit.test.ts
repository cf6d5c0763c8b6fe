import { expect, test } from "vitest";
import { withTeardown } from "../../src/testing/teardown.ts";

test("a start that fails stops its parts once, newest first, even if one of them cannot stop", async () => {
  const stopped = [];
  let stopAgain;
  const start = withTeardown(async ({ defer, stop }) => {
    stopAgain = stop;
    defer(() => stopped.push("first"));
    defer(() => Promise.reject(new Error("stuck")));
    defer(() => stopped.push("last"));
    throw new Error("no port");
  });
  await expect(start).rejects.toThrow("no port");
  expect(stopped).toEqual(["last", "first"]);
  await stopAgain();
  expect(stopped).toHaveLength(2);
});
