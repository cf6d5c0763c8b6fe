import { waitFor } from "../../src/testing/wait.ts";
import { start } from "../contenders.ts";
import { deploy } from "../deployment.ts";
import { alternate, quiet, startCounting } from "../measure.ts";
import { atMostRow, type Outcome } from "../results.ts";
import type { Stage } from "../stage.ts";
import { summarize } from "../stats.ts";
import { Widget } from "../widget.ts";
import { configMapPath, type Key, list, merge, post, typeOf, widgetPath, widgets } from "../workloads.ts";

/** The messages that runs send to the relay and wait for, where a controller applies its children in a loop. */
export async function trips(stage: Stage): Promise<Outcome> {
  const { api } = stage;
  // The relay is started for a Widget that has no children.
  const population = await stage.populate(widgets, [await stage.namespace()], 1);
  const { namespace } = population.keys[0] as Key;
  const contender = await start(stage, "ours", await deploy(stage, "children"), population);

  async function settled(name: string, children: number, text: string): Promise<void> {
    await waitFor(`the children of ${name}`, async () => {
      const all = await list(api, configMapPath(namespace));
      return (
        all.filter((one) => one.metadata.name.startsWith(`${name}-`) && one.data?.text === text).length === children
      );
    });
    await quiet(contender);
  }
  async function create(name: string, children: number): Promise<void> {
    const metadata = { name, labels: { children: String(children) } };
    await post(api, widgetPath(namespace), { ...typeOf(Widget), metadata, spec: { text: "first" } });
    await settled(name, children, "first");
  }
  await create("ten", 10);
  await create("hundred", 100);

  const cases = [
    {
      name: "change 10 children one by one",
      atMost: 10,
      async play(round: number) {
        await merge(api, widgetPath(namespace, "ten"), { spec: { text: `text-${round}` } });
        await settled("ten", 10, `text-${round}`);
      },
    },
    { name: "create one child", atMost: 1, play: (round: number) => create(`one${round}`, 1) },
    {
      name: "repair the first of 100 children",
      atMost: 1,
      async play() {
        await merge(api, configMapPath(namespace, "hundred-0"), { data: { text: "drifted" } });
        await settled("hundred", 100, "first");
      },
    },
  ];
  const rounds = await alternate(stage.options.rounds, cases, async ({ name, play }, round) => {
    const counted = await startCounting(stage, contender);
    await play(round);
    const count = (await counted(1)).usage?.roundTrips ?? Number.NaN;
    stage.progress(`  to ${name}: ${count}`);
    return count;
  });
  return {
    rows: [...rounds].map(([{ name, atMost }, counts]) =>
      atMostRow(`Round trips to ${name}`, summarize(counts), "", atMost),
    ),
    rounds: [...rounds.values()],
  };
}
