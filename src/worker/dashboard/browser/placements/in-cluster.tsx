import type { PlacementStatus } from "../../../../placements/model/status.ts";
import { parseAssignmentName } from "../../../../placements/protocol/names.ts";
import { read } from "../api.ts";
import { Live } from "../live.tsx";
import { Banner } from "../parts.tsx";
import { placementLink, placementPath } from "./api.ts";
import { STATE_TONES } from "./rollout.tsx";

/** For the page of a placement's key, whose runs succeed whatever health they find. */
export function PlacementInCluster({ assignment, cluster }: { assignment: string; cluster: string }) {
  const { placement } = parseAssignmentName(assignment);
  return (
    <Live id={`status of ${placement}`} load={() => read<PlacementStatus>(placementPath(placement))}>
      {({ clusters }) => {
        const here = clusters.find(({ id }) => id === cluster);
        return (
          <Banner tone={here ? STATE_TONES[here.state] : ""}>
            <a href={placementLink(placement, cluster)}>{`Placement ${placement}`}</a>
            {here
              ? ` in this cluster: ${here.state}${here.message ? `. ${here.message}` : ""}`
              : " does not select this cluster"}
          </Banner>
        );
      }}
    </Live>
  );
}
