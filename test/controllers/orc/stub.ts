import * as z from "zod";
import { defineLifecycles } from "../../../src/controllers/orc/index.ts";
import { defineKind, TerminalError } from "../../../src/index.ts";
import { Bucket } from "./bucket.ts";

export const Stub = defineKind({
  group: "example.com",
  version: "v1",
  kind: "Stub",
  spec: z.object({ behaviour: z.enum(["nothing", "error", "terminal", "no-resource", "unready"]) }),
  status: Bucket.fields.status,
});

/** An actuator with no API behind it. Its three updaters log that they ran. */
export const stubs = defineLifecycles("stubs", [
  {
    name: "stub",
    kind: Stub,
    system: "Stub",
    connect({ object, context, waiting }) {
      const { behaviour } = object.spec;
      if (behaviour === "unready") throw waiting("cannot connect yet");
      const failure = { error: new Error("second failed"), terminal: new TerminalError("second gave up") }[behaviour];
      return {
        get: async (id) => ({ id }),
        listForAdoption: async () => [],
        create: async () => (behaviour === "no-resource" ? undefined : { id: "only" }),
        delete: async () => {},
        updaters: [waiting("first waits", "15s"), failure, waiting("third waits", "1s")].map(
          (thrown, position) => async () => {
            context.log.info(`updater ${position + 1} of ${object.metadata.name} ran`);
            if (thrown) throw thrown;
            return false;
          },
        ),
      };
    },
    connectForDelete: () => ({ get: async () => undefined, listForAdoption: async () => [], delete: async () => {} }),
    id: ({ id }) => id,
    status: () => undefined,
  },
]);
