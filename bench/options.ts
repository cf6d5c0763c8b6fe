import { Command, InvalidArgumentError } from "commander";

export const FIGURES = [
  "throughput",
  "plain",
  "trips",
  "latency",
  "sync",
  "kubevirt",
  "start",
  "memory",
  "scale",
  "crowd",
  "uploads",
  "labels",
  "backlog",
  "fleet",
  "placements",
  "reports",
  "sets",
  "add-on",
  "cost",
  "idle",
] as const;
export type Figure = (typeof FIGURES)[number];
/** What can run beside Outrigger. `delayed` is Outrigger itself, behind the proxy. */
const PEERS = ["controller-runtime", "controller-runtime-default", "kopf", "bare", "delayed"] as const;

const FULL = { rounds: 5, objects: 1000, large: 10_000, plans: 400, relays: 100, clusters: 1000, samples: 50 };
const QUICK: typeof FULL = { rounds: 1, objects: 200, large: 1000, plans: 100, relays: 10, clusters: 50, samples: 20 };

export type Options = typeof FULL & {
  only: readonly Figure[];
  peers: readonly (typeof PEERS)[number][];
  out: string;
  cold: boolean;
  profile: boolean;
  writeDocs: boolean;
};

export function parseOptions(argv: string[]): Options {
  const command = new Command("npm run bench --")
    .description("Measures Outrigger beside its peers, on a control plane of its own. See bench/README.md.")
    .option("--quick", "smaller sizes and one round: under three minutes")
    .option("--only <figures>", `some of ${FIGURES.join(",")}`, someOf(FIGURES), FIGURES)
    .option("--peers <names>", `some of ${PEERS.join(",")}, or none`, someOf(PEERS), PEERS);
  const sizes: Record<keyof typeof FULL, string> = {
    rounds: "turns for each contender",
    objects: "objects in throughput, sync and cost; plain has a fifth as many",
    large: "objects in scale, clusters in reports; crowd has twice as many Pods, and labels half as many keys",
    plans: "plans in kubevirt and start",
    relays: "relays in fleet and placements",
    clusters: "stand-in clusters in placements",
    samples: "changes in a round of latency",
  };
  for (const name of Object.keys(sizes) as (keyof typeof FULL)[])
    command.option(`--${name} <count>`, `${sizes[name]} (default: ${FULL[name]}; quick: ${QUICK[name]})`, count);
  const { quick, ...given } = command
    .option("--cold", "let workerd evict Durable Objects, and wait for that before each of our rounds", false)
    .option("--profile", "run the relay from source, and save a CPU profile of each round", false)
    .option("--out <folder>", "for results.json and profiles", "bench/out")
    .option("--write-docs", "put the results in docs/performance.md and bench/README.md", false)
    .parse(argv, { from: "user" })
    .opts();
  return { ...(quick ? QUICK : FULL), ...given } as Options;
}

function someOf<Name extends string>(names: readonly Name[]): (text: string) => readonly Name[] {
  return (text) =>
    (text === "none" ? [] : text.split(",")).map((given) => {
      const name = names.find((one) => one === given);
      if (!name) throw new InvalidArgumentError(`"${given}" is not one of ${names.join(", ")}.`);
      return name;
    });
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected a positive whole number.");
  return Number(text);
}
