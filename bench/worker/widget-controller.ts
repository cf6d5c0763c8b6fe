import { defineController, type Kind } from "../../src/index.ts";
import { ConfigMap } from "../../src/kinds.ts";
import { Widget } from "../widget.ts";

/** `alsoOwns` are kinds that it watches and never creates. */
export const widgetController = (...alsoOwns: Kind[]) =>
  defineController({
    name: "widgets",
    for: Widget,
    owns: [ConfigMap, ...alsoOwns],
    async reconcile(widget, { client }) {
      const { name, generation } = widget.metadata;
      await client.inOrder(
        (client) =>
          client.apply(ConfigMap, { metadata: { name }, data: { text: widget.spec.text } }, { owner: widget }),
        (client) => client.applyStatus(widget, { observedGeneration: generation }),
      );
    },
  });
