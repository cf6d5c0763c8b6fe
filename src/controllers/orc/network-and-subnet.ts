import type { Controller, Kind } from "../../index.ts";
import { orcFor } from "./orc-for.ts";
import { networks } from "./resources/network/lifecycle.ts";
import { subnets } from "./resources/subnet/lifecycle.ts";

/** The Network and Subnet controllers, with their deletion guards. This list never gains a kind; see `allOrc`. */
export const orc: readonly Controller[] = orcFor([networks, subnets]);

/** The kinds whose CRDs `orc` needs. */
export const kinds: readonly Kind[] = [networks.kind, subnets.kind];
