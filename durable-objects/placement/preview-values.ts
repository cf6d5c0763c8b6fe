import { valueKeysFor } from "../../src/placements/model/inputs.ts";
import type { Member } from "../../src/placements/model/members.ts";
import type { Content } from "../../src/placements/model/render.ts";
import type { ValuedCluster } from "../../src/placements/model/variables.ts";
import { type HubBinding, hubOf } from "../hub/binding.ts";
import { pickValues } from "./values.ts";

/** The platform allows an invocation 1,000 subrequests. */
const CLUSTERS_PREVIEWED = 400;

/** For a preview: the first members that use values get those which `content`, or the revision that they have, needs. */
export function withValues(
  env: HubBinding,
  members: readonly Member[],
  content: Content,
  contentOf: (revision: number) => Content,
): Promise<(Member & ValuedCluster)[]> {
  let asked = 0;
  return Promise.all(
    members.map(async (member) => {
      if (!member.selected || asked >= CLUSTERS_PREVIEWED) return member;
      const contents = member.taken === undefined ? [content] : [content, contentOf(member.taken)];
      const keys = contents.flatMap((one) => valueKeysFor(one, member));
      if (keys.length === 0) return member;
      asked++;
      const described = await hubOf(env, member).describe();
      return { ...member, values: pickValues(described?.record.values, keys) };
    }),
  );
}
