/**
 * Picks the first fault of each kind and then every nth, so that no kind is left out. Each kind counts from another
 * number, so the kinds strike different writes. A kind's faults at a step count as a kind of their own.
 */
export function everyNth(stride) {
  const counts = new Map();
  return {
    test(id) {
      const [kind, _step, ...point] = id.split(":");
      const sort = point.length > 1 ? kind : `${kind} at a step`;
      const isFirst = !counts.has(sort);
      const count = counts.get(sort) ?? counts.size;
      counts.set(sort, count + 1);
      return isFirst || count % stride === 0;
    },
  };
}
