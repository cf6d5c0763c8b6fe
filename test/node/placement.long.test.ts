// Redis, placed as a user would: its data is on a volume, a hook migrates it, and bad revisions are undone.
import { mkdtemp, readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run } from "../project/installed.ts";
import { eventually } from "../support/eventually.ts";
import { apply, directory, kubectl, makeImage, newNamespace } from "./node.ts";
import { BUSYBOX, documentOf, joinForPlacements, missingImage, running } from "./placement-support.ts";

const IMAGE = "local.invalid/redis:1";
const MISSING = await missingImage();
const PASSWORD = "correct-horse";
const [SERVER, CLI] = ["redis-server", "redis-cli"].map((name) => join(process.env.OUTRIGGER_REDIS, name));
await makeImage(IMAGE, { programs: [SERVER, CLI, BUSYBOX] });
const KINDS = ["secrets", "services", "persistentvolumeclaims", "statefulsets.apps", "deployments.apps", "jobs.batch"];
const { ok, outrigger } = await joinForPlacements(KINDS);

/** The program in a namespace of its own, on a volume of its own. The node has no DNS, so the Service's IP is fixed. */
async function redis(kind, clusterIP) {
  const name = await newNamespace();
  const data = await mkdtemp(join(directory, "volume-"));
  const storage = { storageClassName: name, accessModes: ["ReadWriteOnce"] };
  const volume = { ...storage, capacity: { storage: "1Gi" }, hostPath: { path: data } };
  await apply([{ apiVersion: "v1", kind: "PersistentVolume", metadata: { name }, spec: volume }]);
  const core = (kind, rest) => ({ apiVersion: "v1", kind, metadata: { name: "redis" }, ...rest });
  const envFrom = [{ secretRef: { name: "redis" } }];

  function objects({ image = IMAGE, schema }) {
    const server = {
      name: "redis",
      image,
      command: ["redis-server", "--dir", "/data", "--requirepass", "$(REDISCLI_AUTH)"],
      envFrom,
      readinessProbe: { exec: { command: ["redis-cli", "-e", "ping"] }, periodSeconds: 1 },
      // Redis saves its data as it ends, so this shows whether it is given the time.
      lifecycle: { preStop: { exec: { command: ["busybox", "sleep", "2"] } } },
      volumeMounts: [{ name: "data", mountPath: "/data" }],
    };
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "redis" } }];
    const pod = { containers: [server], volumes, terminationGracePeriodSeconds: 30 };
    const recreating = { strategy: { type: "Recreate" }, progressDeadlineSeconds: 12 };
    const command = ["redis-cli", "-e", "-h", clusterIP, "rpush", "migrations", schema];
    const migration = running("Job", "migrate", { containers: [{ name: "main", image: IMAGE, command, envFrom }] });
    migration.metadata.annotations = { "helm.sh/hook": "pre-upgrade" };
    return [
      core("Secret", { stringData: { REDISCLI_AUTH: PASSWORD } }),
      core("Service", { spec: { clusterIP, selector: { app: "redis" }, ports: [{ port: 6379 }] } }),
      core("PersistentVolumeClaim", { spec: { ...storage, resources: { requests: { storage: "1Gi" } } } }),
      running(kind, "redis", pod, kind === "Deployment" ? recreating : {}),
      migration,
    ];
  }
  async function place(revision, spec) {
    const file = join(directory, `${name}.json`);
    await writeFile(file, JSON.stringify(documentOf(name, { namespace: name, objects: objects(revision), ...spec })));
    return outrigger("placement", "apply", "-f", file, "--wait");
  }
  const ask = async (...command) =>
    (await run(directory, CLI, ["-t", "2", "-h", clusterIP, ...command], { REDISCLI_AUTH: PASSWORD })).output.trim();
  const migrations = () => eventually(async () => (await ask("lrange", "migrations", "0", "-1")).split("\n"));
  const left = () => kubectl("get", "pods,pvc,secrets,services", "-n", name, "-l=!job-name", "-o=name");

  expect(await place({ schema: "1" })).toMatchObject({ code: 0 });
  await eventually(() => ask("set", "greeting", "hello")).toBe("OK");
  expect(await place({ schema: "2" })).toMatchObject({ code: 0 });
  await migrations().toEqual(["2"]);
  return { name, data, place, ask, migrations, left };
}

const CANNOT_PULL =
  /Pod redis-\S+: its container redis cannot pull the image \S+missing:1 \(ErrImagePull\): .*not found/;

test.concurrent("a Deployment: a bad image halts and says why, an undo serves the data, and a deletion keeps it", async () => {
  const { name, data, place, ask, migrations, left } = await redis("Deployment", "10.96.0.100");
  const halted = await place({ schema: "3", image: MISSING });
  expect(halted).toEqual({ code: 2, output: expect.stringMatching(CANNOT_PULL) });
  expect(halted.output).toContain("ProgressDeadlineExceeded");

  await ok("placement", "undo", name, "--wait");
  await migrations().toEqual(["2", "3"]);
  expect(await ask("get", "greeting")).toBe("hello");

  await ok("placement", "delete", name, "--wait");
  await eventually(left).toBe("persistentvolumeclaim/redis\n");
  expect(await readdir(data)).toEqual(["dump.rdb"]);
  expect(await place({ schema: "4" }, { prune: "all" })).toMatchObject({ code: 0 });
  await migrations().toEqual(["2", "3"]);

  // Its protection holds the claim until the Pod has ended.
  await ok("placement", "delete", name, "--wait");
  expect(await left()).toBe("");
});

test.concurrent("a StatefulSet: after an undo, the message has the command that frees its stuck Pod", async () => {
  const { name, place, ask, migrations } = await redis("StatefulSet", "10.96.0.101");
  const halted = await place({ schema: "3", image: MISSING }, { rollout: { deadline: "20s" } });
  expect(halted).toEqual({ code: 2, output: expect.stringMatching(CANNOT_PULL) });
  expect(halted.output).not.toContain("kubectl delete");

  await ok("placement", "undo", name);
  const status = async () => (await outrigger("placement", "status", name)).output;
  const stuck = await eventually(status).toContain("To go on: kubectl delete pod");
  await kubectl(...stuck.match(/kubectl (.*)/)[1].split(" "));
  await eventually(status).toContain("complete, 1 of 1 healthy");
  await migrations().toEqual(["2", "3"]);
  expect(await ask("get", "greeting")).toBe("hello");
});
