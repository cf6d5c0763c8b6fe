import type { Child } from "hono/jsx/dom";
import { formatKey } from "../../../kube/object.ts";
import { AuditView } from "./pages/audit.tsx";
import { OneClusterPage } from "./pages/cluster.tsx";
import { FleetPage } from "./pages/fleet.tsx";
import { KeyPage } from "./pages/key.tsx";
import { ObjectsPage } from "./pages/objects.tsx";
import type { Place } from "./place.ts";
import { PlacementsPage } from "./placements/list.tsx";
import { PlacementView } from "./placements/page.tsx";

/** The links at the top of every page. */
export const SECTIONS: { title: string; place: Place }[] = [
  { title: "Fleet", place: {} },
  { title: "Objects", place: { page: "objects" } },
  { title: "Placements", place: { page: "placements" } },
  { title: "Audit", place: { page: "audit" } },
];

interface Page {
  /** The way to the page, ending with the page itself. They also make the tab's title. */
  crumbs: { text: string; place: Place }[];
  content: Child;
}

export function pageAt({ page, cluster, controller, namespace, name, placement }: Place): Page {
  if (page === "objects") return { crumbs: [{ text: "Objects", place: { page } }], content: <ObjectsPage /> };
  if (page === "audit") return { crumbs: [{ text: "Audit", place: { page } }], content: <AuditView /> };
  if (page === "placements") {
    const list = { text: "Placements", place: { page } };
    if (!placement) return { crumbs: [list], content: <PlacementsPage /> };
    return {
      crumbs: [list, { text: placement, place: { page, placement } }],
      content: <PlacementView name={placement} />,
    };
  }
  const crumbs: Page["crumbs"] = [{ text: "Fleet", place: {} }];
  if (!cluster) return { crumbs, content: <FleetPage /> };
  crumbs.push({ text: cluster, place: { cluster } });
  if (!controller || !name) return { crumbs, content: <OneClusterPage id={cluster} /> };
  const target = { controller, namespace, name };
  crumbs.push({ text: formatKey(target), place: { cluster, ...target } });
  return { crumbs, content: <KeyPage cluster={cluster} target={target} /> };
}
