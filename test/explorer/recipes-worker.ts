import { clusterSync } from "../../examples/cluster-sync/controller.ts";
import { dnsRecords } from "../../examples/dns-records/controller.ts";
import { apps } from "../../examples/fleet-app/controller.ts";
import { GROUP, secretMirror } from "../../examples/secret-mirror/controller.ts";
import { createOperator, defineController, watch } from "../../src/index.ts";
import { Secret } from "../../src/kinds.ts";
import { Widget } from "../fixtures/kinds.ts";

// A trial needs keys of its own, so two recipes get another `for`.
const mirror = defineController({
  ...secretMirror.options,
  for: watch(Secret, { labels: { matchExpressions: [{ key: GROUP, operator: "Exists" }] } }),
});

/** A Widget stands for a cluster, and its namespace for the cluster's id and for `default`. */
const sync = defineController({
  ...clusterSync.options,
  for: Widget,
  reconcile(widget, context) {
    const { namespace } = widget.metadata;
    const client = { applySet: (name, objects) => context.client.applySet(name, objects, { namespace }) };
    return clusterSync.options.reconcile(widget, { ...context, client, cluster: { id: namespace } });
  },
});

const operator = createOperator({ controllers: [mirror, dnsRecords, sync, apps] });
export const { Reconciler, ClusterHub, Fleet, Placement } = operator.durableObjects;
export default operator;
