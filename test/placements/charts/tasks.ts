import { parse } from "yaml";

/** The names of the Jobs in a rendered chart. */
export function jobsIn(rendered) {
  const jobs = rendered.split(/^---$/m).filter((text) => /^kind: Job$/m.test(text));
  return jobs.map((text) => parse(text, { uniqueKeys: false }).metadata.name);
}

/**
 * Options for `workloads` that note each Pod that runs to completion. It runs for a round, so that a hook that was not
 * awaited shows beside the next. Ordinary Jobs are listed apart, since Helm promises no order for them.
 */
export function taskLog(ordinaryJobs) {
  let ran = { hooks: [], jobs: [] };
  const seen = new Set();
  const runningHooks = new Map();
  return {
    exitCode({ metadata: { uid, name, labels }, spec }) {
      if (seen.has(uid)) {
        runningHooks.delete(uid);
        return 0;
      }
      seen.add(uid);
      const owner = labels?.["job-name"] ?? name;
      const task = `${owner} ${spec.containers[0].image}`;
      if (ordinaryJobs.includes(owner)) {
        ran.jobs = [...ran.jobs, task].sort();
      } else {
        ran.hooks.push([task, ...runningHooks.values()].join(" beside "));
        runningHooks.set(uid, task);
      }
    },
    /** What has run since the last call. */
    take() {
      const taken = ran;
      ran = { hooks: [], jobs: [] };
      return taken;
    },
  };
}
