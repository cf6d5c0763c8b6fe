import { PassThrough } from "node:stream";
import { test } from "vitest";
import { passOn } from "../../scripts/chaos/pass-on.ts";
import { eventually } from "../support/eventually.ts";

test("the chaos run's proxies drop a reply whose caller has gone", async () => {
  const reply = new PassThrough();
  passOn(reply, new PassThrough().destroy());
  await eventually(() => reply.destroyed).toBe(true);
});
