import { Hono } from "hono";
import { type Bindings, fleetOf, hubOf, reconcilerOf } from "../../../durable-objects/bindings.ts";
import { placementOf } from "../../../durable-objects/placement/binding.ts";
import { abridged } from "../../kube/errors.ts";
import type { Registry } from "../../runtime/declare/registry.ts";
import { allow } from "../../worker/access/allow.ts";
import { tryAsking, viewOf } from "../../worker/admin/hubs.ts";
import { body, declared } from "../../worker/admin/input.ts";
import type { AppEnv } from "../../worker/http.ts";
import type { KeyListing } from "../protocol/keys.ts";
import { BACKUP_LIMITS, BackupStep, type Head, type Page, type Subject } from "../protocol/parts.ts";
import { answerStep, fingerprintOf, Greeting, keyFor } from "./session.ts";

/** How many objects are read at a time. Each may give a whole page, and a placement's rows are the largest. */
const AT_ONCE = { fleet: 1, placement: 4, hub: 10, key: 25 };
const RELAY_ANSWER_MS = 15_000;
const RECONNECTION_MS = 10_000;

export function backupRoutes(registry: Registry) {
  return new Hono<AppEnv>()
    .post("/v1/backup", allow("admin", { audit: "backup" }), body(Greeting), async (c) => {
      const greeting = await keyFor(c.env, "backup", c.req.valid("json").publicKey);
      const { audit, ...contents } = await fleetOf(c.env).beginBackup();
      const head: Head = { id: crypto.randomUUID(), at: Date.now(), secret: await fingerprintOf(c.env), audit };
      return c.json({ ...greeting, ...contents, head });
    })

    .post("/v1/backup/:session", allow("admin"), declared<"json", string>(), async (c) =>
      c.json(
        await answerStep(c, "backup", BackupStep, (step) =>
          step.do === "read"
            ? readPages(c.env, step.wanted)
            : Promise.all(step.wanted.map(({ id, after }) => keysIn(c.env, registry, id, after))),
        ),
      ),
    );
}

type Wanted = Subject & { after?: string | undefined };

async function readPages(env: Bindings, wanted: readonly Wanted[]): Promise<Page[]> {
  const pages: Page[] = [];
  let size = 0;
  for (let next = wanted[0]; next && size < BACKUP_LIMITS.pageSize; next = wanted[pages.length]) {
    const group = wanted.slice(pages.length, pages.length + AT_ONCE[next.of]);
    for (const page of await Promise.all(group.map((one) => readPage(env, one)))) {
      pages.push(page);
      size += page.rows.length;
    }
  }
  return pages;
}

function readPage(env: Bindings, { of, name, near, after }: Wanted): Promise<Page> {
  if (of === "fleet") return fleetOf(env).backUp(after);
  if (of === "placement") return placementOf(env, name).backUp(after);
  if (of === "hub") return hubOf(env, { id: name }).backUp(after);
  return reconcilerOf(env, { id: "", locationHint: near }, name).backUp();
}

async function keysIn(env: Bindings, registry: Registry, id: string, after?: string): Promise<KeyListing> {
  const cluster = await viewOf(env, registry, { id, finalizers: [] });
  const hasNeverRun = !cluster || (cluster.connection === "new" && cluster.awaySince === undefined);
  if (hasNeverRun) return { keys: [], gaps: [], listing: false };
  const { report, failure } = await tryAsking(env, cluster, { about: "keys", after }, RELAY_ANSWER_MS);
  // A standby that is connected is about to take over, and a relay that has only just gone is probably reconnecting.
  const mayReturn = cluster.relays.length > 0 || Date.now() - (cluster.awaySince ?? 0) < RECONNECTION_MS;
  return report ?? { keys: [], gaps: [abridged(failure, 300)], listing: mayReturn };
}
