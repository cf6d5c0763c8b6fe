// The fleet's Worker, with two defects of the platform for the cluster `flawed`.
import operator from "./worker.ts";

export const { ClusterHub, Fleet, Placement } = operator.durableObjects;

export class Reconciler extends operator.durableObjects.Reconciler {
  alarm() {
    const { now } = Date;
    // The probe reads the clock before the alarm's first `await`.
    if (this.ctx.id.name.startsWith("flawed/")) Date.now = () => now() + 3000;
    try {
      return super.alarm();
    } finally {
      Date.now = now;
    }
  }
}

/** Lets six calls through at a time. */
function sixAtATime(namespace) {
  const lanes = Array(6).fill(Promise.resolve());
  let calls = 0;
  const getByName = (name, options) => ({
    probeHold(until) {
      const lane = calls++ % lanes.length;
      lanes[lane] = lanes[lane].then(() => namespace.getByName(name, options).probeHold(until));
      return lanes[lane];
    },
  });
  return { getByName };
}

export default {
  fetch(request, env, context) {
    const limited = request.url.includes("/flawed/events?probe=runs");
    return operator.fetch(request, limited ? { ...env, RECONCILER: sixAtATime(env.RECONCILER) } : env, context);
  },
};
