// Loaded into each relay before its own code. It reports what a full collection leaves, sets the clock as
// it is told to, and ends with its parent.
const leaked: number[][] = [];
if (process.env.CHAOS_SABOTAGE) {
  setInterval(() => leaked.push(new Array(20_000).fill(0.5)), 100);
  process.once("message", () => Promise.reject(new Error("a staged rejection that nothing handles")));
}

const trueNow = Date.now;
process.on("message", ({ clockOffsetMs }: { clockOffsetMs?: number }) => {
  if (clockOffsetMs !== undefined) {
    Date.now = () => trueNow() + clockOffsetMs;
    return;
  }
  globalThis.gc?.();
  const { heapUsed, external, rss } = process.memoryUsage();
  process.send?.({ live: heapUsed + external, rss });
});
process.on("disconnect", () => process.exit(1));
