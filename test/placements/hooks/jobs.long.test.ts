// Ordinary Jobs, beside Kubernetes' own Job controller.
import { describe, expect, test } from "vitest";
import { Job } from "../../../src/kinds.ts";
import { eventually } from "../../support/eventually.ts";
import { job, object, startRunningFleet } from "./support.ts";

const { fleet, one, release, ok } = await startRunningFleet();
const brief = { ttlSecondsAfterFinished: 0 };

describe.concurrent("a Job", () => {
  test("that has finished is made again only for another template", async () => {
    const { placed, get, ran } = await release();
    await placed([job("seed", "first", {}, brief)]);
    await eventually(() => get(Job, "seed")).toBeUndefined();
    await placed([job("seed", "first", { note: "changed" }, brief), object("ConfigMap", "more")]);
    expect([ran(), await get(Job, "seed")]).toEqual([["seed"], undefined]);
    await placed([job("seed", "second", {}, brief)]);
    expect(ran()).toEqual(["seed", "seed"]);
  });

  test("whose template has changed is replaced, once its Pods have ended", async () => {
    const { name, place, message, end, get, ran } = await release();
    await place([job("index", "steered")]);
    await eventually(async () => (await get(Job, "index")).status.ready).toBe(1);
    await place([job("index", "second")]);
    await eventually(message).toMatch(/replaced once its Pods have ended/);
    end(0);
    await fleet.reaches(name, "complete");
    expect((await get(Job, "index")).spec.template.spec.containers[0].image).toBe("second");
    expect(ran()).toEqual(["index", "index"]);
  });

  test.for([{}, brief])("that has failed stays so until retry, with %j", async (spec) => {
    const { name, place, halted, end, ran } = await release();
    end(1);
    await place([job("seed", "steered", {}, spec)]);
    expect(await halted()).toMatch(/BackoffLimitExceeded/);
    await one.settle();
    expect(ran()).toEqual(["seed"]);
    end(0);
    await ok("placement", "retry", name, "--wait");
    expect(ran()).toEqual(["seed", "seed"]);
  });
});
