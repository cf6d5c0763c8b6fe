// `to-replace` on a target, the origin, asks for a replacement to be serving before the origin goes.
import { messageOf } from "../../../index.ts";
import { createTarget } from "./build.ts";
import { freeIds, handOutIds } from "./hand-out.ts";
import { type Entry, idsOf } from "./ids.ts";
import { hasLabel, labelOf, nanoseconds } from "./labels.ts";
import { Member } from "./member.ts";
import { warnOnFailure } from "./pass.ts";
import type { SyncedPass } from "./synced-pass.ts";
import { despiteFailures, inWaves } from "./waves.ts";

/** Each live origin with the live target that names it, whether or not the origin's own label agrees yet. */
type Pairs = Map<Member, Member>;

export function replace(pass: SyncedPass): Promise<void> {
  const byName = new Map(pass.live.map((member) => [member.name, member]));
  const pairs: Pairs = new Map();
  for (const replacement of pass.live) {
    const origin = byName.get(replacement.originName ?? "");
    if (!origin || origin === replacement) continue;
    if (!pairs.has(origin) || origin.replacementId === replacement.id) pairs.set(origin, replacement);
  }
  const replacements = new Set(pairs.values());
  const origins = pass.live.filter((member) => member.toReplace && !member.inScaleIn && !replacements.has(member));

  return warnOnFailure(pass, "ReplaceTarget", async () => {
    await markLosers(pass, pairs);
    await dissolveBrokenPairs(pass, pairs, byName);
    await despiteFailures(
      () => repairPairs(pass, pairs, origins),
      () =>
        createReplacements(
          pass,
          origins.filter((origin) => !pairs.has(origin)),
        ),
      () => pass.pool.save(),
    );
  });
}

/** One half of a pair is marked only while the other is not, or the slot would lose both. */
function markLosers(pass: SyncedPass, pairs: Pairs): Promise<void> {
  const losers = [...pairs].flatMap(([origin, replacement]) => {
    if (origin.marked || replacement.marked) return [];
    if (origin.toReplace) return replacement.available ? [origin] : [];
    return replacement.available ? [] : [replacement];
  });
  return inWaves(pass, losers, (loser) => loser.mark());
}

async function dissolveBrokenPairs(pass: SyncedPass, pairs: Pairs, byName: Map<string, Member>): Promise<void> {
  const { labels, live, pool } = pass;
  const promoted = live.filter(({ originName }) => originName !== undefined && !byName.has(originName));
  const unpaired = live.filter((member) => !pairs.has(member));

  const held = idsOf(live);
  const unlink = ({ id }: Member, key: "originId" | "replacementId", back: "originId" | "replacementId") => {
    const entry = pool.get(id);
    const partner = pool.get(entry?.[key]);
    if (entry) entry[key] = undefined;
    if (partner && partner[back] === id && !held.has(partner.id)) pool.release([partner]);
  };
  for (const member of promoted) unlink(member, "originId", "replacementId");
  for (const member of unpaired) if (!member.toReplace) unlink(member, "replacementId", "originId");
  // The labels go last, as they are what makes the next pass try again.
  await pool.save();

  await inWaves(pass, promoted, (member) => member.label({ [labels.originName]: null }));
  const bereft = unpaired.filter(({ target }) => hasLabel(target, labels.replacementId));
  await inWaves(pass, bereft, (member) => member.label({ [labels.replacementId]: null }));
}

/** Finishes what a pass began that was cut off after it created the replacement. */
function repairPairs(pass: SyncedPass, pairs: Pairs, origins: Member[]): Promise<void> {
  const unlabelled: [Member, number][] = [];
  for (const origin of origins) {
    const id = pairs.get(origin)?.id;
    if (id === undefined) continue;
    link(pass.pool.get(origin.id), pass.pool.get(id));
    if (origin.replacementId !== id) unlabelled.push([origin, id]);
  }
  return inWaves(pass, unlabelled, ([origin, id]) => labelOrigin(pass, origin, id));
}

async function createReplacements(pass: SyncedPass, origins: Member[]): Promise<void> {
  const { events, pool } = pass;
  const { known = [], unknown = [] } = Object.groupBy(origins, ({ id }) => (pool.get(id) ? "known" : "unknown"));
  const plans = await warnOnFailure(pass, "AvailableContext", () => chooseIds(pass, known));
  for (const [origin, entry] of plans) {
    link(pool.get(origin.id), entry);
    entry.revision = revisionFor(pass, origin).metadata.name;
    entry.decorations = origin.decorations?.wanted;
    entry.justCreate = false;
  }
  await pool.save();
  await inWaves(pass, plans, ([origin, entry]) => createReplacement(pass, origin, entry));

  if (unknown.length === 0) return;
  const message = `cannot replace ${unknown.map(({ name }) => name).join(", ")}: no instance ID in the context`;
  events.warning("OriginTargetContext", message);
  throw new Error(message);
}

/** An origin gets the ID of its earlier replacement if their entries still point at each other. */
async function chooseIds(pass: SyncedPass, origins: Member[]): Promise<[Member, Entry][]> {
  const { pool } = pass;
  const free = new Set(freeIds(pass));
  const reused = new Map<Member, Entry>();
  for (const origin of origins) {
    const earlier = pool.get(pool.get(origin.id)?.replacementId);
    if (!earlier || earlier.originId !== origin.id || !free.delete(earlier)) continue;
    pool.handedOut.add(earlier.id);
    reused.set(origin, earlier);
  }
  return [
    ...reused,
    ...(await handOutIds(
      pass,
      origins.filter((origin) => !reused.has(origin)),
    )),
  ];
}

function revisionFor({ labels, revisions }: SyncedPass, origin: Member) {
  const wanted = labelOf(origin.target, labels.replacedByUpdate);
  if (wanted !== undefined) return revisions.named(wanted) ?? revisions.updated;
  return revisions.named(origin.revision) ?? revisions.current;
}

async function createReplacement(pass: SyncedPass, origin: Member, { id, decorations }: Entry): Promise<void> {
  const { events, labels } = pass;
  try {
    const blueprint = { id, decorations, revision: revisionFor(pass, origin) };
    const marks = { [labels.originName]: origin.name, [labels.creating]: nanoseconds() };
    const replacement = new Member(pass, await createTarget(pass, blueprint, marks));
    pass.live.push(replacement);
    events.normal("CreatePairTarget", `Created the replacement ${replacement.name}`, origin.target);
  } catch (error) {
    events.normal("ReplaceTarget", `Could not create a replacement: ${messageOf(error)}`, origin.target);
    throw error;
  }
  await labelOrigin(pass, origin, id);
}

function labelOrigin({ labels }: SyncedPass, origin: Member, id: number): Promise<boolean> {
  return origin.label({ [labels.replacementId]: String(id) });
}

function link(origin: Entry | undefined, replacement: Entry | undefined): void {
  if (!origin || !replacement) return;
  origin.replacementId = replacement.id;
  replacement.originId = origin.id;
}
