// `outrigger/admin`: what the Worker's routes answer, for tools that call them.

export type { PlacementPreview } from "./placements/model/preview.ts";
export type * from "./placements/model/status.ts";
export type * from "./placements/routes/views.ts";
export type * from "./protocol/admin/views.ts";
