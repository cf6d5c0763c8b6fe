import type { Member } from "../../src/placements/model/members.ts";
import { type HubBinding, hubOf } from "../hub/binding.ts";

const AT_ONCE = 20;
/** Well within the subrequests that one invocation may make. */
const ASKED_AT_MOST = 500;

/** The first of these clusters whose relay is connected. Those that were last seen to be are asked first. */
export async function firstConnected(env: HubBinding, members: readonly Member[]): Promise<Member | undefined> {
  const likely = members.toSorted((a, b) => Number(a.away) - Number(b.away)).slice(0, ASKED_AT_MOST);
  for (let from = 0; from < likely.length; from += AT_ONCE) {
    const some = likely.slice(from, from + AT_ONCE);
    const answers = await Promise.all(some.map((member) => hubOf(env, member).isConnected()));
    if (answers.includes(true)) return some[answers.indexOf(true)];
  }
  return undefined;
}
