import { createOperator } from "../../src/index.ts";

// Local workerd runs the Worker and all its objects in one isolate, where they share this.
const counts = { told: [] };

const operator = createOperator({ controllers: [] });
export const { Reconciler, ClusterHub, Fleet } = operator.durableObjects;

export class Placement extends operator.durableObjects.Placement {
  survey(...args) {
    counts.told.push(this.ctx.id.name);
    return super.survey(...args);
  }
}

export default {
  fetch: (request, env, ctx) =>
    request.url.endsWith("/counts") ? Response.json(counts) : operator.fetch(request, env, ctx),
};
