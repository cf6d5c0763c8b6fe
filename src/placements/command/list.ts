import { type AdminClient, v1 } from "../../cli/admin/client.ts";
import type { PlacementSummary } from "../model/status.ts";
import type { PlacementPage } from "../routes/views.ts";

export async function listPlacements(client: AdminClient): Promise<PlacementSummary[]> {
  const placements: PlacementSummary[] = [];
  for (let after: string | undefined = ""; after !== undefined; ) {
    const page: PlacementPage = await client.call(v1.placements.$get, { query: { after } });
    placements.push(...page.placements);
    after = page.next;
  }
  return placements;
}
