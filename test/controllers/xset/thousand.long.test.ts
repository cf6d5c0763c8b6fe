// Local workerd enforces none of the platform's limits, so these tests count for it.
import { expect, test, vi } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { useEnvironment } from "./environment.ts";
import { container, idOf, imageOf, NEW_IMAGE, uidOf } from "./support.ts";

const REPLICAS = 1000;
const PATIENCE = 10 * 60_000;
/** The platform allows an invocation 1,000 subrequests. A pass over this set should need far fewer. */
const CALLS_PER_RUN = 200;

// With this, workerd dies if an isolate's heap outgrows what the platform allows.
vi.stubEnv("MINIFLARE_WORKERD_V8_FLAGS", "--max-old-space-size=128");
const cluster = useEnvironment();

test("a set of 1,000 scales out, updates and is deleted within the limits", { timeout: 3 * PATIENCE }, async ({
  annotate,
}) => {
  const web = await cluster.prepare();
  const history = await web.history();

  async function phase(name, act) {
    const [earlier, started] = [web.runs().length, Date.now()];
    const result = await act();
    const seconds = Math.round((Date.now() - started) / 1000);
    await cluster.env.settle({ namespace: web.namespace });
    const runs = web.runs().slice(earlier);
    const total = (count) => runs.reduce((sum, run) => sum + count(run), 0);
    const mostCalls = Math.max(...runs.map(({ calls }) => calls));
    const busiest = runs.reduce((a, b) => (b.writeCount > a.writeCount ? b : a));
    await annotate(
      `${name}: ${seconds} s, ${runs.length} passes, ${total((run) => run.writeCount)} writes, at most ${mostCalls} calls ` +
        `in a pass; the busiest made ${busiest.writeCount} writes in ${busiest.calls} calls`,
    );
    expect(runs.filter(({ error }) => error)).toEqual([]);
    expect(mostCalls).toBeLessThan(CALLS_PER_RUN);
    expect(busiest.writeCount / busiest.calls).toBeGreaterThan(5);
    return result;
  }

  const created = await phase("scale out", async () => {
    await web.create({ replicas: REPLICAS });
    return web.converged({}, PATIENCE);
  });
  expect(created.map(idOf)).toEqual([...Array(REPLICAS).keys()]);

  const updated = await phase("update in place", async () => {
    await web.change(container({ image: NEW_IMAGE }));
    return web.converged({}, PATIENCE);
  });
  expect(updated.map((pod) => [uidOf(pod), imageOf(pod)])).toEqual(created.map((pod) => [uidOf(pod), NEW_IMAGE]));

  // The Pods no longer fit a snapshot or one page, so a pass at rest is all list calls.
  const { calls, writes } = await web.rest();
  expect(writes).toEqual([]);
  expect(calls).toBeGreaterThan(1);

  await phase("delete", async () => {
    await web.delete();
    await eventually(web.get, { timeout: PATIENCE }).toBeUndefined();
  });
  expect(await web.entries()).toBeUndefined();
  expect(web.runs().filter(({ outcome }) => outcome === "lost")).toEqual([]);
  expect(await history.stop()).toMatchObject({ created: REPLICAS, deleted: REPLICAS, most: REPLICAS, sharedIds: [] });
});
