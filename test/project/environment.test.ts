import { expect, test } from "vitest";
import { Gadget } from "../fixtures/kinds.ts";
import { useStage } from "../support/stage.ts";

const stage = useStage();

/** A Gadget at rest, with an edit that starts no run and that the relay's cache has yet to see. */
async function editedUnseen() {
  await stage.create(Gadget, "a", {}, { labels: { watched: "yes" }, annotations: { edit: "old" } });
  await stage.settle();
  stage.env.faults.delayWatches(Number.POSITIVE_INFINITY);
  await stage.patch(Gadget, "a", { metadata: { annotations: { edit: "new" } } });
}

async function seenByReconcile() {
  await stage.env.reconcile("gadget", stage.key("a"));
  return stage.started.at(-1).object.metadata.annotations.edit;
}

test("reconcile runs on a cache that has seen the test's changes", async () => {
  await editedUnseen();
  // The held event is still on its way when the delay ends.
  stage.env.faults.delayWatches(0);
  expect(await seenByReconcile()).toBe("new");
});

test("reconcile runs on the stale cache while watches are delayed", async () => {
  await editedUnseen();
  expect(await seenByReconcile()).toBe("old");
});
