export type { RunRecord, WriteRecord } from "../protocol/reports.ts";
export { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
export { type Environment, type EnvironmentOptions, startEnvironment } from "./environment.ts";
export { exploreFaults } from "./explorer/explore.ts";
export type { Exploration, FaultKind, Scenario, Step, Trial } from "./explorer/scenario.ts";
export type { Faults, PendingWrite, WriteFault } from "./faults.ts";
export { waitFor } from "./wait.ts";
