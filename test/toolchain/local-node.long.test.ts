import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";

const shell = (script) => execFileSync("bash", ["-c", script], { encoding: "utf8" });

/** A node would make its cgroups at a hierarchy's root, or under ours. Elsewhere, other programs' come and go. */
const CGROUPS = `for root in $(awk '$3 ~ /^cgroup/ { print $2 }' /proc/mounts); do
  for parent in / $(cut -d: -f3 /proc/self/cgroup); do find "$root$parent" -maxdepth 1 -type d 2>/dev/null; done
done | sort -u`;

/** The settings that only root can write are those that a kubelet or kube-proxy would change. */
const machine = () => ({
  network: shell("ip -o link | cut -d: -f2; ip route; iptables-save | grep '^-' || true"),
  cgroups: shell(CGROUPS),
  mounts: shell("cut -d' ' -f5 /proc/self/mountinfo"),
  settings: shell("find /proc/sys -type f -perm 644 ! -name ns_last_pid | sort | xargs grep -s '' || true"),
});

const POD = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "idle" },
  spec: { containers: [{ name: "idle", image: "local.invalid/pause:1", resources: { limits: { memory: "64Mi" } } }] },
};

test("a node that runs a Pod behind a Service changes nothing on the machine, and leaves nothing behind", async () => {
  const before = machine();
  expect(before.cgroups).toContain("/sys/fs/cgroup");
  const steps = [
    `echo '${JSON.stringify(POD)}' | kubectl apply -f - >&2`,
    "kubectl create service clusterip idle --tcp=80 >&2",
    "kubectl wait --for=condition=Ready pod/idle --timeout=60s >&2",
    'echo "$OUTRIGGER_NODE"',
    "read",
  ];
  const node = spawn("bash", ["scripts/local-node.sh", "run", "bash", "-ec", steps.join("\n")]);
  const [printed] = await once(node.stdout, "data");
  const directory = String(printed).trim();
  const during = machine();
  node.stdin.end("\n");
  expect(await once(node, "exit")).toEqual([0, null]);

  expect(during).toEqual(before);
  expect(machine()).toEqual(before);
  expect(existsSync(directory)).toBe(false);
  expect(shell(`grep -ls '${directory.slice(0, -1)}[${directory.at(-1)}]' /proc/*/cmdline || true`)).toBe("");
});
