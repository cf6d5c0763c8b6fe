import { expect, test } from "vitest";
import { createFetch } from "../../src/runtime/run/outside.ts";

test("fetch takes a Request, as an SDK may pass, and honours its signal", async () => {
  const calls = [];
  const call = async (head, body) => {
    calls.push({ ...head, body: atob(body) });
    return { head: { status: 204 }, body: "" };
  };
  const { signal } = new AbortController();
  const fetch = createFetch({ transport: { call }, origins: ["https://api.test"], signal, beforeSideEffect() {} });
  const init = { method: "PUT", headers: { "x-key": "k" }, body: "hello" };

  expect((await fetch(new Request("https://api.test/a", init))).status).toBe(204);
  await expect(fetch(new Request("https://api.test/b", { signal: AbortSignal.abort() }))).rejects.toThrow(/abort/);
  const headers = expect.arrayContaining([["x-key", "k"]]);
  expect(calls).toMatchObject([{ url: "https://api.test/a", method: "PUT", safe: false, headers, body: "hello" }]);
});
