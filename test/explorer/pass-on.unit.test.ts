import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { passOn } from "../../scripts/chaos/pass-on.ts";

test("the chaos run's proxies drop a reply whose caller has gone", async () => {
  const reply = new PassThrough();
  passOn(reply, new PassThrough().destroy());
  await expect.poll(() => reply.destroyed).toBe(true);
});
